"""Builds SynthLang in parallel with Ray Data."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import ray.data

from raybias.corpus.records import Corpus
from raybias.corpus.store import SCHEMAS, read_tables, to_table, write_manifest
from raybias.corpus.synthlang import SynthLang, person
from raybias.storage import Location, new_folder

_PEOPLE_PER_BLOCK = 5000


def build_synthlang(settings: SynthLang, folder: Location, people_per_block: int = _PEOPLE_PER_BLOCK) -> Corpus:
    ray.data.DataContext.get_current().enable_progress_bars = False
    numbers = ray.data.range(settings.people, override_num_blocks=-(-settings.people // people_per_block))
    with new_folder(folder) as scratch:
        for name in SCHEMAS:
            rows = numbers.map_batches(_rows, batch_size=None, batch_format="pyarrow", fn_args=(settings, name))
            # The driver writes each block, since the node that made it may not see this folder.
            _write(rows, scratch / name)
        corpus = read_tables(scratch, synthetic=True)
        write_manifest(corpus, scratch, {"synthlang": settings.model_dump()})
    return corpus


def _write(rows: ray.data.Dataset, folder: Path) -> None:
    folder.mkdir()
    for number, block in enumerate(rows.iter_batches(batch_size=None, batch_format="pyarrow")):
        pq.write_table(block, folder / f"{number}.parquet")


def _rows(batch: pa.Table, settings: SynthLang, name: str) -> pa.Table:
    people = [(number, *person(settings, number)) for number in batch["id"].to_pylist()]
    if name == "documents":
        return to_table(name, [(number, document) for number, document, _ in people])
    return to_table(
        name, [(number * settings.facts + k, q) for number, _, asked in people for k, q in enumerate(asked)]
    )
