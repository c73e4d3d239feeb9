"""Runs a study's sweeps, and writes what it found.

A sweep's folder is named by a digest of all that decides it. So the same command continues it, another
command leaves it alone, and either takes over the trials that a neighbour has finished.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from raybias.analysis.sweep import Sweep
from raybias.api import known_capacity, run_request
from raybias.config.comparison import deciding_facts
from raybias.config.presets import load_settings
from raybias.corpus.store import MANIFEST, save_corpus
from raybias.errors import RunError
from raybias.hardware.capacity import Capacity
from raybias.io.destinations import Claim, claim_folder, holds, new_folder
from raybias.io.publishing import Occupied
from raybias.io.storage import Location, resolved, scratch_folder, write_bytes
from raybias.reporting.corpus_view import corpus_line
from raybias.reporting.mlflow.uri import how_to_open, resolve_uri, without_secrets
from raybias.reporting.report.page import Chapter, Report
from raybias.reporting.score_tables import show_sections
from raybias.reporting.terminal import quiet_terminal
from raybias.results import layout
from raybias.studies.design import Arm, Data
from raybias.studies.exhibits import Judge, Run, sections_of
from raybias.studies.plan import Design, Group
from raybias.sweep.dry_run import show_plan
from raybias.sweep.folder import holds_a_sweep
from raybias.sweep.planning.plan import make_plan
from raybias.sweep.planning.sizing import check_hopeful, fit
from raybias.sweep.request import Request
from raybias.sweep.trial.executor import Executor
from raybias.version import code_version


@dataclass(frozen=True)
class _StudyRequest(Request):
    def resume_command(self, out: Location) -> str:
        return "run the same command again"


def show_study_plan(design: Design, out: Location, executor: Executor, cluster: str | None = None) -> None:
    with quiet_terminal():
        capacity = known_capacity(cluster, executor)
    with scratch_folder() as scratch:
        for group in design.groups.values():
            with quiet_terminal() as terminal:
                show_plan(terminal, _request(design, group, out, cluster, scratch=scratch), capacity)
                terminal.say()
    with quiet_terminal() as terminal:
        trials = sum(len(group.points) for group in design.groups.values())
        terminal.say(f"{trials} trials in {len(design.groups)} sweep(s), less those that other studies have run, for:")
        for exhibit in design.exhibits:
            terminal.say(f"  {exhibit.heading}")


def run_study(
    design: Design, out: Location, judge: Judge | None, executor: Executor, cluster: str | None = None
) -> None:
    out = resolved(out)
    # Whatever a later sweep would refuse is refused before the first one trains.
    with quiet_terminal() as terminal:
        capacity = known_capacity(cluster, executor, terminal.say)
        requests = {key: _request(design, group, out, cluster, capacity) for key, group in design.groups.items()}
        if judge:
            judge.try_out()
    sweeps = {key: _finished(request, executor) for key, request in requests.items()}

    def runs_of(arm: Arm) -> list[Run]:
        group, sweep = design.groups[arm.data, arm.model], sweeps[arm.data, arm.model]
        names = {group.settings.identity(trial.params): trial.name for trial in sweep.trials.values()}
        return [Run(sweep, names[group.settings.identity(params)]) for params in group.params_of(arm)]

    with quiet_terminal() as terminal:
        if judge:
            terminal.say(f"Asking {judge.chat.model} about each answer that is no exact match; replies are cached")
        sections = [section for exhibit in design.exhibits for section in sections_of(exhibit, runs_of, judge)]
        cautions, facts = list(_cautions(sweeps.values())), list(_facts(design, sweeps))
        report = Report([Chapter(f"Study: {design.name}", design.question, cautions, facts, sections)])
        judged = [judge.chat.model, judge.chat.endpoint, judge.max_tokens] if judge else []
        digest = _digest([*(sweep.out.name for sweep in sweeps.values()), *judged])
        claim = _claim_for_report(out, f"{design.name}-{digest}")
        with new_folder(claim) as scratch:
            for name, content in [*report.files(), (layout.REPORT, report.html().encode())]:
                write_bytes(scratch / name, content)
        show_sections(terminal, sections)
        for caution in cautions:
            terminal.say(f"Warning: {caution}", "yellow")
        terminal.say(f"\nReport   {claim.folder / layout.REPORT}, beside its figures and tables as files")
        terminal.say(f"MLflow   {how_to_open(resolve_uri(next(iter(design.groups.values())).settings.tracking.uri))}")
        if cluster:
            from raybias.ray_backend.remote.client import still_up

            terminal.say(still_up(cluster))


def _claim_for_report(out: Location, name: str) -> Claim:
    """The study's own folder. If the user has edited or added a file there, it is kept, and the next is numbered."""
    number = 1
    while True:
        try:
            folder = out / (name if number == 1 else f"{name}-{number}")
            return claim_folder(folder, (layout.REPORT,), overwrite=True)
        except Occupied:
            number += 1


def _request(
    design: Design,
    group: Group,
    out: Location,
    cluster: str | None,
    capacity: Capacity | None = None,
    scratch: Path | None = None,
) -> Request:
    """The request for one group's sweep. A dry run gives a `scratch` folder for the corpus."""
    overrides = group.overrides
    if group.built:
        place = (scratch or out) / "corpora" / f"{group.data}-{_digest(group.built.fingerprint)}"
        if not holds(place, MANIFEST):
            save_corpus(group.built, place, {"study": group.data})
        overrides += (f"corpus={place}",)
    settings = load_settings(group.preset, overrides)
    plan = make_plan(settings, dry_run=bool(scratch))
    facts = deciding_facts(plan.definition)
    model = re.sub(r"[^\w.+-]", "_", Path(settings.model).name)[:50]
    name = f"{design.name}-{group.data}-{model}-{_digest(facts)}"
    folder = out / "sweeps" / name
    begun = holds_a_sweep(folder)
    if capacity and not begun:
        check_hopeful(fit(plan, capacity))
    return _StudyRequest(group.preset, (*overrides, f"name={name}"), folder, begun, cluster=cluster, concludes=False)


def _finished(request: Request, executor: Executor) -> Sweep:
    assert request.out

    def unfinished(sweep: Sweep) -> list[str]:
        return [f"{t.name} ({t.error})" for t in sweep.results.trials if t.status != "finished"]

    if not (request.out / layout.RESULTS).is_file() or unfinished(Sweep(request.out)):
        with quiet_terminal() as terminal:
            run_request(terminal, request, executor)
            terminal.say()
    sweep = Sweep(request.out)
    if failed := unfinished(sweep):
        raise RunError(f"{request.out}: the study lacks {', '.join(failed)}\nTo retry: run the same command again")
    return sweep


def _cautions(sweeps: Iterable[Sweep]) -> Iterator[str]:
    versions = {str(trial.code["version"]) for sweep in sweeps for trial in sweep.trials.values()}
    if others := sorted(versions - {code_version()}):
        yield f"Trials ran under raybias {', '.join(others)}, and this is {code_version()}. Another --out trains anew."


def _facts(design: Design, sweeps: dict[tuple[Data, str], Sweep]) -> Iterator[str]:
    yield " ".join([f"Preset: {design.scale.name}", *map(without_secrets, design.typed)])
    for sweep in sweeps.values():
        manifest = sweep.manifest
        yield f"{sweep.out.name}: {corpus_line(manifest.corpus)}; {manifest.machine}"
    yield from dict.fromkeys(f"Note: {note}" for sweep in sweeps.values() for note in sweep.manifest.notes)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
