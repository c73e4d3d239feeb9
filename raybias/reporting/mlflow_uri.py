"""Where MLflow's runs are kept, and the command that opens them. Does not load MLflow."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Self

from pydantic import Field

from raybias.io.storage import typed_path
from raybias.strict import Settings

DEFAULT_DATABASE = Path("runs/mlflow.db")
SQLITE = "sqlite:///"

# MLflow 3 otherwise sends telemetry, and fetches a catalogue of models.
OFFLINE_ENVIRONMENT = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


class Tracking(Settings):
    uri: str | None = Field(None, min_length=1)  # None: MLFLOW_TRACKING_URI, or else the default database
    experiment: str = Field("raybias", min_length=1)

    def without_secrets(self) -> Self:
        return self.model_copy(update={"uri": self.uri and without_secrets(self.uri)})


def without_secrets(text: str) -> str:
    """Hides the credentials of any URI in the text, whether before its host or in its query."""
    text = re.sub(r"(?<=://)(?!/)\S*@", "***@", text)
    return re.sub(r"(?i)([?&;]\w*(?:password|pwd|token|secret|key)=)[^&;\s]*", r"\1***", text)


def resolve_uri(uri: str | None) -> str:
    """A plain path means a SQLite file. Such paths are made absolute, since processes change folders."""
    uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or str(DEFAULT_DATABASE)
    if uri.startswith(SQLITE) or not re.match(r"[\w+-]+:|databricks$", uri):
        return SQLITE + str(typed_path(uri.removeprefix(SQLITE)).resolve())
    return uri


def database_of(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None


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
