"""Loaded by every Python process of a test: Ray's metadata question is written down, and never sent."""

import gc
import os
import sys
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


PATCHES = {"ray._common.usage.usage_lib": watch}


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
