"""The names in a sweep's folder."""

from raybias.io.storage import Location

MANIFEST, RESULTS, PLOT, LOG = "sweep.json", "results.json", "by_position.png", "sweep.log"
CORPUS, TOKENS, TRIALS, REPORT, MODEL, REFITS = "corpus", "tokens", "trials", "report.html", "model", "refits"
RETRIEVAL = "retrieval.jsonl"  # its answers to the test questions
ASSISTED = "assisted.jsonl"  # those of a taught model together with a search
REMOTE = "remote.json"  # in a folder whose sweep runs on a cluster
DAMAGED, TENSORBOARD, WANDB = "damaged", "tensorboard", "wandb"
REPLACEMENT = ".replacement.partial"  # holds the sweep that `--overwrite` began, until it has succeeded

TO_REPAIR = "`raybias sweep --resume` with this --out repairs the sweep"


def home_of(out: Location) -> Location:
    """The folder that a sweep ends up in."""
    return out.parent if out.name == REPLACEMENT else out
