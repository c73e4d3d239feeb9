"""Runs raybias as a user does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
HANDBOOK = ROOT / "examples" / "handbook"
SQUAD = ROOT.parent / "shared" / "data" / "squad"
needs_squad = pytest.mark.skipif(not SQUAD.exists(), reason="the SQuAD files are not beside the checkout")
RAYBIAS = [str(Path(sys.executable).with_name("raybias"))]
TUNE_DAR = [sys.executable, str(ROOT / "experiments" / "tune_dar.py")]


def run(command, *arguments, cwd, env=None):
    return subprocess.run(
        [*command, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True, timeout=900
    )


def write_lines(path, *rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path


def require(*programs, root=False):
    """Skips a test that cannot run here. In CI, which installs everything, that is a failure."""
    lacking = [program for program in programs if not shutil.which(program, os.F_OK)] + ["root"] * (
        root and os.geteuid() != 0
    )
    if lacking:
        (pytest.fail if os.environ.get("RAYBIAS_SKIP_NOTHING") else pytest.skip)(f"needs {', '.join(lacking)}")
