"""The head's side of `--cluster`. Reads one request from standard input, and answers on standard output."""

import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import psutil

from raybias.errors import InputError
from raybias.io.storage import files_under, remove, typed_location, write_json
from raybias.ray_backend.remote.messages import Message, decode, encode, file_messages, save_file
from raybias.reporting.mlflow_uri import resolve_uri, without_secrets
from raybias.sweep.file_names import SWEEP_FILES
from raybias.version import code_version

_SECONDS_TO_STOP = 30


class Launch:
    """What the head keeps of a submitted sweep: its corpus, its output, its process and how that ended."""

    def __init__(self, name: str) -> None:
        self.folder = Path.home() / ".raybias" / "launches" / name
        self.corpus, self.output = self.folder / "corpus", self.folder / "output.txt"
        self.identity, self.status = self.folder / "process.json", self.folder / "status.json"
        self.seen = self.folder / "seen"  # the user knows how it ended

    def has_news(self) -> bool:
        """It ended, other than by a refusal, while nobody was following."""
        return self.status.is_file() and not self.seen.exists() and json.loads(self.status.read_bytes())["status"] != 2

    def process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            pid, created = json.loads(self.identity.read_bytes())
            process = psutil.Process(pid)
            if abs(process.create_time() - created) < 5 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def _hello(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    from raybias.sweep.folder import storage_root

    launch = Launch(request["launch"]) if request.get("launch") else None
    state = {"running": bool(launch and launch.process()), "news": bool(launch and launch.has_news())}
    store = without_secrets(resolve_uri(None))
    yield {"version": code_version(), "storage": str(storage_root().resolve()), "store": store, **state}


def _gpus(*_: object) -> Iterator[Message]:
    from raybias.ray_backend import capacity
    from raybias.ray_backend.cluster import connected, running_cluster

    address = running_cluster()
    if not address:
        raise InputError("Ray is not running on the head; run `ray up` again")
    with connected(address):
        yield {"gpus": capacity.of_cluster(address, lambda line: _send({"line": line})).has_gpus}


def _doctor(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    from raybias.ray_backend.doctor import examine

    os.environ.update(request["environment"], RAY_ADDRESS="auto")
    for check in examine(request["model"], lambda line: _send({"line": line})):
        yield {"check": asdict(check)}


def _start(request: Message, files: Iterator[Message]) -> Iterator[Message]:
    """The driver gets a session of its own, so it outlives this connection."""
    launch = Launch(request["launch"])
    if launch.process():
        raise InputError(f"{request['out']}: its sweep is still running on the cluster")
    remove(launch.folder)
    launch.folder.mkdir(parents=True)
    for message in files:
        save_file(message, launch.corpus)
    with launch.output.open("wb") as output:
        driver = subprocess.Popen(
            [sys.executable, "-m", "raybias.ray_backend.remote.driver"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    write_json(launch.identity, [driver.pid, psutil.Process(driver.pid).create_time()])
    assert driver.stdin
    with driver.stdin:
        driver.stdin.write(encode(request))
    yield {"started": True}


def _follow(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    """Each line of the driver's output from an offset on, and then its exit status: None if it was killed."""
    launch = Launch(request["launch"])
    with suppress(FileNotFoundError), launch.output.open("rb") as output:
        offset = request["offset"]
        for tick in itertools.count():
            running = launch.process()
            output.seek(offset)
            for line in output.readlines():
                if line.endswith(b"\n") or not running:
                    offset += len(line)
                    yield {"line": line.decode(errors="replace").rstrip("\n"), "offset": offset}
            if not running:
                break
            if tick % 30 == 0:
                yield {}  # fails once nobody listens, which ends this process
            time.sleep(0.3)
    yield json.loads(launch.status.read_bytes()) if launch.status.is_file() else {"status": None, "error": None}


def _stop(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    if driver := Launch(request["launch"]).process():
        with suppress(psutil.NoSuchProcess):
            driver.terminate()
            deadline = time.monotonic() + _SECONDS_TO_STOP
            while Launch(request["launch"]).process():
                if time.monotonic() > deadline:
                    driver.kill()
                time.sleep(0.2)
        Launch(request["launch"]).seen.touch()
    yield {"stopped": True}


def _fetch(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    """All but what is large, or already on the user's machine."""
    out = typed_location(request["out"])
    left = {"corpus", "tokens", "checkpoints", "model", "refits"}
    own = (name for name in files_under(out) if re.fullmatch(SWEEP_FILES, name))  # no other may replace a user's file
    names = [name for name in own if not left & set(name.split("/"))]
    yield from file_messages(out, names)
    Launch(request["launch"]).seen.touch()


def _page(request: Message, _: Iterator[Message]) -> Iterator[Message]:
    """The latest sweep's page in MLflow. Then holds the connection, and so its tunnel, open."""
    from raybias.reporting.ui import last_sweep_page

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
    except BrokenPipeError:
        os._exit(0)


if __name__ == "__main__":
    main()
