"""The head's side of `--cluster`. Reads one request from standard input, and answers on standard output."""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict

from raybias.errors import InputError
from raybias.io.file_record import FileRecord
from raybias.io.storage import files_under, typed_location
from raybias.ray_backend.remote.jobs import Disconnected
from raybias.ray_backend.remote.launch import Launch
from raybias.ray_backend.remote.messages import Message, decode, encode, file_messages
from raybias.reporting.mlflow.uri import resolve_uri, without_secrets
from raybias.version import code_version

_NO_RAY = "Ray is not running on the head; run `ray up` again"


def _hello(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    from raybias.sweep.folder import storage_root

    launch = Launch(request["launch"]) if request.get("launch") else None
    state = {"running": bool(launch and launch.is_running()), "news": bool(launch and launch.has_news())}
    store = without_secrets(resolve_uri(None))
    yield {"version": code_version(), "storage": str(storage_root().resolve()), "store": store, **state}


def _gpus(*_: object) -> Iterator[Message]:
    from raybias.ray_backend import capacity
    from raybias.ray_backend.cluster import connected, running_cluster

    address = running_cluster()
    if not address:
        raise InputError(_NO_RAY)
    with connected(address):
        yield {"gpus": capacity.of_cluster(address, lambda line: _send({"line": line})).has_gpus}


def _doctor(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    from raybias.ray_backend.doctor import examine

    os.environ.update({"RAY_ADDRESS": "auto"} | dict(os.environ) | request["environment"])  # never a Ray of its own
    for check in examine(request["model"], lambda line: _send({"line": line})):
        yield {"check": asdict(check)}


def _start(request: Message, files: Iterator[Message]) -> Iterator[Message]:
    launch = Launch(request["launch"])
    if launch.is_running():
        raise InputError(f"{request['out']}: its sweep is still running on the cluster")
    # A job has the environment in which Ray began, and the user may have set these since.
    prefixes = ("AWS_", "HF_", "MLFLOW_", "OPENAI_", "RAYBIAS_TRACKING_")
    login = {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    launch.start(request | {"environment": login | request["environment"]}, files)
    yield {"started": True}


def _follow(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    return Launch(request["launch"]).follow(request["offset"])


def _stop(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    Launch(request["launch"]).stop()
    yield {"stopped": True}


def _fetch(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    """All but what is large, or already on the user's machine."""
    out = typed_location(request["out"])
    left = {"corpus", "tokens", "checkpoints", "model", "refits"} - set(request["also"])
    own = FileRecord(out).all_files().keys() & set(files_under(out))  # no other may replace a user's file
    names = [name for name in sorted(own) if not left & set(name.split("/"))]
    yield from file_messages(out, names)
    Launch(request["launch"]).mark_seen()


def _page(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    """The latest sweep's page in MLflow. Then holds the connection, and so its tunnel, open."""
    from raybias.reporting.mlflow.ui import last_sweep_page

    yield {"page": last_sweep_page(resolve_uri(None))}
    while True:
        time.sleep(5)
        yield {}


def _send(message: Message) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()


def main() -> None:
    verbs = {verb.__name__[1:]: verb for verb in (_hello, _gpus, _doctor, _start, _follow, _stop, _fetch, _page)}
    messages = decode(sys.stdin.buffer)
    request = next(messages)
    try:
        for message in verbs[request["verb"]](request, messages):
            _send(message)
    except InputError as error:
        _send({"refused": str(error)})
    except Disconnected as error:
        _send({"refused": f"{_NO_RAY} ({error})"})
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main()
