"""`raybias sweep --slurm`: a sweep as a batch job, which saves before its time is up and then requeues itself."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from raybias.errors import InputError, RunError, Terminated
from raybias.hardware import slurm
from raybias.io.storage import Location, files_under
from raybias.reporting.terminal import Terminal
from raybias.results.layout import TRIALS

_SECONDS_TO_END, _SECONDS_IF_UNKNOWN = 60, 240  # for ending Ray and requeueing; and for saving


@contextmanager
def as_a_job(terminal: Terminal, out: Location) -> Iterator[None]:
    """Runs the block on the job's own Ray. `raybias.cli.main` puts SIGTERM's handler back."""
    if not slurm.job_id():
        raise InputError("--slurm: this is no Slurm job; submit one with `sbatch examples/slurm.sbatch --out DIR`")
    warned, before = False, _work_in(out)

    def on_warning(*_: object) -> None:
        nonlocal warned
        warned, left = True, slurm.seconds_left()
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise Terminated(_SECONDS_IF_UNKNOWN if left is None else max(left / 2, left - _SECONDS_TO_END))

    def on_end(*_: object) -> None:
        """Slurm has ended the workers too, so they cannot save. A job that was cancelled must stay so."""
        nonlocal warned
        warned = False
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, on_end)
    usual = signal.signal(signal.SIGUSR1, on_warning)
    try:
        from raybias.ray_backend.slurm import job_cluster

        with job_cluster(terminal.say):
            yield
    except (RunError, KeyboardInterrupt):
        if not warned:
            raise
        if _work_in(out) == before:  # so the next job would get no further
            raise RunError(
                "the job's time is nearly up, and no trial has saved anything new, so it is not requeued. "
                "Submit it again with a longer --time, or an earlier --signal"
            ) from None
        terminal.say(f"The job's time is nearly up. It is requeued, and will go on from {out}.")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        slurm.requeue()
    finally:
        signal.signal(signal.SIGUSR1, usual)


def _work_in(out: Location) -> set[str]:
    """The whole checkpoints, whose names hold their steps, and the scores."""
    from raybias.results.trials import OUTCOME
    from raybias.training.checkpoint_files import MANIFEST

    names = files_under(out / TRIALS)
    return {name for name in names if name.endswith((MANIFEST, OUTCOME, ".jsonl")) and "/." not in name}
