"""`raybias doctor`."""

import json
from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from raybias.cli.sweep import Cluster
from raybias.errors import RunError
from raybias.io.storage import typed_path
from raybias.reporting.terminal import quiet_terminal

_STYLES = {"ok": None, "failed": "red", "skipped": "dim"}


def doctor(
    cluster: Cluster = None,
    model: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="A model that every node must be able to get, such as a gated one.")
    ] = "EleutherAI/pythia-14m",
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as one JSON value.")] = False,
) -> None:
    """Check that these machines can train: their GPUs, network, storage, the hub, and a real ZeRO-3 step."""
    if not cluster and (model.startswith((".", "~")) or typed_path(model).exists()):
        model = str(typed_path(model).resolve())
    with quiet_terminal() as terminal:
        from raybias.ray_backend.doctor import examine
        from raybias.ray_backend.remote.client import examine_cluster

        say, checks = (terminal.errors if as_json else terminal).say, []
        for check in examine_cluster(cluster, model, say) if cluster else examine(model, say):
            checks.append(check)
            node = f"  [{check.node}]" if check.node else ""
            say(f"{check.status:8}{check.name:13}{check.detail}{node}", _STYLES[check.status])
        if as_json:
            print(json.dumps({"checks": [asdict(check) for check in checks]}), file=terminal.console.file)
        counts = Counter[str](check.status for check in checks)
        say(", ".join(f"{counts[status]} {status}" for status in _STYLES))
    if failed := [check.name for check in checks if check.status == "failed"]:
        raise RunError(f"these checks failed: {', '.join(dict.fromkeys(failed))}")
