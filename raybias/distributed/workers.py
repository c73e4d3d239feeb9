"""Runs one trial's job on Ray Train workers."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import ray.train

from raybias.errors import InputError, RunError, one_line
from raybias.sweep.job import Job


def train_on_workers(job: Job, cuda: bool, storage: Path, callbacks: list[Any]) -> None:
    """Leaves the cause of a failure in the trial's folder, in one line."""
    from ray.train.torch import TorchConfig, TorchTrainer

    # A report blocks its worker until the next poll, which by default is up to two seconds away.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.5")
    resources = job.settings.resources
    trainer = TorchTrainer(
        _work,
        train_loop_config={"job": job},
        torch_config=TorchConfig(backend="nccl" if cuda else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=resources.workers,
            use_gpu=cuda,
            resources_per_worker={"CPU": resources.cpus_per_worker} | ({"GPU": 1} if cuda else {}),
        ),
        # Ray Train silently resumes a run whose name it has seen. Our own checkpoints decide that.
        run_config=ray.train.RunConfig(
            name=f"{job.folder.path.name}-{uuid.uuid4().hex[:8]}",
            storage_path=str(storage),
            callbacks=callbacks,
        ),
    )
    try:
        trainer.fit()
    except Exception as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
        job.folder.error.write_text(
            str(cause) if isinstance(cause, InputError | RunError) else one_line(cause), "utf-8"
        )
        raise


def _work(config: dict[str, Any]) -> None:
    import torch
    from ray.train.torch import get_device

    from raybias.sweep.worker import run_job

    job: Job = config["job"]
    device = get_device()
    os.environ["DS_ACCELERATOR"] = device.type
    if device.type == "cuda":
        # DeepSpeed takes the local rank for its GPU's index, and Ray may have given it another GPU.
        os.environ["LOCAL_RANK"] = str(device.index)
    torch.set_num_threads(job.settings.resources.cpus_per_worker)
    torch.set_flush_denormal(True)  # a model that has learnt its data makes many, and CPUs are slow at them
    # As one string, because Tune flattens a nested report.
    run_job(job, device, lambda report: ray.train.report({"report": json.dumps(report)}))
