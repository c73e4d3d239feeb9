"""The user's side of `--cluster`: submits a sweep, shows its progress, and fetches its results."""

import socket
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

from raybias.config.settings import SweepSettings
from raybias.corpus.store import load_corpus
from raybias.doctor.node import Check
from raybias.errors import InputError, RunError
from raybias.io.file_record import RECORD, digest
from raybias.io.storage import (
    files_under,
    remove_files,
    typed_location,
    typed_path,
)
from raybias.ray_backend.cluster_file import file_of
from raybias.ray_backend.credentials import hub_token
from raybias.ray_backend.remote.dashboard import Dashboard
from raybias.ray_backend.remote.jobs import Disconnected
from raybias.ray_backend.remote.messages import Message, file_messages, save_file
from raybias.ray_backend.remote.ssh import Head
from raybias.reporting.mlflow.tracker import Tracker
from raybias.reporting.mlflow.ui import HOST, RUNS_PAGE, check_port
from raybias.reporting.mlflow.uri import Tracking, command_line, how_to_open, is_server
from raybias.reporting.terminal import Terminal
from raybias.results import layout
from raybias.results.manifest import Definition, RemoteSweep, read_remote
from raybias.sweep.folder import claim_for_new_sweep, keep_edited_report, newest_sweep_in, replace_earlier
from raybias.sweep.planning.plan import read_recipe_files
from raybias.sweep.request import Request
from raybias.sweep.resume import check_method, check_unchanged, has_grown, with_growth
from raybias.sweep.tracking import copy_to_mlflow
from raybias.version import METHOD_VERSION, code_version

_MLFLOW_PORT = 5000
_SECONDS_BETWEEN_TRIES, _TRIES = 5, 120


def sweep_on_cluster(terminal: Terminal, request: Request) -> Path:
    """Returns the folder on this machine that holds the results."""
    assert request.cluster
    head = _head_of(request.cluster)
    with request.claimed(request.depends_on_machines and _has_gpus(terminal, head)) as sweep:
        preset, settings, out = sweep.preset, sweep.settings, sweep.out
        if not head.is_private and settings.tracking != settings.tracking.without_secrets():
            raise InputError("tracking.uri: Ray would store its password; set RAYBIAS_TRACKING_URI on the head")
        recipe_files = read_recipe_files(settings) if sweep.recipe_files is None else sweep.recipe_files
        assert isinstance(out, Path)
        definition, corpus = _define(settings, preset, recipe_files)
        resume_command, home = request.resume_command(out), layout.home_of(out)
        record = read_remote(newest_sweep_in(home))
        (hello,) = head.ask([{"verb": "hello", "launch": record and record.launch}])
        if hello["running"] and not request.resume:
            raise InputError(f"{home}: its sweep is still running on the cluster; follow it with --resume")
        # Coming back to a sweep that has ended only fetches it. A new driver would start GPUs for its failed trials.
        grows = bool(record and request.resume and has_grown(record, definition))
        if grows and hello["running"]:
            raise InputError(f"{home}: its sweep is still running on the cluster, and can grow once it has ended")
        starts, existed = grows or not (hello["running"] or (hello["news"] and request.resume)), out.exists()
        if starts and hello["version"] != code_version():
            raise InputError(_other_version(hello, head))
        if not (record and request.resume):
            record = _new_record(out, hello["storage"], definition)
        elif starts:
            check_method(out, record, request.flags)
            check_unchanged(out, record, definition)
            (record := with_growth(record, definition)).save(out)
        order = {"launch": record.launch, "out": record.out}
        try:
            if starts:
                start: Message = {"preset": preset, "settings": settings.model_dump(), "concludes": request.concludes}
                start |= {"recipe_files": recipe_files, "resume_command": resume_command}
                files = file_messages(corpus, files_under(corpus)) if corpus else ()
                list(head.ask(chain([{"verb": "start", "environment": _keys_for(head), **order, **start}], files)))
            terminal.say(f"Running on cluster {head.cluster}. Ctrl-C stops it; closing this terminal does not.")
            terminal.say(f"To come back to it: {resume_command}")
            ending = _follow(terminal, head, order, hello["store"])
            if ending["status"] == 2 and not request.resume:
                remove_files(out, [layout.REMOTE, RECORD])
                if not existed:
                    with suppress(OSError):
                        out.rmdir()
            if ending["status"] == 2:
                raise InputError(ending["error"])
        except KeyboardInterrupt:
            terminal.say("Stopping the sweep on the cluster")
            try:
                list(head.ask([{"verb": "stop", **order}]))
            except Disconnected as error:
                raise RunError(f"{error}\nThe sweep is NOT stopped. To come back to it: {resume_command}") from None
            raise RunError(f"interrupted\nTo continue: {resume_command}") from None
        except Disconnected as error:
            raise RunError(f"{error}\nThe sweep may still be running. To come back to it: {resume_command}") from None
        keep_edited_report(out, terminal.say)
        # A caller that compares the trials itself needs their questions.
        store = _fetch(head, order | {"also": [layout.CORPUS] * (not request.concludes)}, out, settings)
        record.save(out)  # the head's record of files has replaced the one that listed this
        if ending["status"] == 0:
            out = Path(str(replace_earlier(out)))
    if ending["status"] != 0:
        raise RunError(ending["error"] or f"the sweep's process on the head died\nTo continue: {resume_command}")
    if request.concludes:
        if (out / layout.REPORT).is_file():
            terminal.say(f"Report   {out / layout.REPORT}")
        terminal.say(f"Results  {out / layout.RESULTS}\nPlot     {out / layout.PLOT}\nModels   {record.out}")
        heads = f", or the head's: {command_line('ui', '--cluster', str(request.cluster))}" * head.is_private
        terminal.say(f"MLflow   {how_to_open(store)}{heads}\n{still_up(request.cluster)}")
    return out


