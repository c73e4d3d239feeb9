"""Where MLflow's runs are kept, and the command that opens them. Does not load MLflow."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from pydantic import Field

from raybias.errors import InputError
from raybias.io.storage import typed_path
from raybias.strict import Settings

DEFAULT_DATABASE = Path("runs/mlflow.db")

# MLflow 3 otherwise sends telemetry, and fetches a catalogue of models.
OFFLINE_ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


class Tracking(Settings):
    uri: str | None = Field(None, min_length=1)
    """An MLflow URI or a SQLite path. `null` is `RAYBIAS_TRACKING_URI`, else `MLFLOW_TRACKING_URI`, else
    `runs/mlflow.db`."""
    experiment: str = Field("raybias", min_length=1)
    """The MLflow experiment."""
    tensorboard: bool = False
    """Also log to TensorBoard."""
    wandb: str | None = Field(None, min_length=1)
    """Also log to this project at Weights & Biases."""

    def without_secrets(self) -> Self:
        return self.model_copy(update={"uri": self.uri and without_secrets(self.uri)})


def without_secrets(text: str) -> str:
    """Hides the credentials of any URI in the text, whether before its host or in its query."""
    text = re.sub(r"(?<=://)(?!/)\S*@", "***@", text)
    return re.sub(r"(?i)([?&;]\w*(?:password|pwd|token|secret|key)=)[^&;\s]*", r"\1***", text)


def named_for_raybias(uri: str | None) -> str | None:
    """MLFLOW_TRACKING_URI does not count, since it may be set for other work."""
    return uri or os.environ.get("RAYBIAS_TRACKING_URI")


def resolve_uri(uri: str | None) -> str:
    """A plain path means a SQLite file. Such paths are made absolute, since processes change folders."""
    uri = named_for_raybias(uri) or os.environ.get("MLFLOW_TRACKING_URI") or str(DEFAULT_DATABASE)
    if uri.startswith("file:"):
        raise InputError(
            f"{uri}: MLflow no longer keeps runs in a plain folder; in tracking.uri or MLFLOW_TRACKING_URI, "
            f"name a SQLite file such as {DEFAULT_DATABASE}, or a server"
        )
    if not (database := database_of(uri)) and re.match(r"[\w+-]+:|databricks$", uri):
        return uri
    path = str(typed_path(str(database or uri)).resolve()).replace("%", "%25").replace("?", "%3F")
    # Unless the driver is named, MLflow 3.18 makes the file's folder with the escapes still in its name.
    scheme = "sqlite+pysqlite" if "%" in path else "sqlite"
    return f"{scheme}:///{path}{''.join(uri.partition('?')[1:]) if database else ''}"


def database_of(uri: str) -> Path | None:
    found = re.match(r"sqlite(?:\+pysqlite)?:///([^?]*)", uri)
    return Path(unquote(found[1])) if found else None


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://", "databricks"))


def command_line(*arguments: str) -> str:
    """`make sweep` does not activate the virtual environment, so a bare name may not be on the path."""
    program = Path(sys.executable).with_name("raybias")
    if program.is_relative_to(Path.cwd()):
        program = program.relative_to(Path.cwd())
    return shlex.join([str(program) if program.exists() else "raybias", *map(without_secrets, arguments)])


def how_to_open(uri: str) -> str:
    if is_server(uri):
        return without_secrets(uri)
    return command_line("ui", *(["--uri", uri] if uri != resolve_uri(None) else []))


def without_credentials(uri: str) -> str:
    """A URI that can be pasted: its credentials are left out, where `without_secrets` shows stars."""
    uri = without_secrets(uri).replace("***@", "")
    return re.sub(r"(?<=[?&;])\w+=\*\*\*[&;]?", "", uri).rstrip("?&;")
