"""Times the steps of a trial on two cores, alone and while another program keeps one of them busy.

python benchmarks/shared_core.py [--rounds 2] [KEY=VALUE ...]
"""

import argparse
import os
import subprocess
import sys

from training import through_ray

_TRIAL = ["resources.cpus_per_worker=2", "training.steps=120", "training.log_every=10"]


def beside_a_busy_program(settings: list[str]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return through_ray(settings).seconds
        finally:
            busy.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help="beside those of the default sweep")
    parser.add_argument("--rounds", type=int, default=2)
    asked = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for _ in range(asked.rounds):
        settings = [*_TRIAL, *asked.settings]
        alone, shared = through_ray(settings).seconds, beside_a_busy_program(settings)
        print(f"- {1000 * alone:.0f} ms a step alone, and {1000 * shared:.0f} ms shared: {shared / alone:.2f} times.")
