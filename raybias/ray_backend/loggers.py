"""Ray Tune's own loggers for TensorBoard and Weights & Biases, made to write in the sweep's folder by training step."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from ray.tune.logger import TBXLoggerCallback
from ray.tune.result import TRAINING_ITERATION

from raybias.errors import InputError
from raybias.io.environment import environment
from raybias.io.file_record import RECORD, FileRecord
from raybias.io.storage import Location, files_under, make_folder, scratch_folder, upload
from raybias.results import layout
from raybias.sweep.trial.job import Job

_KEY = "WANDB_API_KEY"


@contextmanager
def loggers_for(job: Job) -> Iterator[list[Any]]:
    """Those that the settings of this job's sweep ask for."""
    tracking, out, loggers = job.settings.tracking, job.folder.sweep, list[Any]()
    with ExitStack() as stack:
        if tracking.tensorboard:
            loggers.append(_TensorBoard(stack.enter_context(_folder_in(out, layout.TENSORBOARD))))
        if tracking.wandb:
            folder = stack.enter_context(_folder_in(out, layout.WANDB))
            loggers.append(_wandb_logger(tracking.wandb, layout.home_of(out).name, folder))
        yield loggers


@contextmanager
def _folder_in(out: Location, name: str) -> Iterator[Path]:
    """Afterwards its files are on the sweep's record. For S3 they are written on this machine, and sent then."""
    place = out / name
    FileRecord(out).update({f"{name}/{RECORD}": None})
    with scratch_folder() as scratch:
        make_folder(local := place if isinstance(place, Path) else scratch / name)
        try:
            yield local
        finally:
            with suppress(OSError):  # a full disk may be why we stop
                for link in filter(Path.is_symlink, list(local.rglob("*"))):  # W&B's, to logs in its own cache
                    link.unlink()
                if not isinstance(place, Path):
                    upload(local, place)
                FileRecord(place).update(dict.fromkeys(set(files_under(place)) - {RECORD}))


def _metrics(result: dict[str, Any]) -> dict[str, Any]:
    """Without Tune's own counters. Its loggers would take the number of the report for the step."""
    return {name: value for name, value in result.items() if "/" in name} | {TRAINING_ITERATION: result["step"]}


class _Elsewhere:
    """A Tune trial with another folder."""

    def __init__(self, trial: Any, folder: Path) -> None:
        self.local_path, self.evaluated_params = str(folder), trial.config

    def init_local_path(self) -> None:
        """TensorBoard's writer makes the folder."""


class _TensorBoard(TBXLoggerCallback):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._places = folder, dict[str, _Elsewhere]()

    def log_trial_start(self, trial: Any) -> None:
        super().log_trial_start(self._moved(trial))

    def log_trial_result(self, iteration: int, trial: Any, result: dict[str, Any]) -> None:
        if "step" in result:
            super().log_trial_result(iteration, self._moved(trial), _metrics(result))

    def log_trial_end(self, trial: Any, failed: bool = False) -> None:
        super().log_trial_end(self._moved(trial), failed)

    def _moved(self, trial: Any) -> _Elsewhere:
        if isinstance(trial, _Elsewhere):
            return trial
        return self._places.setdefault(trial.trial_id, _Elsewhere(trial, self._folder / str(trial)))


def wandb_options() -> dict[str, Any]:
    """W&B's settings, as this process has them. Refuses a sweep that could not log."""
    try:
        import wandb
    except ImportError:
        raise InputError("tracking.wandb: needs `pip install wandb`") from None
    from requests.utils import get_netrc_auth

    own = wandb.Settings()
    own.update_from_env_vars(os.environ)
    options = {"mode": own.mode, "entity": own.entity, "base_url": own.base_url, "symlink": False, "console": "off"}
    if own.mode in ("offline", "disabled"):
        return options
    if not (key := os.environ.get(_KEY) or (get_netrc_auth(own.base_url) or ("", ""))[1]):
        raise InputError(f"tracking.wandb: run `wandb login` or set {_KEY}; with no network, set WANDB_MODE=offline")
    return options | {"api_key": key}


def _wandb_logger(project: str, group: str, folder: Path) -> Any:
    from ray.air.integrations.wandb import WandbLoggerCallback

    class Logger(WandbLoggerCallback):
        def setup(self, *_: Any, **__: Any) -> None:
            """It would only look for the key, which is among the settings."""

        def log_trial_start(self, trial: Any) -> None:
            with environment({_KEY: ""}):  # Ray 2.61 copies it into a runtime environment, which its logs show
                super().log_trial_start(trial)

        def log_trial_result(self, iteration: int, trial: Any, result: dict[str, Any]) -> None:
            if "step" in result:
                super().log_trial_result(iteration, trial, _metrics(result))

    return Logger(project, group, dir=str(folder.resolve().parent), settings=wandb_options())  # it adds `wandb`
