"""Which code is running."""

import hashlib
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent

# How a trial trains and is scored. Raise it with any change that gives the same settings another result:
# trials of two versions are never ranked or pooled together.
METHOD_VERSION = 5
# Earlier versions whose unfinished sweeps can still be finished as they began. In version 1 the cut vocabulary held
# the tokens of val and test questions too, noise came from that cut, and adapters learned the chat template's own end
# token. A template's date was that of the day, and stays in the sweep's stored tokens. Only its inexact
# gradient of attention in fp32 is not kept.
RESUMABLE_VERSIONS = (1,)


@cache
def code_version() -> str:
    """The release and a digest of the package's files, which tells edits apart on nodes that have no git."""
    digest = hashlib.sha256()
    for path in sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.rglob("*.yaml")]):
        digest.update(path.relative_to(_PACKAGE).as_posix().encode() + path.read_bytes())
    return f"{version('raybias')}+{digest.hexdigest()[:12]}"


@cache
def git_commit() -> str | None:
    if not (_PACKAGE.parent / ".git").exists():
        return None
    try:
        return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=_PACKAGE, text=True, timeout=10).strip()
    except (OSError, subprocess.SubprocessError):
        return None
