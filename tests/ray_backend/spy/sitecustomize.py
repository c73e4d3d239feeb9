"""Loaded by every Python process of a test: Ray's metadata question is written down, and never sent.

With SPY_EXHAUST_MEMORY, a worker that scores asks for more memory than any machine has. With SPY_SLOW_DRIVER, the
driver hears nothing more from a trial that has started until the trial's workers have ended.
"""

import gc
import os
import sys
import time
from importlib.machinery import PathFinder
from pathlib import Path


def note(event):
    with Path(os.environ["SPY_LOG"]).open("a") as log:
        log.write(f"{event}\n")


def watch(module):
    describe = module.get_cluster_config_to_report

    def asked():
        note("asked")
        return "unknown"

    def described(path):
        found = describe(path)
        note("described")  # shows that the process which would ask had the spy, and got this far
        return found

    module.get_cloud_from_metadata_requests = asked
    module.get_cluster_config_to_report = described


def exhaust_memory(module):
    if os.environ.get("SPY_EXHAUST_MEMORY"):
        module.predict = lambda *_: sys.modules["torch"].empty(2**50)


def slow_driver(module):
    def on_start(*_):
        while "explained" not in Path(os.environ["SPY_LOG"]).read_text():
            time.sleep(0.1)
        time.sleep(1)

    if os.environ.get("SPY_SLOW_DRIVER"):
        module.SweepRun.on_start = on_start


def note_failures(module):
    explain = module.explain
    module.explain = lambda error: (note("explained"), explain(error))[1]


PATCHES = {
    "ray._common.usage.usage_lib": watch,
    "raybias.tasks.recall.answering": exhaust_memory,
    "raybias.sweep.run": slow_driver,
    "raybias.ray_backend.failures": note_failures,
}


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in PATCHES:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (execute(module), PATCHES[name](module))
        return spec


sys.meta_path.insert(0, Finder)
# These processes spend most of their short lives importing, a tenth of it in the collector.
gc.set_threshold(50_000)
