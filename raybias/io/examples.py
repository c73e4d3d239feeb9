"""Finds the examples, scripts and cluster files that come with raybias, in a checkout or an installed wheel."""

import shutil
from importlib.metadata import files
from pathlib import Path

from raybias.errors import InputError

_PACKAGE = Path(__file__).parent.parent
# The cluster files install raybias on each node from its source, so the source goes with them.
_NAMES = ("examples", "experiments", "cluster.yaml", "pyproject.toml", "constraints.txt", "README.md", "LICENSE")


def copy_examples(folder: Path) -> None:
    """Lays them out as in the repository, so that the manual's commands work from that folder."""
    root = _root()
    for source in (_PACKAGE, *(root / name for name in _NAMES)):
        if source.is_dir():
            shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copyfile(source, folder / source.name)


def _root() -> Path:
    installed = (Path(str(file.locate())).parent for file in files("raybias") or () if file.name == "cluster.yaml")
    for root in (_PACKAGE.parent, *installed):
        if all((root / name).exists() for name in _NAMES):
            return root
    raise InputError("this copy of raybias was installed without its examples; they are in its repository")
