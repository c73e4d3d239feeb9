"""`raybias.Collator`: a sweep's samples and loss, for transformers' `Trainer`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from raybias.errors import InputError
from raybias.integrations.trial import Place, prepare_trial
from raybias.modeling.frozen_weights import add_adapters
from raybias.modeling.loading import load_model
from raybias.modeling.packing import pack
from raybias.modeling.piece import Piece
from raybias.recipes.hooks.part import overriding
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.task import Batch, batch_loss, with_a_known_end
from raybias.training.mixed_precision import autocast_while_training, multiplies_in_bf16
from raybias.training.optimizer import build_optimizer, set_learning_rate

_IGNORED = -100  # transformers' label for a place with no loss


class Collator:
    """A data collator that trains on a corpus under a recipe. Give the trainer its `dataset` too.

    Args:
        corpus: A folder from `raybias corpus import`. Without one, the preset's corpus.
        tokenizer: That of your model, which then takes the place of the preset's.
        recipe: The `recipe.*` settings, such as `{"dar": True, "noise_ratio": 0.2}`. Your own is named in `custom`.
        preset: The name of a preset, or a YAML file, whose settings apply but for its search.
        settings: Further settings by dotted key, such as `{"training.steps": 500, "training.batch_size": 16}`.
    """

    def __init__(
        self,
        corpus: Place | None = None,
        tokenizer: Any = None,
        recipe: Mapping[str, Any] | None = None,
        *,
        preset: Place | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        if not all(isinstance(one, Mapping | None) for one in (recipe, settings)):
            raise InputError('recipe and settings: expected values by key, such as recipe={"dar": True}')
        typed = {f"recipe.{key}": value for key, value in (recipe or {}).items()} | dict(settings or {})
        self._trial = trial = prepare_trial(corpus, tokenizer, preset, typed)
        self._training, self.tokenizer = trial.settings.training, trial.source.tokenizer()
        for part in overriding(trial.parts, "extra_head"):
            raise InputError(f"{type(part).__name__}: has an extra head, which only a sweep can train")
        self._has_our_model = self._has_our_loss = False

    @cached_property
    def dataset(self) -> Any:
        """A row for every sample of the whole run, so one epoch is all of training.

        A row holds only the sample's number. Its column is `input_ids`, since trainers drop the ones they do not know.
        """
        from datasets import Dataset

        return Dataset.from_dict({"input_ids": np.arange(self._training.steps * self._training.batch_size)[:, None]})

    @property
    def training_arguments(self) -> dict[str, Any]:
        """The settings as `TrainingArguments` takes them, for one device. They keep the samples in a sweep's order."""
        training = self._training
        parts = next(
            n for n in range(training.micro_batches(1), training.batch_size + 1) if not training.batch_size % n
        )
        return {
            "max_steps": training.steps,
            "per_device_train_batch_size": training.batch_size // parts,
            "gradient_accumulation_steps": parts,
            "train_sampling_strategy": "sequential",
            "learning_rate": training.learning_rate,
            "lr_scheduler_type": "linear" if training.decay == "linear" else "constant_with_warmup",
            "warmup_steps": training.warmup_steps,
            "adam_beta1": training.beta1,
            "adam_beta2": training.beta2,
            "weight_decay": training.weight_decay,
            "max_grad_norm": training.max_grad_norm,
            "logging_steps": training.log_every,
            "seed": self._trial.settings.seed,
        }

    def check_arguments(self, arguments: Any) -> None:
        """Refuses `TrainingArguments` that would repeat the dataset or misweigh the loss. The callback calls this."""
        training = self._training
        whole = arguments.train_batch_size * arguments.gradient_accumulation_steps * arguments.world_size
        if self._has_our_loss and whole != training.batch_size:
            raise InputError(
                f"a step of the trainer has {whole} samples, so give the collator training.batch_size={whole}"
            )
        if arguments.max_steps > math.ceil(len(self.dataset) / whole):
            raise InputError(
                f"max_steps={arguments.max_steps} would repeat samples; raise the collator's training.steps"
            )

    def load_model(self) -> Any:
        """The transformers model as a sweep starts it, with the recipe's dropout, and any frozen layers or adapters."""
        trial, training = self._trial, self._training
        whole = training.model_copy(update={"zero_stage": None, "lora_rank": None})
        hooks = [part.model for part in overriding(trial.parts, "model")]
        lm = load_model(trial.source, None, whole, hooks, seed=trial.settings.seed).lm
        lm.save_pretrained = partial(_save_to_resume, lm)
        self._has_our_model = True
        if multiplies_in_bf16(training, lm.device):
            autocast_while_training(lm)
        if not training.lora_rank:
            return lm
        with torch.random.fork_rng([]):
            torch.manual_seed(trial.settings.seed)
            return add_adapters(lm, training, trial.source.revision)

    def optimizers(self, model: Any) -> tuple[Any, Any]:
        """A sweep's optimizer and its schedule, for the trainer's argument of this name."""
        training, optimizer = self._training, build_optimizer(model, self._training)
        set_learning_rate(optimizer, training.learning_rate)

        def share(step: int) -> float:
            return training.learning_rate_at(min(step, training.steps - 1)) / training.learning_rate

        return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, share)

    @property
    def loss(self) -> Callable[..., torch.Tensor]:
        """A sweep's loss, for the trainer's `compute_loss_func`. The trainer's own weighs every token alike."""
        self._has_our_loss = True
        return self._loss

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        if any(len(row["input_ids"]) != 1 for row in rows):
            raise InputError("these rows are not those of collator.dataset; turn off the trainer's packing")
        numbers = [int(row["input_ids"][0]) for row in rows]
        samples = list(map(self._sample, numbers))
        pieces = [piece for sample in samples for piece in sample]
        self._check(numbers, samples)
        ids, mask = np.zeros((2, len(pieces), max(len(piece.inputs) for piece in pieces) + 1), np.int64)
        labels = np.full_like(ids, _IGNORED)
        for row, piece in enumerate(pieces):
            end = len(piece.inputs) + 1  # transformers reads each label one place later, so the last needs a place
            ids[row, :end], mask[row, :end] = np.append(piece.inputs, piece.labels[-1]), 1
            labels[row, end - len(piece.labels) : end] = np.where(piece.weight, piece.labels, _IGNORED)
        # No loss reads a row's first label. There `loss`, which is given only labels, finds which sample begins.
        labels[np.cumsum([0, *map(len, samples[:-1])]), 0] = numbers
        return {"input_ids": torch.tensor(ids), "attention_mask": torch.tensor(mask), "labels": torch.tensor(labels)}

    def __getstate__(self) -> dict[str, Any]:
        """For a data loader's workers, which make the samples' builder again."""
        return {name: value for name, value in vars(self).items() if name not in ("_samples", "dataset")}

    @cached_property
    def _samples(self) -> Samples:
        settings, tokens, parts = self._trial.settings, self._trial.tokens, self._trial.parts
        data = tokens.for_recipes(self.tokenizer, settings.encoding.chat_template)
        return Samples(tokens, data, parts, settings.recipe.question_share, self._training, settings.seed)

    def _sample(self, number: int) -> list[Piece]:
        pieces = self._samples.at(*divmod(number, self._training.batch_size))
        frozen = self._training.lora_rank or self._training.frozen_layers
        return [with_a_known_end(piece, self._trial.tokens) for piece in pieces] if frozen else pieces

    def _loss(self, outputs: Any, labels: torch.Tensor, num_items_in_batch: Any = None) -> torch.Tensor:
        """The trainer adds this up over a step's micro-batches and devices."""
        numbers, size, logits = labels[:, 0].tolist(), self._training.batch_size, outputs["logits"]
        by_step: dict[int, list[int]] = {}  # the first row of each sample; shuffled, a batch has those of many steps
        for row in (row for row, number in enumerate(numbers) if number != _IGNORED):
            by_step.setdefault(numbers[row] // size, []).append(row)
        total, mixture = logits.new_zeros((), dtype=torch.float32), self._samples.mixture
        located = {row: self._sample(numbers[row]) for rows in by_step.values() for row in rows}
        places = [
            (row + n) * logits.shape[1] + np.arange(len(piece.inputs) - len(piece.labels), len(piece.inputs))
            for row, sample in located.items()
            for n, piece in enumerate(sample)
        ]
        chosen = logits.flatten(0, 1)[torch.from_numpy(np.concatenate(places)).to(logits.device)]
        for step, rows in by_step.items():
            samples = {numbers[row] % size: located[row] for row in rows}
            batch = Batch(pack([piece for sample in samples.values() for piece in sample], False), step, samples)
            own, chosen = chosen.tensor_split([len(batch.packed.labels)])
            own = own.clone() if len(by_step) > 1 else own  # the loss may overwrite them
            total = total + batch_loss(own, batch, self._trial.parts, mixture, self._training.steps)
        counted = (labels[:, 1:] != _IGNORED).sum()
        is_the_whole_step = num_items_in_batch is None or (num_items_in_batch == counted).all()
        return total / (len(located) if is_the_whole_step else size)

    def _check(self, numbers: list[int], samples: Sequence[Sequence[Piece]]) -> None:
        """Refuses to train where a part of the recipe would silently do nothing."""
        parts, name = self._trial.parts, self._trial.settings.recipe_name
        if overriding(parts, "model") and not self._has_our_model:
            raise InputError(f"{name}: changes the model, so train the one that collator.load_model() returns")
        if overriding(parts, "schedule") and numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            raise InputError(f'{name}: puts the samples in an order, so set train_sampling_strategy="sequential"')
        if any(piece.attends is not None for sample in samples for piece in sample):
            raise InputError(f"{name}: hides tokens from attention, which only a sweep can do")
        if not self._has_our_loss and (overriding(parts, "loss") or any(map(_has_its_own_loss, samples))):
            raise InputError(f"{name}: has a loss of its own, so give the trainer compute_loss_func=collator.loss")


def _save_to_resume(lm: Any, save_directory: Place, **options: Any) -> None:
    """transformers saves some weights under other names, such as Pythia's head, and a resumed trainer skips them."""
    is_checkpoint = Path(save_directory).name.startswith(f"{PREFIX_CHECKPOINT_DIR}-")
    type(lm).save_pretrained(lm, save_directory, **{"save_original_format": not is_checkpoint} | options)


def _has_its_own_loss(sample: Sequence[Piece]) -> bool:
    weights = np.concatenate([np.ravel(piece.weight) for piece in sample])
    return any(piece.soft_labels for piece in sample) or len(set(weights[weights > 0].round(9))) > 1
