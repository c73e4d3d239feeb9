"""The names of a checkpoint's files, for code that must not import torch."""

from collections.abc import Sequence

FORMAT = 1
MANIFEST = "checkpoint.json"
# The manifest, the plain engine's file, and DeepSpeed's files.
CHECKPOINT_FILES = (
    r"checkpoint\.json|state\.pt|latest|zero_to_(fp32|torch)\.py"
    r"|state/((bf16_)?zero_pp_rank_\d+_)?mp_rank_\d+_(model|optim)_states\.pt"
)


def missing_part(files: Sequence[str], zero_stage: int | None, workers: int) -> str | None:
    """The end of the name of a file that a checkpoint with these files lacks."""
    endings = ["state.pt"] if zero_stage is None else ["/mp_rank_00_model_states.pt"] * (zero_stage < 3)
    kinds = ["optim"] * bool(zero_stage) + ["model"] * (zero_stage == 3)
    endings += [f"zero_pp_rank_{rank}_mp_rank_00_{kind}_states.pt" for rank in range(workers) for kind in kinds]
    return next((ending.lstrip("/") for ending in endings if not any(file.endswith(ending) for file in files)), None)
