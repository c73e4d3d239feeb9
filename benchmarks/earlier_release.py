"""Times a step of the default model on one core, here and in an earlier checkout, under that one's default preset.

python benchmarks/earlier_release.py CHECKOUT [--rounds 2]
"""

import argparse
from pathlib import Path

from training import through_ray

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    asked = parser.parse_args()
    preset = asked.checkout.resolve() / "raybias/presets/laptop.yaml"
    settings = ["--preset", str(preset), "training.steps=300", "training.log_every=20"]
    for _ in range(asked.rounds):
        ours = through_ray([*settings, "training.precision=mixed"]).seconds
        theirs = through_ray(settings, asked.checkout).seconds
        print(f"- {1000 * ours:.0f} ms a step, and {1000 * theirs:.0f} ms before: {theirs / ours:.2f} times as fast.")
