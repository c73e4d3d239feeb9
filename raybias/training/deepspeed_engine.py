"""ZeRO stages 0 to 3, inside a process group that already exists."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from raybias.errors import InputError
from raybias.hardware.devices import fast_bf16
from raybias.io.storage import scratch_folder
from raybias.training import ranks
from raybias.training.optimizer import build_optimizer, clip_gradients, set_learning_rate
from raybias.training.settings import Training
from raybias.training.unpickling import data_only

_TAG = "state"
# DeepSpeed's default buckets hold 500 million numbers each, which a laptop would have to allocate.
_CPU_BUCKETS = {"reduce_bucket_size": 5_000_000, "allgather_bucket_size": 5_000_000}


class DeepSpeedEngine:
    def __init__(self, model: torch.nn.Module, settings: Training, device: torch.device) -> None:
        import deepspeed

        if device.type == "cpu":
            _skip_shared_memory_op()
        bf16 = settings.in_bf16(device.type == "cuda" and fast_bf16("cuda"))
        # DeepSpeed 0.20 reports no gradient norm at stage 0 in fp32, so there the clipping is ours.
        self._own_clipping = settings.zero_stage == 0 and not bf16
        self._max_norm = settings.max_grad_norm
        config = {
            # Only DeepSpeed's own sample counter reads the batch size.
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": settings.micro_batches(ranks.world_size()),
            "gradient_clipping": 0.0 if self._own_clipping else settings.max_grad_norm,
            "bf16": {"enabled": bf16},
            "zero_optimization": _zero(settings, device),
            "zero_force_ds_cpu_optimizer": False,  # its own Adam needs a compiler on every node
        }
        if settings.zero_stage == 3:
            _shard(model, config, device, torch.bfloat16 if bf16 else torch.float32)
            _gather_as_wholes(model)
        self._engine = deepspeed.initialize(model=model, optimizer=build_optimizer(model, settings), config=config)[0]
        if settings.zero_stage == 0 and ranks.world_size() == 1:
            self._engine.enable_backward_allreduce = False  # which would copy every gradient there and back
        if settings.zero_stage == 0 and bf16:
            _skip_overflow_check(self._engine.optimizer)
        self._adapters_only = bool(settings.lora_rank)
        self.model: torch.nn.Module = self._engine
        self.device = device

    def backward(self, loss: torch.Tensor) -> None:
        # DeepSpeed averages over workers, and the loop wants the sum.
        self._engine.backward(loss * ranks.world_size(), scale_wrt_gas=False)
        if not self._engine.is_gradient_accumulation_boundary():
            self._engine.step()  # between updates this only counts the micro-batch

    def step(self, learning_rate: float) -> float:
        norm = clip_gradients(self._engine.module, self._max_norm) if self._own_clipping else None
        set_learning_rate(self._engine.optimizer, learning_rate)
        self._engine.step()
        return float(self._engine.get_global_grad_norm()) if norm is None else norm

    def save(self, folder: Path) -> None:
        (folder / _TAG).mkdir(exist_ok=True)  # DeepSpeed expects the workers of a node to share one folder
        self._engine.save_checkpoint(str(folder), tag=_TAG, exclude_frozen_parameters=self._adapters_only)

    def load(self, folder: Path) -> None:
        with _plain_path(folder) as plain, data_only(folder, _stored_classes()):
            loaded, _ = self._engine.load_checkpoint(plain, tag=_TAG, load_module_strict=not self._adapters_only)
        if loaded is None:
            raise InputError(f"{folder}: DeepSpeed finds no checkpoint here")


def saved_weights(folder: Path, zero_stage: int) -> Mapping[str, torch.Tensor]:
    if zero_stage < 3:
        with data_only(folder, _stored_classes() if zero_stage else ()):
            return dict(torch.load(folder / _TAG / "mp_rank_00_model_states.pt", "cpu", mmap=True)["module"])
    from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint

    with _plain_path(folder) as plain, data_only(folder, _stored_classes()):
        parts = get_fp32_state_dict_from_zero_checkpoint(plain, tag=_TAG, lazy_mode=True)
    return _Gathered(parts, torch.bfloat16 if any((folder / _TAG).glob("bf16_*")) else torch.float32)


class _Gathered(Mapping[str, torch.Tensor]):
    """Joins the workers' parts of a weight when it is asked for. Buffers and frozen weights are whole already."""

    def __init__(self, parts: dict[str, Any], dtype: torch.dtype) -> None:
        self._parts, self._dtype = parts, dtype

    def __getitem__(self, name: str) -> torch.Tensor:
        found = self._parts[name]
        return found if isinstance(found, torch.Tensor) else found.contiguous().to(self._dtype)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


