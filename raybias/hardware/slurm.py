"""The Slurm job that this process runs in: what it was given, how long it has left, and requeueing it."""

import os
import re
import subprocess
from collections.abc import Mapping

from raybias.errors import RunError, one_line


def job_id(variables: Mapping[str, str] = os.environ) -> str | None:
    """As Slurm's commands take it. The plain id of an array's last task would name the whole array."""
    if task := variables.get("SLURM_ARRAY_TASK_ID"):
        return f"{variables.get('SLURM_ARRAY_JOB_ID')}_{task}"
    return variables.get("SLURM_JOB_ID")


def nodes() -> int:
    return _number("SLURM_JOB_NUM_NODES") or 1


def cpus() -> int | None:
    """Of this task, or else of the job on this node. Slurm need not pin a job to them."""
    return min(filter(None, map(_number, ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"))), default=None)


def memory() -> int | None:
    """The job's bytes on this node. Slurm need not hold a job to them."""
    megabytes = (
        _number("SLURM_MEM_PER_NODE")
        or _number("SLURM_MEM_PER_CPU") * _number("SLURM_CPUS_ON_NODE")
        or _number("SLURM_MEM_PER_GPU") * _number("SLURM_GPUS_ON_NODE")
    )
    return megabytes * 2**20 or None


def seconds_left() -> int | None:
    """None if the job has no time limit, or Slurm does not say."""
    try:
        left = _ask("squeue", "--noheader", "--format=%L", f"--jobs={job_id()}")
    except RunError:
        return None
    if not re.fullmatch(r"(\d+-)?(\d+:){1,2}\d+", left):
        return None
    units = zip(reversed(re.split("[-:]", left)), (1, 60, 3600, 86400), strict=False)
    return sum(int(count) * seconds for count, seconds in units)


def requeue() -> None:
    """Slurm then ends this process."""
    _ask("scontrol", "requeue", str(job_id()))


def _number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _ask(*command: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"`{' '.join(command)}` failed: {one_line(error)}") from None
    if done.returncode:
        raise RunError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()
