"""The settings that say which machines a trial gets."""

from typing import Literal, Self

from pydantic import Field, model_validator

from raybias.strict import Settings


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU that PyTorch can use. `cpu` also holds for the models that write questions, read and
    retrieve."""
    workers: int | None = Field(None, ge=1)
    """Workers in each trial. `null` is one, or as many GPUs as its memory needs."""
    cpus_per_worker: int | None = Field(1, ge=1)
    """A worker's threads. `null` shares out the CPUs that no other trial needs, up to 16, and is 1 beside a GPU."""
    concurrent_trials: int | None = Field(None, ge=1)
    """`null` runs as many as fit. Lower it when memory is short."""
    gpus_per_worker: float | None = Field(None, ge=0.01, le=1)
    """Below 1, trials of one worker share a GPU, and each is held to its part of the memory. `null` shares one among
    small trials that would otherwise wait."""
    cpu_micro_batch_size: int | None = Field(None, ge=1)
    """On a CPU, it stands for a `training.micro_batch_size` of `null`."""
    restarts: int = Field(3, ge=0)
    """How often in a row a trial may lose a worker without getting further."""
    checkpoint_minutes: float = Field(20.0, gt=0)
    """A trial also saves after so long, unless `training.checkpoint_every` is 0."""
    wait_minutes: float = Field(30.0, gt=0)
    """A sweep stops, and can be resumed, when no trial has had workers for so long."""

    @property
    def gpu_share(self) -> float:
        return self.gpus_per_worker or 1.0

    @model_validator(mode="after")
    def _one_worker_to_a_gpu(self) -> Self:
        if self.gpu_share < 1 and (self.workers or 1) > 1:
            raise ValueError("only trials of one worker can share a GPU; set workers or gpus_per_worker to 1")
        return self

    def of_a_worker(self) -> dict[str, float]:
        """As Ray names them."""
        return {"CPU": self.cpus_per_worker or 1} | ({"GPU": self.gpu_share} if self.device == "cuda" else {})
