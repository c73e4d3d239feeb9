"""Counts what PyTorch's operators do, on any device: memory held, bytes exchanged, and waits for the device."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_WAITS = {"_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2"}
# How often a ring passes the whole tensor of each collective through a worker.
_PASSES = {"allreduce": 2, "allgather": 1, "reduce_scatter": 1, "broadcast": 1, "reduce_": 1}


class Counter(TorchDispatchMode):
    """`peak` counts only the tensors that were made inside, on this device."""

    def __init__(self, device="cpu"):
        super().__init__()
        self._device = device
        self.held = self.peak = self.exchanged = self.waits = 0
        self._seen = weakref.WeakSet()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        for storage in map(torch.Tensor.untyped_storage, _tensors(arguments)):
            self._seen.add(storage)
        result, name = operator(*arguments, **options or {}), operator.overloadpacket.__name__
        for storage in map(torch.Tensor.untyped_storage, _tensors(result)):
            if storage not in self._seen and storage.device.type == self._device:
                self._seen.add(storage)
                self._add(storage.nbytes())
                weakref.finalize(storage, self._add, -storage.nbytes())
        self.waits += name in _WAITS
        if operator.namespace == "c10d":
            passes = next((times for kind, times in _PASSES.items() if kind in name), 0)
            self.exchanged += passes * max(sum(one.nbytes for one in _tensors(side)) for side in arguments)
        return result

    def _add(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]
