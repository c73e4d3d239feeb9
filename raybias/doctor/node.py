"""The cheap checks of one node, which `raybias doctor` reports and a sweep on several nodes runs first."""

import socket
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from raybias.errors import one_line
from raybias.hardware.devices import ask_gpu
from raybias.io.offline import hub_failure
from raybias.io.storage import Location, for_a_while, remove, write_bytes
from raybias.modeling.memory import GIB
from raybias.version import code_version

Status = Literal["ok", "failed", "skipped"]
_SECONDS_TO_APPEAR = 5  # on a network file system


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str  # of a failure, also what to do
    node: str | None = field(default_factory=socket.gethostname)  # None: the workers together


def check_version(drivers: str) -> Check:
    if code_version() == drivers:
        return Check("version", "ok", f"raybias {drivers}")
    said = f"has raybias {code_version()}, and this one has {drivers}; install the same on all nodes"
    return Check("version", "failed", f"node {socket.gethostname()} {said}")


def check_gpu(present: bool) -> Check:
    if not present or sys.platform == "darwin":
        return Check("gpu", "skipped", "Ray finds no NVIDIA GPU here; if there is one, see whether `nvidia-smi` works")
    if (gpu := ask_gpu()).fault:
        return Check("gpu", "failed", f"node {socket.gethostname()}: {gpu.fault}")
    if gpu.busy:
        return Check("gpu", "skipped", f"another program is using the {gpu.name}; see `nvidia-smi`")
    precision = "bf16" if gpu.bf16 else "fp32, since it has no bf16"
    return Check("gpu", "ok", f"{gpu.name} with {(gpu.memory or 0) / GIB:.0f} GiB; trains in {precision}")


@contextmanager
def marker_in(out: Location) -> Iterator[Location]:
    """A file for `check_storage` to look for. Nothing is left of it, or of the folders that it needed."""
    marker = out / f".{uuid.uuid4().hex}.partial"
    with for_a_while(out):
        try:
            write_bytes(marker, b"")
            yield marker
        finally:
            with suppress(OSError):  # it could not be written
                remove(marker)


def check_storage(marker: Location) -> Check:
    out, node, deadline = marker.parent, f"node {socket.gethostname()}", time.monotonic() + _SECONDS_TO_APPEAR
    try:
        while not (seen := marker.is_file()) and time.monotonic() < deadline:
            time.sleep(0.5)
        if seen:
            write_bytes(own := out / f".{uuid.uuid4().hex}.partial", b"")
            remove(own)
            return Check("storage", "ok", f"reads and writes {out}")
        problem = (
            "does not see this folder, and several nodes need shared storage; "
            "give --out or RAYBIAS_STORAGE an s3:// URI, or a path that every node mounts"
        )
    except OSError as error:
        problem = f"cannot read and write it ({error.strerror}); give it the permission, or the keys or role for S3"
    return Check("storage", "failed", f"{out}: {node} {problem}")


def check_model_folder(folder: str) -> Check:
    if Path(folder, "config.json").is_file():
        return Check("model", "ok", f"sees {folder}")
    said = f"node {socket.gethostname()} does not see this folder; put it on storage that every node mounts"
    return Check("model", "failed", f"model {folder}: {said}")


def check_hub(model: str) -> Check:
    """Asks the hub itself, whatever the cache holds."""
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        return Check("hub", "skipped", "HF_HUB_OFFLINE is set, so only models in the cache can be used")
    try:
        get_hf_file_metadata(hf_hub_url(model, "config.json"))
    except errors.GatedRepoError:
        problem = f"is gated; accept its terms at https://huggingface.co/{model}, then run `hf auth login`"
    except (errors.RepositoryNotFoundError, errors.EntryNotFoundError, errors.HFValidationError):
        problem = "is not on the hub; check the name, or set HF_TOKEN if it is private"
    except Exception as error:
        problem = f"{hub_failure(error) or one_line(error)}; check the network, HTTPS_PROXY and HF_ENDPOINT"
        problem += ". On a node without a network, use `raybias download` elsewhere, and set HF_HUB_OFFLINE=1 here"
    else:
        return Check("hub", "ok", f"may download {model}")
    return Check("hub", "failed", f"model {model}: {problem}")
