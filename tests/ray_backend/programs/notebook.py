"""Calls `run_sweep` as a user's program does, with no `__main__` guard, and writes down what it saw."""

import asyncio
import contextlib
import faulthandler
import gc
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import ray
from ray import tune

import raybias

SETTINGS = json.loads(sys.argv[1])
seen = {}


def process():
    handlers = {number.name: repr(signal.getsignal(number)) for number in signal.Signals}
    outputs = [os.fstat(descriptor).st_ino for descriptor in (1, 2)]
    return [handlers, dict(os.environ), outputs, gc.isenabled(), gc.get_freeze_count(), faulthandler.is_enabled()]


class Recorder(tune.Callback):
    def __init__(self, interrupts=False):
        self.interrupts, self.results, self.configs, self.errors, self.handlers = interrupts, [], {}, [], None

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.handlers, self.configs[str(trial)] = process()[0], trial.config
        self.results.append({key: value for key, value in result.items() if key == "step" or "/" in key})
        if self.interrupts:
            self.interrupts = False
            os.kill(os.getpid(), signal.SIGINT)

    def on_trial_error(self, iteration, trials, trial, **info):
        self.errors.append(str(trial))


async def cell():
    """A running event loop, an output with no file descriptor, and a thread."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        starts = [{}, {"training.learning_rate": 1e30}]
        settings = SETTINGS | {"search.trials": 2, "search.start_with": starts}
        running = asyncio.create_task(asyncio.to_thread(raybias.run_sweep, None, settings, out="own", callbacks=[own]))
        while not (own.results or running.done()):
            await asyncio.sleep(0.1)
        with subprocess.Popen(["sleep", "1000"]) as child:
            await asyncio.wait([running])
            seen["child lives"] = child.poll() is None
            child.kill()
    return running.result(), output.getvalue()


signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
before, own = process(), Recorder()
sweep, seen["printed"] = asyncio.run(cell())
best = sweep.result_grid.get_best_result()
seen |= {"own": [before, process()], "left running": ray.is_initialized(), "recorded": vars(own)}
seen["grid"] = {
    "config": best.config,
    "test": best.metrics["test/f1_mean"],
    "losses": best.metrics_dataframe["train/loss"].tolist(),
    "errors": [str(error) for error in sweep.result_grid.errors],
}
Path("seen.json").write_text(json.dumps(seen))

ray.init(num_cpus=1, include_dashboard=False, log_to_driver=False)
before, theirs = process(), Recorder(interrupts=True)
try:
    raybias.run_sweep(settings=SETTINGS | {"training.steps": 10**6}, out="theirs", callbacks=[theirs])
except KeyboardInterrupt as interruption:
    seen["interrupted"] = str(interruption)
seen |= {"theirs": [before, process()], "handlers meanwhile": theirs.handlers}
seen["a task that needs the only CPU"] = ray.get(ray.remote(lambda: "ran").remote(), timeout=60)
Path("seen.json").write_text(json.dumps(seen))
ray.shutdown()
