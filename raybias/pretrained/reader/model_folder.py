"""A trained reader as a folder: what transformers loads, and `reader.json`, which says how to read with it."""

from pathlib import Path

from pydantic import ValidationError

from raybias.errors import InputError
from raybias.io.hub import EXPORTED_FILES, ModelSource
from raybias.io.storage import read_stored, write_json
from raybias.pretrained.reader.encoders import load_encoder
from raybias.pretrained.reader.style import Style
from raybias.strict import first_problem
from raybias.training.engines import saved_weights

FORMAT = 1
_FILE = "reader.json"


def export_reader(source: ModelSource, style: Style, checkpoint: Path, zero_stage: int | None, folder: Path) -> None:
    encoder, weights = load_encoder(source, trained=False), saved_weights(checkpoint, zero_stage)
    encoder.load_state_dict({k.removeprefix("encoder."): v for k, v in weights.items() if k.startswith("encoder.")})
    setattr(encoder.config, EXPORTED_FILES, [_FILE])
    encoder.save_pretrained(folder)
    source.tokenizer().save_pretrained(folder)
    write_json(folder / _FILE, {"format": FORMAT, **style.model_dump()})


def stored_style(source: ModelSource) -> Style | None:
    """None for a model that was trained elsewhere."""
    path = source.exported_file(_FILE)
    if not path:
        return None
    try:
        return Style(**{key: value for key, value in read_stored(path, FORMAT).items() if key != "format"})
    except ValidationError as error:
        raise InputError(f"{path}: {': '.join(first_problem(error))}") from None
