"""Opens a sweep's MLflow store. A sweep never stores the password, so a resume has to manage without it."""

import os
import re

from raybias.errors import InputError
from raybias.io.storage import Location
from raybias.reporting.mlflow_uri import DEFAULT_DATABASE, Tracking, command_line, without_secrets
from raybias.reporting.terminal import Terminal
from raybias.reporting.tracker import Tracker


def without_credentials(uri: str) -> str:
    """A URI that can be pasted: its credentials are left out, where `without_secrets` shows stars."""
    uri = without_secrets(uri).replace("***@", "")
    return re.sub(r"(?<=[?&;])\w+=\*\*\*[&;]?", "", uri).rstrip("?&;")


def open_tracker(terminal: Terminal, tracking: Tracking, out: Location) -> Tracker:
    """If the URI's password is hidden, takes it from the environment, or else logs to the local store."""
    if "***" not in (hidden := tracking.uri or ""):
        return Tracker(tracking)
    named = os.environ.get("MLFLOW_TRACKING_URI", "")
    uri = named if without_secrets(named) == hidden else without_credentials(hidden)
    try:
        return Tracker(tracking.model_copy(update={"uri": uri}))
    except InputError:
        command = command_line("ui", str(out), "--uri", "URI")
        terminal.say(
            f"Warning: {without_credentials(hidden)} does not answer without its password, which the sweep did not "
            f"store. The runs go to {DEFAULT_DATABASE}. To send them on later: {command}",
            "yellow",
        )
        return Tracker(tracking.model_copy(update={"uri": str(DEFAULT_DATABASE)}))
