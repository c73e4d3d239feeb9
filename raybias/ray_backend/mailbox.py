"""An actor that carries jobs to Tune's trials and their messages back.

Tune's own channels, the config and the results, then hold only parameters and metrics. This module imports
nothing heavy, so that the actor starts quickly.
"""

from typing import Any

import ray

ON_THE_HEAD = {"node:__internal_head__": 0.001}


class _Mailbox:
    def __init__(self) -> None:
        self._boxes: dict[str, list[Any]] = {}

    def post(self, box: str, message: Any) -> None:
        self._boxes.setdefault(box, []).append(message)

    def take(self, box: str) -> list[Any]:
        """Empties a box, and returns its messages in order."""
        return self._boxes.pop(box, [])


def new_mailbox() -> Any:
    return ray.remote(_Mailbox).options(num_cpus=0, resources=ON_THE_HEAD).remote()
