"""Runs one trial's job on Ray Train workers."""

import gc
import json
import os
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil
import ray.train

from raybias.hardware.devices import use_gpu
from raybias.hardware.resources import Resources
from raybias.hardware.shared_cores import sharing_cores
from raybias.io.storage import scratch_folder
from raybias.ray_backend.cluster import WITHOUT_DASHBOARD
from raybias.ray_backend.credentials import adopt
from raybias.ray_backend.failures import explain
from raybias.ray_backend.private import trainer_without
from raybias.reporting.metrics import metrics_of_outcome, metrics_of_report
from raybias.results.outcome import StepReport
from raybias.sweep.trial.failures import Failure
from raybias.sweep.trial.job import Job

Work = Callable[[dict[str, Any]], None]
_SECONDS_BETWEEN_LOOKS = 0.1
SECONDS_TO_WAIT = 4  # for a further job


@dataclass(frozen=True)
class _Waiting:
    """A worker that has finished its job, and waits a few seconds for another."""

    box: str
    placed: dict[str, Any]
    messages: Iterator[dict[str, Any]]


_waiting: list[_Waiting] = []  # at most one, in each of Tune's processes


def train_on_workers(job: Job, credentials: Any, storage: Path, mailbox: Any) -> Iterator[dict[str, Any]]:
    """Yields `placed` with the workers' placement group, each `report` with its `metrics`, and last the final
    `metrics` or a `failure`.
    """
    warm = _waiting.pop() if _waiting else None
    if warm and _shares_its_process(job) and ray.get(mailbox.post.remote(warm.box, pickle.dumps(job))):
        box, messages = warm.box, warm.messages
        yield (placed := warm.placed)
    else:
        box, placed = uuid.uuid4().hex, {}
        config = {"job": job, "resources": job.settings.resources, "credentials": credentials}
        config |= {"mailbox": mailbox, "box": box}
        messages = on_workers(_work, config, job.name, "STRICT_PACK" if job.one_node else "PACK", storage)
    for message in messages:
        yield message
        placed = message if "placed" in message else placed
        if message.get("waits"):
            _waiting.append(_Waiting(box, placed, messages))
            return


def _shares_its_process(job: Job) -> bool:
    """Only a new process is sure to start with a GPU's memory free, and without ZeRO's global state."""
    resources = job.settings.resources
    return resources.device == "cpu" and resources.workers == 1 and not job.settings.training.zero_stage


def on_workers(
    work: Work, config: dict[str, Any], name: str, placement: str, storage: Path
) -> Iterator[dict[str, Any]]:
    """Runs `work(config)` on the workers of `config["resources"]`. Yields what the first reports, or a `failure`.

    Reports come through a file, since Train's controller runs on this node. With `TuneReportCallback`,
    Ray 2.61 deadlocks when a trial ends before the driver has taken its last report.
    """
    with scratch_folder() as folder, (folder / "reports").open("a+b") as reports:
        fitting = ThreadPoolExecutor(1).submit(_fit, work, config, name, placement, storage, _Spool(folder / "reports"))
        ended, unread = False, b""
        while not ended:
            ended = bool(wait([fitting], _SECONDS_BETWEEN_LOOKS).done)
            *lines, unread = (unread + reports.read()).split(b"\n")
            yield from map(json.loads, lines)
    if failure := fitting.result():
        yield {"failure": asdict(failure)}


class _Spool(ray.train.UserCallback):
    def __init__(self, path: Path) -> None:
        self._path = path

    def after_report(self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(metrics[0]) + "\n")