@contextmanager
def _plain_path(folder: Path) -> Iterator[str]:
    """A link to the folder. DeepSpeed 0.20 globs a checkpoint's path, and so finds nothing under `run [v2]`."""
    with scratch_folder() as scratch:
        (scratch / "checkpoint").symlink_to(folder.resolve())
        yield str(scratch / "checkpoint")


def _stored_classes() -> list[type]:
    """What DeepSpeed 0.20 keeps beside the tensors at stages 1 to 3. Each only holds numbers."""
    from deepspeed.runtime.fp16.loss_scaler import LossScaler
    from deepspeed.runtime.zero.config import ZeroStageEnum
    from deepspeed.utils.tensor_fragment import fragment_address

    return [LossScaler, ZeroStageEnum, fragment_address]


def _zero(settings: Training, device: torch.device) -> dict[str, Any]:
    zero: dict[str, Any] = {"stage": settings.zero_stage} | (_CPU_BUCKETS if device.type == "cpu" else {})
    host = {"device": "cpu", "pin_memory": device.type == "cuda"}
    if settings.offload != "none":
        zero["offload_optimizer"] = host
    if settings.offload == "all":
        zero["offload_param"] = host
    return zero


def _gather_as_wholes(model: torch.nn.Module) -> None:
    """ZeRO-3 gathers a module's weights when it is called. Some modules read a child's weights and never call it.

    Those are a hybrid model's mixers, which all hold a convolution, and peft's adapters on fused experts. As leaf
    modules of DeepSpeed 0.20 they would lose their weights in the middle of the backward pass.
    """
    from deepspeed import zero

    for module in model.modules():
        if any(isinstance(child, torch.nn.Conv1d) for child in module.children()) or hasattr(module, "parameter_name"):
            module.register_forward_pre_hook(_states_by_position, prepend=True, with_kwargs=True)
            for weight in (weight for child in module.children() for weight in child.parameters()):
                zero.register_external_parameter(module, weight)


def _states_by_position(_: torch.nn.Module, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    """Only through a positional argument does DeepSpeed see that a module's backward pass is over, and free it."""
    if arguments or "hidden_states" not in named:
        return None
    return (named["hidden_states"],), {name: value for name, value in named.items() if name != "hidden_states"}


def _shard(model: torch.nn.Module, config: dict[str, Any], device: torch.device, dtype: torch.dtype) -> None:
    """Reads one weight at a time from the model's mapped files, and keeps only this worker's part of it.

    Left to itself, `deepspeed.initialize` first moves the whole model onto every device.
    """
    import deepspeed

    deepspeed.init_distributed()
    first = None
    for weight in model.parameters():
        weight.data = weight.data.to(device, dtype, copy=True)
        if first is None:
            deepspeed.zero.Init(module=torch.nn.ParameterList([weight]), config_dict_or_path=config, dtype=dtype)
            first = weight
        else:
            first.convert_to_zero_parameters([weight])  # type: ignore[attr-defined]
    for buffer in model.buffers():
        buffer.data = buffer.data.to(device)


def _skip_shared_memory_op() -> None:
    """DeepSpeed 0.20 otherwise compiles an optional op at its first start on a CPU, for about 100 s."""
    import deepspeed.ops

    deepspeed.ops.__compatible_ops__ = {}


def _skip_overflow_check(optimizer: Any) -> None:
    """At stage 0, DeepSpeed 0.20 waits for the device once for each weight. The gradient's norm shows the same."""
    optimizer.overflow_checker.check = lambda: False