def still_up(cluster: str | Path) -> str:
    return "The cluster is still up." + (f" To end it: ray down {cluster}" if file_of(cluster) else "")


def _head_of(cluster: str | Path) -> Head | Dashboard:
    return Head(file) if (file := file_of(cluster)) else Dashboard(str(cluster))


def _keys_for(head: Head | Dashboard) -> dict[str, str]:
    return hub_token() if head.is_private else {}


def examine_cluster(cluster: str | Path, model: str, say: Callable[[str], None]) -> Iterator[Check]:
    """`raybias doctor`, run on the head."""
    head = _head_of(cluster)
    (hello,) = head.ask([{"verb": "hello"}])
    if hello["version"] != code_version():
        yield Check("version", "failed", _other_version(hello, head), None)
        return
    for message in head.ask([{"verb": "doctor", "model": model, "environment": _keys_for(head)}]):
        if "check" in message:
            yield Check(**message["check"])
        else:
            say(message["line"])


def _other_version(hello: Message, head: Head | Dashboard) -> str:
    return f"the cluster has raybias {hello['version']}, and this is {code_version()}; {head.to_update}"


def forward_mlflow(terminal: Terminal, file: Path, port: int) -> None:
    """Until Ctrl-C."""
    check_port(port)
    head = Head(file)
    (hello,) = head.ask([{"verb": "hello"}])
    remote_port = _port_on_the_head(hello["store"])
    if remote_port is None:
        raise InputError(f"{file}: its head has no MLflow server of its own; its store is {hello['store']}")
    with suppress(KeyboardInterrupt):
        for message in filter(None, head.ask([{"verb": "page"}], (port, remote_port))):
            terminal.say(f"MLflow: http://{HOST}:{port}{message['page']}  (Ctrl-C ends the forwarding)")


def _has_gpus(terminal: Terminal, head: Head | Dashboard) -> bool:
    *_, last = _showing_lines(terminal, head.ask([{"verb": "gpus"}]))
    return bool(last["gpus"])


def _define(settings: SweepSettings, preset: str, recipe_files: Mapping[str, str]) -> tuple[Definition, Path | None]:
    """What a resume must not change, and the corpus if it has to be sent."""
    if settings.model.startswith(".") or (settings.model[0] not in "/~" and typed_path(settings.model).exists()):
        raise InputError(f"model {settings.model}: is not sent; name a hub model, or a folder's path on every node")
    place = typed_location(settings.corpus) if settings.corpus else None
    corpus = place if isinstance(place, Path) else None
    fingerprint = load_corpus(corpus).fingerprint if corpus else settings.corpus
    known = {"settings": settings.flat(), "corpus": {"fingerprint": fingerprint}, "preset": preset}
    digests = {name: digest(text) for name, text in recipe_files.items()}
    return Definition.model_validate(known | {"method_version": METHOD_VERSION, "recipe_files": digests}), corpus


def _new_record(out: Path, storage: str, definition: Definition) -> RemoteSweep:
    """The sweep's name on the cluster is new, so it can meet no other user's."""
    name = f"{layout.home_of(out).resolve().name}-{uuid.uuid4().hex[:6]}"
    record = RemoteSweep(**dict(definition), launch=name, out=str(typed_location(storage) / name))
    record.save(claim_for_new_sweep(out).folder)
    return record


def _follow(terminal: Terminal, head: Head | Dashboard, order: Message, store: str) -> Message:
    """Shows the driver's output to its end, across broken connections."""
    remote_port, forward = _port_on_the_head(store), None
    if remote_port and head.is_private:
        forward = (_free_port(), remote_port)
        terminal.say(f"MLflow, while this runs: http://{HOST}:{forward[0]}{RUNS_PAGE}")
    offset, failures = 0, 0
    while True:
        try:
            for message in _showing_lines(terminal, head.ask([{"verb": "follow", "offset": offset, **order}], forward)):
                offset, failures = message.get("offset", offset), 0
                if "status" in message:
                    return message
        except Disconnected:
            failures += 1
            if failures > _TRIES:
                raise
            if failures == 1:
                terminal.say("The connection to the head is lost. The sweep goes on; trying again.", "yellow")
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _showing_lines(terminal: Terminal, messages: Iterator[Message]) -> Iterator[Message]:
    for message in messages:
        if "line" in message:
            terminal.say(message["line"])
        yield message


def _fetch(head: Head | Dashboard, order: Message, out: Path, settings: SweepSettings) -> str:
    """Also copies the runs into this machine's store, whose URI it returns: the head's goes with the cluster."""
    for message in head.ask([{"verb": "fetch", **order}]):
        save_file(message, out)
    tracker = Tracker(Tracking(experiment=settings.tracking.experiment))
    if (out / layout.MANIFEST).is_file():
        copy_to_mlflow(out, tracker)
    return tracker.uri


def _port_on_the_head(store: str) -> int | None:
    address = urlsplit(store)
    return (address.port or 80) if is_server(store) and address.hostname in (HOST, "localhost") else None


def _free_port() -> int:
    with suppress(InputError):
        check_port(_MLFLOW_PORT)
        return _MLFLOW_PORT
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])
