"""Reads Parquet files and hub datasets, whose columns have types."""

import datetime
import math
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raybias.corpus.formats.row import Row, Unreadable, fields_of
from raybias.errors import InputError
from raybias.io.text_files import check_length, check_size, read_bytes, reading

HUB = "hf:"


def parquet_rows(path: Path) -> Iterator[Row]:
    return _rows(str(path), parquet_records(path))


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    with reading(path, "Parquet"):
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        check_size(path, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        features = None
        if b"ClassLabel" in (file.schema_arrow.metadata or {}).get(b"huggingface", b""):
            from datasets import Features

            features = Features.from_arrow_schema(file.schema_arrow)
        yield from (_named(row, features) for batch in file.iter_batches(1000) for row in batch.to_pylist())


def hub_rows(source: str) -> Iterator[Row]:
    """`hf:NAME[:CONFIG[:SPLIT]]`, streamed. Without a split, all of them."""
    import datasets

    name, config, split = [*source.removeprefix(HUB).split(":", 2), "", ""][:3]
    with reading(source, "a dataset"):
        splits = datasets.load_dataset(name, config or None, streaming=True)
        if split and split not in splits:
            raise InputError(f'{source}: has no split "{split}", only {", ".join(splits)}')
        for chosen in [split] if split else splits:
            features = splits[chosen].features
            yield from _rows(f"{HUB}{name}:{config}:{chosen}", (_named(row, features) for row in splits[chosen]))


def _named(value: Any, feature: Any) -> Any:
    """The value with the name in place of each `ClassLabel`'s number. `datasets` writes -1 for no label."""
    if isinstance(value, dict) and isinstance(feature, dict):
        return {name: _named(item, feature.get(name)) for name, item in value.items()}
    if isinstance(value, list) and hasattr(feature, "feature"):
        return [_named(item, feature.feature) for item in value]
    if isinstance(value, int) and hasattr(feature, "int2str"):
        return None if value < 0 else feature.int2str(value)
    return value


def _rows(source: str, rows: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        where = f"{source}, row {number}"
        try:
            fields = fields_of((name, _as_text(value)) for name, value in row.items())
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
        check_length(where, sum(len(str(value)) for value in fields.values()))
        yield Row(where, fields)


def _as_text(value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, float):  # pandas makes floats of whole numbers once a cell is empty
        single = abs(value) < 1e7 and not value.is_integer() and float(np.float32(value)) == value
        return None if math.isnan(value) else str(np.float32(value)) if single else f"{value:.15g}"
    if isinstance(value, int | Decimal):
        return str(value)
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    if isinstance(value, dict):
        return {name: _as_text(item) for name, item in value.items()}
    kind = "a date, which has many spellings" if isinstance(value, datetime.date) else type(value).__name__
    return Unreadable(f"holds {kind}; store the column as text")
