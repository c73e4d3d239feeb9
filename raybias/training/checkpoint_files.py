"""The names of a checkpoint's files, for code that must not import torch."""

# The manifest, the plain engine's file, and DeepSpeed's files.
CHECKPOINT_FILES = (
    r"checkpoint\.json|state\.pt|latest|zero_to_(fp32|torch)\.py"
    r"|state/((bf16_)?zero_pp_rank_\d+_)?mp_rank_\d+_(model|optim)_states\.pt"
)
