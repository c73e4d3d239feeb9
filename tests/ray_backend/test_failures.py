import errno

import pytest
import ray.exceptions
import torch
from ray.train import WorkerGroupError
from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError

from raybias.errors import RunError, Unreachable
from raybias.ray_backend.failures import explain

PEER_GONE = RuntimeError("[gloo/transport/tcp/pair.cc:553] Connection closed by peer [127.0.0.1]:4000")


def died(cause):
    return WorkerHealthCheckFailedError("A worker health check failed.", cause)


@pytest.mark.parametrize(
    ("errors", "kind", "cause"),
    [
        ([died(ray.exceptions.ActorDiedError()), PEER_GONE], "lost", "a worker or its node died"),
        ([torch.distributed.DistBackendError("NCCL error: remote process exited")], "lost", "lost each other"),
        ([PEER_GONE, torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")], "memory", "out of memory"),
        ([died(ray.exceptions.OutOfMemoryError("The node was running low"))], "memory", "out of memory"),
        ([RunError("diverged at step 3")] * 2, "trial", "diverged at step 3"),
        ([Unreachable("the hub answers 503")], "lost", "503"),
        ([KeyError("rope")], "trial", "KeyError: 'rope'"),
        ([PEER_GONE, OSError(errno.ENOSPC, "No space left", "val.jsonl")], "storage", "val.jsonl: the disk is full"),
    ],
)
def test_only_a_lost_worker_is_worth_a_restart_and_a_workers_own_error_outranks_its_peers(errors, kind, cause):
    failure = explain(WorkerGroupError("Training failed", dict(enumerate(errors))))
    assert failure.kind == kind
    assert cause in failure.cause
