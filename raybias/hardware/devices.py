"""Which device to use: whether PyTorch can use this machine's GPUs, and readying a process to train on one."""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from raybias.errors import one_line
from raybias.io.environment import environment

if TYPE_CHECKING:
    import torch

DEVICE_VARIABLE = "RAYBIAS_DEVICE"
_OLDEST_DRIVER = {"12": 525, "13": 580}  # by CUDA's major version
_SECONDS_TO_ANSWER = 180
_BUILDS = "https://pytorch.org/get-started/locally"


@dataclass(frozen=True)
class Gpu:
    """A machine's GPUs. Where they differ, the one with the least memory."""

    name: str = ""
    memory: float | None = None  # bytes
    bf16: bool = True
    fault: str | None = None  # why PyTorch cannot use it, and what to do
    busy: bool = False  # another program has it for now, so nothing could be tried on it


@cache
def ask_gpu() -> Gpu:
    """Asks in a process of its own, since CUDA keeps some of the GPU's memory for as long as a process lives."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", __name__], capture_output=True, text=True, timeout=_SECONDS_TO_ANSWER, check=True
        )
    except subprocess.SubprocessError as error:
        cause = (str(error.stderr or "").strip() if isinstance(error, subprocess.CalledProcessError) else "") or error
        return Gpu(fault=f"PyTorch hangs or crashes on the GPU ({str(cause).splitlines()[-1]}); see `nvidia-smi`")
    return Gpu(**json.loads(done.stdout.splitlines()[-1]))


def try_gpu() -> Gpu:
    import torch

    if sys.platform == "darwin":  # where Ray counts Apple's GPU as one
        return Gpu(fault="raybias does not train on Apple's GPU")
    if not (torch.version.cuda or torch.version.hip):
        return Gpu(fault=f"torch {torch.__version__} is built without CUDA; for an NVIDIA GPU, install from {_BUILDS}")
    try:
        torch.cuda.init()
        cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
        card = min(cards, key=lambda one: one.total_memory)
        gpu = Gpu(card.name, card.total_memory, fast_bf16("cuda"))
    except Exception as error:
        return Gpu(fault=_explained(error))
    try:
        torch.ones(1, device="cuda").add(1).item()
    except Exception as error:
        if any(cause in str(error) for cause in ("out of memory", "busy")):
            return replace(gpu, busy=True)
        return Gpu(fault=_explained(error))
    return gpu


def _explained(error: Exception) -> str:
    import torch

    build = f"torch {torch.__version__}, built for CUDA {torch.version.cuda},"
    older = (
        f"a build for an older CUDA, such as `pip install --force-reinstall torch=={torch.__version__.split('+')[0]}"
    )
    older += " --index-url https://download.pytorch.org/whl/cu126`"
    if any(cause in str(error) for cause in ("too old", "insufficient")):
        oldest = _OLDEST_DRIVER.get(str(torch.version.cuda).split(".")[0])
        needed = f"an NVIDIA driver of {oldest} or later" if oldest else "a newer NVIDIA driver"
        return f"{build} needs {needed}; upgrade the driver, or install {older}"
    if "no kernel image" in str(error):
        return f"{build} has no code for this GPU; if the GPU is old, install {older}"
    return f"{build} cannot use the GPU ({one_line(error)}); see whether `nvidia-smi` works"


def usable_gpu() -> Gpu | None:
    """Tries it in this process. PyTorch also calls a GPU available that it has no code for."""
    import torch

    if keeps_to_the_cpu() or not torch.cuda.is_available():
        return None
    return None if (gpu := try_gpu()).fault or gpu.busy else gpu


def best_device() -> str:
    """Where a model runs that only answers or writes. A trial's device is decided when its sweep is sized."""
    return "cuda" if usable_gpu() else "cpu"


def keeps_to_the_cpu() -> bool:
    return os.environ.get(DEVICE_VARIABLE) == "cpu"


def helper_models_on(device: str) -> AbstractContextManager[None]:
    """In the block, `resources.device=cpu` also holds for the models that only answer or write."""
    return environment({DEVICE_VARIABLE: "cpu"} if device == "cpu" else {})


def fast_bf16(device: str) -> bool:
    """Whether the device multiplies bf16 matrices faster than fp32 ones."""
    import torch

    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def use_gpu(device: "torch.device", share: float = 1.0) -> None:
    """Changes the whole process, so only our own workers call it."""
    import torch

    # DeepSpeed takes the local rank for its GPU's index, and Ray may have given it another GPU.
    os.environ["LOCAL_RANK"] = str(device.index)
    torch.cuda.set_device(device)
    # Ray only counts shares. With a limit, a trial that outgrows its share fails alone.
    torch.cuda.set_per_process_memory_fraction(float(share), device)
    torch.backends.cuda.enable_cudnn_sdp(False)  # see `without_cudnn_attention`


def without_cudnn_attention() -> AbstractContextManager[None]:
    """cuDNN's attention makes a plan for each new shape, and nearly every batch of ours has one."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


if __name__ == "__main__":
    print(json.dumps(asdict(try_gpu())))
