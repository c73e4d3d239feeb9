"""Which code is running."""

import hashlib
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent

# How a trial trains and is scored. Raise it with any change that gives the same settings another result:
# trials of two versions are never resumed, ranked or pooled together.
METHOD_VERSION = 6
# What is known to be wrong in each version up to this one.
_FAULTS_UP_TO = {
    4: "a cut vocabulary may hold val and test answers, its noise is too weak, and small Pythia models get an inexact "
    "gradient",
    5: "`teach` is scored by a rule that takes 150 for 1.50, MATCH takes mW for MW, and `training.passes` cuts `pit` "
    "short",
}


def method_fault(method_version: int) -> str | None:
    """A warning on the results of an earlier version of the method, if it is known to be faulty."""
    if not (faults := [fault for last, fault in _FAULTS_UP_TO.items() if method_version <= last]):
        return None
    return (
        f"These results come from version {method_version} of the training method, which is known to be faulty: "
        f"{faults[0]}. Run the sweep again before you publish them."
    )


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
