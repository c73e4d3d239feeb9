"""Hands workers the driver's keys and its choices, through Ray's object store, which no log, page or file shows."""

import os
from pathlib import Path
from typing import Any

import ray

from raybias.hardware.devices import DEVICE_VARIABLE
from raybias.io.offline import offline_variables
from raybias.io.storage import Location

_S3_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_DEFAULT_REGION",
)


def hub_token() -> dict[str, str]:
    """From HF_TOKEN or `hf auth login`."""
    from huggingface_hub import get_token

    token = get_token()
    return {"HF_TOKEN": token} if token else {}


def for_workers(out: Location | None = None) -> Any:
    """A reference, which Tune may pickle. A runtime environment would show the keys in Ray's dashboard."""
    names = (DEVICE_VARIABLE, *(() if isinstance(out, Path | None) else _S3_VARIABLES))
    return ray.put(hub_token() | offline_variables() | {name: os.environ[name] for name in names if name in os.environ})


def adopt(reference: Any) -> None:
    os.environ.update(ray.get(reference))
