"""The two sizes at which every study runs."""

from dataclasses import dataclass

_LLAMAS = tuple(f"meta-llama/Llama-2-{size}-chat-hf" for size in ("7b", "13b", "70b"))
_ZEPHYR = "HuggingFaceH4/zephyr-7b-beta"
_RIVALS = ("meta-llama/Llama-3.1-8B-Instruct", _ZEPHYR, "mistralai/Mistral-7B-Instruct-v0.3")


@dataclass(frozen=True)
class Scale:
    name: str
    synthetic_preset: str
    text_preset: str
    has_text: bool  # without real text, SynthLang stands in for it
    model: str
    larger: tuple[str, ...]  # of the same family
    rivals: tuple[str, ...]  # of other families
    robust: str | None  # on which the paper repeats a result; None: `model`
    chat: tuple[str, ...]  # asked with no training; empty: `model`
    seeds: int
    swap_seeds: int
    places: tuple[int, ...]  # to which the first sentence moves
    costly_places: tuple[int, ...]  # the same, for other models and longer training
    noise_ratios: tuple[float, ...]
    ids: int  # for each person of SynthID


SCALES = {
    "laptop": Scale(
        name="laptop",
        synthetic_preset="laptop-study",
        text_preset="laptop-study",
        has_text=False,
        model="EleutherAI/pythia-14m",
        larger=("EleutherAI/pythia-31m",),
        rivals=(),
        robust=None,
        chat=("HuggingFaceTB/SmolLM2-135M-Instruct",),
        seeds=3,
        swap_seeds=1,
        places=(1, 3, 5),
        costly_places=(1, 5),
        noise_ratios=(0.05, 0.1, 0.2),
        ids=3,
    ),
    "paper": Scale(
        name="paper",
        synthetic_preset="synthlang",
        text_preset="wiki2023",
        has_text=True,
        model=_LLAMAS[0],
        larger=_LLAMAS[1:],
        rivals=_RIVALS,
        robust=_ZEPHYR,
        chat=(_LLAMAS[0], _ZEPHYR),
        seeds=3,
        swap_seeds=3,
        places=(1, 2, 3, 4, 5),
        costly_places=(1, 2, 3, 4, 5),
        noise_ratios=(0.05, 0.1, 0.2, 0.3, 0.4),
        ids=10,
    ),
}
