"""`raybias.PositionCallback`: scores by answer position, in the logs of transformers' `Trainer`."""

import inspect
from copy import copy
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback
from transformers.trainer_callback import CallbackHandler
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from raybias.corpus.records import Corpus, Split
from raybias.corpus.store import load_corpus
from raybias.errors import InputError, RunError
from raybias.integrations.collator import Collator
from raybias.integrations.trial import Place, Trial
from raybias.io.storage import typed_location
from raybias.reporting.metrics import metrics_of_scores
from raybias.results.trials import predictions_file
from raybias.scoring.by_position import Scores, score
from raybias.scoring.predictions import write_predictions
from raybias.scoring.trained_on import TrainedOn
from raybias.tasks.recall.data.swap import swapped
from raybias.tasks.recall.inference.asker import Asker, AskingStyle, with_own_prompt
from raybias.tasks.recall.model_folder import save_style


class PositionCallback(TrainerCallback):
    """Scores val while the model trains, and val and test at the end.

    It logs `val/em/pos_1` and the other metrics of a sweep, and writes the last answers to `predictions/` in the
    trainer's output folder. `scores` holds the latest `Scores` of each split. Beside a `raybias.Collator`, the model
    is asked as that trains it, and each checkpoint records that for `raybias evaluate`.

    Args:
        corpus: A folder from `raybias corpus import`. Without one, the collator's corpus.
        every: Steps between scorings of val. By default, the collator's `evaluation.every`, or else the end alone.
        prompt: Your own prompt, with `{question}` where the question goes.
    """

    def __init__(self, corpus: Place | None = None, *, every: int | None = None, prompt: str | None = None) -> None:
        self._given = load_corpus(typed_location(str(corpus))) if corpus else None
        self._every, self._prompt = every, prompt
        self._trial: Trial | None = None  # the collator's
        self.scores: dict[str, Scores] = {}

    def on_train_begin(
        self, args: Any, state: Any, control: Any, model: Any, train_dataloader: Any, processing_class: Any, **_: Any
    ) -> None:
        if any(weight.requires_grad and weight.dtype == torch.float16 for weight in model.parameters()):
            raise InputError(
                "the model's weights are in fp16, where training diverges; load it with dtype=torch.float32"
            )
        collator = getattr(train_dataloader, "collate_fn", None)
        collator = getattr(collator, "data_collator", collator)  # the trainer may wrap it
        corpus: Corpus | None = self._given
        tokenizer, style = processing_class, AskingStyle(first_line_only=True)
        if isinstance(collator, Collator):
            collator.check_arguments(args)
            self._trial = trial = collator._trial
            tokenizer = collator.tokenizer
            settings, own = trial.settings, corpus is None or corpus.fingerprint == trial.corpus.fingerprint
            corpus = swapped(trial.corpus, settings.encoding.swap) if own else corpus
            limit = settings.evaluation.max_new_tokens or (trial.tokens.longest_answer if own else None)
            style = AskingStyle(
                chat_template=settings.encoding.chat_template,
                evaluation=settings.evaluation.model_copy(update={"max_new_tokens": limit}),
                seed=settings.seed,
                swap=settings.encoding.swap,
                answer_format=trial.tokens.answer_format,
            )
        if corpus is None:
            raise InputError("PositionCallback: name a corpus folder, since the trainer has no raybias.Collator")
        if tokenizer is None:
            raise InputError("PositionCallback: needs the tokenizer; give it to the trainer as processing_class")
        if not (corpus.questions_in("val") or corpus.questions_in("test")):
            raise InputError("PositionCallback: the corpus has no val or test questions")
        if self._prompt is not None:
            style, tokenizer = with_own_prompt(style, tokenizer, self._prompt, as_turn=False)
        self._corpus, self._style, self._tokenizer = corpus, style, tokenizer

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        """Also the last scores, since the trainer's loggers have closed by the time that we hear of its end."""
        every = self._style.evaluation.every if self._every is None else self._every
        if state.global_step >= state.max_steps:
            self._score(("val", "test"), args, state, control, model)
        elif every and state.global_step % every == 0:
            self._score(("val",), args, state, control, model)

    def on_train_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        """For a run that stopped early, has gone back to its best checkpoint, or was resumed with no step left."""
        if state.global_step < state.max_steps or args.load_best_model_at_end or "test" not in self.scores:
            self._score(("val", "test"), args, state, None, model)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if (trial := self._trial) and self._prompt is None and args.should_save:
            folder = Path(args.output_dir, f"{PREFIX_CHECKPOINT_DIR}-{state.global_step}")
            save_style(self._style, self._style.prompts(self._tokenizer), folder)
            quizzed = trial.settings.traits.role == "apart"
            TrainedOn().adding(trial.corpus, reader=False, refitted=False, quizzed=quizzed).save(folder)

    def _score(self, splits: tuple[Split, ...], args: Any, state: Any, control: Any, model: Any) -> None:
        lm = model.get_base_model() if hasattr(model, "get_base_model") else model  # peft's adapters are in it
        if not all(weight.isfinite().all() for weight in lm.parameters() if weight.requires_grad):
            raise RunError(
                f"training has diverged by step {state.global_step}, so it has no score; lower the learning rate"
            )
        metrics, generation = dict[str, float](), lm.generation_config
        for split in filter(self._corpus.questions_in, splits):
            # Answering seeds PyTorch and replaces the model's way of generating. Neither may reach training.
            with torch.random.fork_rng([lm.device.index] if lm.device.type == "cuda" else []):
                asker = Asker(lm, self._tokenizer, self._style)
                predictions = asker.predict(self._corpus, self._corpus.questions_in(split))
            lm.generation_config = generation
            self.scores[split] = score(predictions)
            metrics |= metrics_of_scores(split, self.scores[split])
            if "test" in splits and state.is_world_process_zero:
                write_predictions(Path(args.output_dir, predictions_file(split)), predictions)
        if metrics:
            state.log_history.append(metrics | {"step": state.global_step})
            if control:
                _tell_the_loggers(args, state, control, metrics)


def _tell_the_loggers(args: Any, state: Any, control: Any, metrics: dict[str, float]) -> None:
    """transformers 5 gives a callback no way to log, so this finds the handler that has called it."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
        frame = frame.f_back
    if frame:  # with a copy, since logging would cancel the trainer's own for this step
        frame.f_locals["self"].on_log(args, state, copy(control), metrics)
