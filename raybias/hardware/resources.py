"""The settings that say which machines a trial gets."""

from typing import Literal, Self

from pydantic import Field, model_validator

from raybias.strict import Settings


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int | None = Field(None, ge=1)  # in each trial; None: one, or as many GPUs as its memory needs
    cpus_per_worker: int | None = Field(1, ge=1)  # None: all that the trials leave free, and one beside a GPU
    concurrent_trials: int | None = Field(None, ge=1)  # None: as many as fit
    gpus_per_worker: float = Field(1.0, ge=0.01, le=1)  # below 1, trials share a GPU
    cpu_micro_batch_size: int | None = Field(None, ge=1)  # on a CPU, for `training.micro_batch_size` if that is None
    restarts: int = Field(3, ge=0)  # in a row, of a trial that loses a worker and gets no further
    checkpoint_minutes: float = Field(20.0, gt=0)  # after which a trial saves, whatever its step
    wait_minutes: float = Field(30.0, gt=0)  # with no trial on any worker, before the sweep stops

    @model_validator(mode="after")
    def _one_worker_to_a_gpu(self) -> Self:
        if self.gpus_per_worker < 1 and (self.workers or 1) > 1:
            raise ValueError("only trials of one worker can share a GPU; set workers or gpus_per_worker to 1")
        return self

    def of_a_worker(self) -> dict[str, float]:
        """As Ray names them."""
        return {"CPU": self.cpus_per_worker or 1} | ({"GPU": self.gpus_per_worker} if self.device == "cuda" else {})