def _fit(work: Work, config: dict[str, Any], name: str, placement: str, storage: Path, spool: _Spool) -> Failure | None:
    # Each of these starts a process for every trial. We stream no datasets, and the cleaner needs the dashboard.
    idle = {"DatasetsCallback", *["PlacementGroupCleanerCallback"] * (WITHOUT_DASHBOARD in os.environ)}
    # A report blocks its worker until the next poll, which by default is up to two seconds away.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
    trainer = trainer_without(idle)(
        work,
        train_loop_config=config,
        torch_config=_torch_config(cuda=config["resources"].device == "cuda"),
        scaling_config=scaling_of(config["resources"], placement),
        # Ray Train silently resumes a run whose name it has seen. Our own checkpoints decide that.
        run_config=ray.train.RunConfig(
            name=f"{name}-{uuid.uuid4().hex[:8]}",
            storage_path=str(storage),
            callbacks=[spool],
        ),
    )
    try:
        trainer.fit()
    except Exception as error:
        return explain(error)
    return None


def scaling_of(resources: Resources, placement: str) -> Any:
    return ray.train.ScalingConfig(
        num_workers=resources.workers,
        use_gpu=resources.device == "cuda",
        resources_per_worker=resources.of_a_worker(),
        placement_strategy=placement,
    )


def _torch_config(cuda: bool) -> Any:
    from ray.train.torch import TorchConfig

    if cuda:
        return TorchConfig(backend="nccl")
    backend: Any = TorchConfig().backend_cls

    class GlooBackend(backend):
        def on_start(self, worker_group: Any, backend_config: Any) -> None:
            worker_group.execute(_bind_gloo_to_rays_address)
            super().on_start(worker_group, backend_config)

    @dataclass
    class GlooConfig(TorchConfig):
        backend_cls = property(lambda _: GlooBackend)

    return GlooConfig(backend="gloo")


def _bind_gloo_to_rays_address() -> None:
    """gloo otherwise listens where the host's name points, which on Debian and Ubuntu is loopback."""
    address = ray.util.get_node_ip_address()
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)


def set_up_worker(config: dict[str, Any], deepspeed: bool) -> Any:
    """Returns its device. Leaves the garbage collector off, since imports make a million objects and no garbage."""
    gc.disable()
    import torch
    from ray.train.torch import get_device

    ray.train.report({"placed": ray.get_runtime_context().get_placement_group_id()})
    adopt(config["credentials"])
    device, resources = get_device(), config["resources"]
    os.environ["DS_ACCELERATOR"] = device.type
    if device.type == "cuda":
        use_gpu(device, resources.gpu_share)
    torch.set_num_threads(resources.cpus_per_worker)
    torch.set_flush_denormal(True)  # a model that has learnt its data makes many, and CPUs are slow at them
    if deepspeed:
        _import_deepspeed_without_mlflow()
    return device


def _work(config: dict[str, Any]) -> None:
    job: Job | None = config["job"]
    device = set_up_worker(config, deepspeed=config["job"].settings.training.zero_stage is not None)
    from raybias.sweep.trial.worker import run_job

    def report(report: StepReport) -> None:
        ray.train.report({"report": report.as_json(), "metrics": {"step": report.step, **metrics_of_report(report)}})

    while job:
        with sharing_cores():
            outcome, waits = run_job(job, device, report, on_loaded=_collect_garbage_again), _shares_its_process(job)
        ray.train.report({"metrics": {"step": outcome.steps, **metrics_of_outcome(outcome)}, "waits": waits})
        job = _next_job(config["mailbox"], config["box"]) if waits else None


def _next_job(mailbox: Any, box: str) -> Job | None:
    gc.unfreeze()
    gc.collect()  # the last job's model
    for looks_left in reversed(range(round(SECONDS_TO_WAIT / _SECONDS_BETWEEN_LOOKS))):
        if posted := ray.get(mailbox.take.remote(box, last_time=not looks_left)):
            return pickle.loads(posted[0])
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    return None


def _collect_garbage_again() -> None:
    gc.collect()
    gc.freeze()  # later collections need not scan the libraries again
    gc.enable()


def _import_deepspeed_without_mlflow() -> None:
    """Its autotuner, which we never run, would take seconds to import MLflow."""
    sys.modules.setdefault("mlflow", None)  # type: ignore[arg-type]
    try:
        import deepspeed  # noqa: F401
    finally:
        if sys.modules["mlflow"] is None:
            del sys.modules["mlflow"]
