"""Hands the driver's keys to workers through Ray's object store, which no log, page or file shows."""

import os
from typing import Any

import ray

from raybias.io import s3
from raybias.io.storage import Location


def hub_token() -> dict[str, str]:
    """From HF_TOKEN or `hf auth login`."""
    from huggingface_hub import get_token

    token = get_token()
    return {"HF_TOKEN": token} if token else {}


def for_workers(out: Location) -> Any:
    """A reference, which Tune may pickle. A runtime environment would show the keys in Ray's dashboard."""
    names = s3.VARIABLES if isinstance(out, s3.S3Path) else ()
    return ray.put(hub_token() | {name: os.environ[name] for name in names if name in os.environ})


def adopt(reference: Any) -> None:
    os.environ.update(ray.get(reference))
