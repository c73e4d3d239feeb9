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
        self._closed: set[str] = set()

    def post(self, box: str, message: Any) -> bool:
        """Returns whether the box is still open."""
        self._boxes.setdefault(box, []).append(message)
        return box not in self._closed

    def take(self, box: str, last_time: bool = False) -> list[Any]:
        """Empties a box, and returns its messages in order. If there are none the `last_time`, it closes."""
        if last_time and box not in self._boxes:
            self._closed.add(box)
        return self._boxes.pop(box, [])


def new_mailbox() -> Any:
    return ray.remote(_Mailbox).options(num_cpus=0, resources=ON_THE_HEAD).remote()
