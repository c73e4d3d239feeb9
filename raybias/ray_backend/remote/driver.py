"""The Ray job that runs a submitted sweep."""

import os
import signal
import sys
import time
import traceback
from contextlib import closing

from raybias.config.settings import SweepSettings
from raybias.errors import InputError, RunError, Stopped, one_line
from raybias.hardware.devices import helper_models_on
from raybias.io.destinations import holds
from raybias.io.storage import typed_location
from raybias.ray_backend.remote.launch import Launch
from raybias.ray_backend.remote.messages import Message, encode
from raybias.reporting.terminal import quiet_terminal
from raybias.results.layout import MANIFEST
from raybias.sweep.folder import claimed_folder
from raybias.sweep.request import ClaimedSweep, saying_how_to_resume


def _sweep(request: Message, launch: Launch) -> None:
    started = time.monotonic()
    os.environ.update(request["environment"])
    corpus = {"corpus": str(launch.corpus)} if launch.corpus.is_dir() else {}
    settings, out = SweepSettings.model_validate(request["settings"] | corpus), typed_location(request["out"])
    with quiet_terminal() as terminal, saying_how_to_resume(request["resume_command"], out / MANIFEST):
        from raybias.ray_backend.executor import RayExecutor
        from raybias.sweep.driver import drive

        # The folder's name is this launch's own, and an earlier attempt may have ended before it had made one.
        resume = holds(out, MANIFEST)
        with (
            closing(RayExecutor(verbose=True)) as executor,
            claimed_folder(settings, out, resume=resume, overwrite=False) as out,
            helper_models_on(settings.resources.device),
        ):
            sweep = ClaimedSweep(
                request["preset"], settings, out, resume, request["recipe_files"], request["concludes"]
            )
            try:
                drive(terminal, executor, executor.capacity(terminal.say), sweep, started)
            except InputError as error:
                # Told of a refusal, the user's machine forgets a new sweep. This one has work to keep.
                raise Stopped(str(error)) if not resume and (out / MANIFEST).is_file() else error from None


def main() -> None:
    """The job's last line says how it ended."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    launch, status, said = Launch(sys.argv[1]), 0, None
    try:
        _sweep(launch.request(), launch)
    except (InputError, RunError) as error:
        status, said = 2 if isinstance(error, InputError) else 1, str(error)
    except Exception as error:
        traceback.print_exc()
        status, said = 1, one_line(error)
    sys.stdout.buffer.write(encode({"status": status, "error": said}))
    sys.exit(status)


if __name__ == "__main__":
    main()
