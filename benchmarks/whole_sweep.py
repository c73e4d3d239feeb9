"""Times the default sweep from its command to its leaderboard, and then the same trials in `peer.py`, which needs TRL.

PYTHONPATH=$PWD/.venv/bench python benchmarks/whole_sweep.py [--rounds 2] [KEY=VALUE ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import raybias

Curve = list[tuple[float, float]]  # the seconds since the command began, and val EM


def _timed(*command: object) -> tuple[float, float]:
    """When it began, and its seconds."""
    began = time.time()
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    return began, time.time() - began


def _seconds_to(score: float, curve: Curve) -> float:
    return min(seconds for seconds, own in curve if own >= score)


def one_round(folder: Path, settings: list[str]) -> None:
    out, peers = folder / "sweep", folder / "peer.json"
    began, ours = _timed(Path(sys.executable).with_name("raybias"), "sweep", "--out", out, *settings)
    peer_began, theirs = _timed(sys.executable, Path(__file__).with_name("peer.py"), out, peers)
    sweep, peer = raybias.load_sweep(out), json.loads(peers.read_bytes())
    our_curve: Curve = []
    for trial in sweep.results.trials:
        if not (trial.val and trial.test):
            sys.exit(f"{trial.name} did not finish")
        history = sweep.folder(trial.name).read_history()
        our_curve += [(report.time - began, report.val.em_overall) for report in history if report.val]
        our_curve.append((history[-1].time - began, trial.val.em_overall))
        scores = f"{trial.test.em_overall:.1f}, and the peer's {peer[trial.name]['test']:.1f}"
        print(f"{trial.name}: test EM {scores}", file=sys.stderr)
    their_curve = [(when - peer_began, score) for own in peer.values() for when, score in own["curve"]]
    both = min(max(score for _, score in curve) for curve in (our_curve, their_curve))
    soon, late = _seconds_to(both, our_curve), _seconds_to(both, their_curve)
    print(f"- The sweep takes {ours:.0f} s, and the peer {theirs:.0f} s: {theirs / ours:.2f} times as long.")
    print(f"  Both reach {both:.1f} EM on val, in {soon:.0f} s and {late:.0f} s: {late / soon:.2f} times as long.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="beside those of the default sweep")
    parser.add_argument("--rounds", type=int, default=2)
    asked = parser.parse_args()
    for _ in range(asked.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            one_round(Path(scratch), [f"tracking.uri={scratch}/mlflow.db", *asked.settings])
