"""Reads the file that `ray up` reads."""

from pathlib import Path
from typing import Any

import yaml

from raybias.config.yaml_nodes import parse_file
from raybias.errors import InputError, one_line
from raybias.io.storage import typed_path
from raybias.io.text_files import read_text
from raybias.ray_backend.private import checked_cluster_config

PLACEHOLDER = "FILL-IN"


def file_of(cluster: str | Path) -> Path | None:
    """None if `--cluster` names a dashboard's address."""
    return None if "://" in str(cluster) else typed_path(str(cluster))


def read_cluster_file(path: Path, filled_in: bool = True) -> dict[str, Any]:
    """With Ray's defaults merged in. Asks no cloud."""
    text = read_text(path)
    for number, line in enumerate(text.splitlines(), start=1):
        if filled_in and PLACEHOLDER in line.split("#")[0]:
            raise InputError(f"{path}:{number}: replace {PLACEHOLDER} with your own value, then run `ray up {path}`")
    parse_file(text, path)
    try:
        config = yaml.safe_load(text)  # its values are YAML's, as Ray reads them
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: broken YAML: {one_line(error)}") from None
    if not isinstance(config, dict) or not isinstance(config.get("provider"), dict):
        raise InputError(f"{path}: names no provider, so it is not a file for `ray up`")
    try:
        return checked_cluster_config(config)
    except Exception as error:  # Ray raises many types for a bad file
        raise InputError(f"{path}: Ray refuses it: {one_line(error)}") from None
