"""The closed-book task, as sweeps and commands see it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raybias.corpus.records import Corpus, Document, Question
from raybias.corpus.synthetic.synthlang import SynthLang
from raybias.errors import InputError
from raybias.hardware.out_of_memory import halving
from raybias.io.hub import ModelSource
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.gguf.writer import why_not_gguf
from raybias.recipes import BUILT_IN
from raybias.recipes.hooks.arguments import Counts
from raybias.recipes.hooks.part import answer_format_of
from raybias.recipes.hooks.user_code import own_recipes
from raybias.recipes.settings import NAMED, PLAIN, QUESTIONS_ONLY, SWITCH_OF, Recipe
from raybias.reporting.model_card import CardText
from raybias.results.comparison import TaskResults
from raybias.results.traits import Role, Traits, Wording
from raybias.scoring.predictions import Prediction
from raybias.tasks.plan import Note, Setup
from raybias.tasks.recall.card import recall_card
from raybias.tasks.recall.data.mixture import phases_of
from raybias.tasks.recall.plan import RecallPlan
from raybias.tasks.settings import Params, TrialSettings
from raybias.tasks.spec import Ask, Learner, TaskSpec, Work

if TYPE_CHECKING:
    import torch

_USERS_KEY = re.compile(r"recipe\.([A-Z]\w*)\.(\w+)")  # a class, and its field
_RATES = [f"recipe.{part.rate}" for part in BUILT_IN if part.rate]
_SHARE = "recipe.question_share"


class RecallSpec(TaskSpec):
    name = "recall"
    model_kind = "causal"
    description = "a causal model"
    groups = {"synthlang": (SynthLang | None, SynthLang()), "recipe": (Recipe, Recipe())}
    budget_keys = ("training.tokens", "training.passes", "training.corpus_multiple")
    own_keys = (
        *(f"encoding.{key}" for key in ("cut_vocabulary", "chat_template", "start_token", "titles", "swap")),
        *budget_keys,
        "unrelated_text",
        *(f"training.{key}" for key in ("init", "loss_mean", "frozen_layers", "lora_rank", "lora_alpha")),
        *(f"evaluation.{key}" for key in Evaluation.model_fields if key not in ("every", "batch_size")),
    )
    default_space = {f"recipe.{key}": own for part in BUILT_IN for key, own in part.default_space.items()}
    results = TaskResults(
        Wording(
            baseline="AR",
            baseline_in_prose="plain training",
            token_budget="training.tokens",
            floors={QUESTIONS_ONLY: "training on the questions alone"},
            heat_map={f"recipe.{part.rate}": part.rate_in_prose for part in BUILT_IN if part.rate},
        ),
        terms={
            "AR": "autoregressive training: plain next-token prediction",
            "D-AR": "denoising autoregressive training: some of the tokens read are replaced at random",
            **{part.switch: (part.__doc__ or "").partition("\n")[0] for part in BUILT_IN if part.switch},
            "documents_first": "All the documents are read before the first training question.",
            QUESTIONS_ONLY: "No document is read, so it shows what guessing scores.",
        },
        in_prose={PLAIN: "AR", "dar": "D-AR", "noise_ratio": "noise ratio", "dropout_rate": "dropout rate"},
    )
    asking_options = (
        "open_book",
        "chat_template",
        "max_new_tokens",
        "language",
        "reader",
        "prompt",
        "batch_size",
        "closed_book",
        "assisted",
    )

    def recipe_name(self, settings: TrialSettings) -> str:
        return str(settings.recipe.name)

    def traits(self, settings: TrialSettings, keys: Collection[str]) -> Traits:
        recipe = settings.recipe
        no_documents = recipe.question_share == 1  # there the share of questions is the recipe
        reader = answer_format_of(recipe.built_in).reader
        role: Role = "baseline" if recipe.name == PLAIN else "recipe"
        if any(part.ranked_apart for part in recipe.built_in):
            role = "apart"
        return Traits(
            "yardstick" if recipe.control or no_documents else role,
            recipe.label,
            recipe_keys=[key for key in keys if key.startswith("recipe.") and (key != _SHARE or no_documents)],
            named_keys=[f"recipe.{key}" for key in NAMED] + [_SHARE] * no_documents,
            shown_keys=[key for key in keys if key in _RATES or self.is_users_key(key)],
            judged_by_fit=all(part.recipe_rules().continues_documents for part in recipe.built_in),
            unused=dict.fromkeys(_RATES, 0.0),
            readers=[reader] if reader else [],
            answers_by="model and reader" if reader else "",
        )

    def baselines(self, real_text: bool) -> list[Params]:
        plain = {f"recipe.{key}": value for key, value in NAMED.items()}
        return [plain, plain | {_SHARE: 1.0}] if real_text else [plain]

    def switch_of(self, key: str) -> str | None:
        switch = SWITCH_OF.get(key.removeprefix("recipe."))
        return switch and f"recipe.{switch}"

    def depends_on_others(self, key: str) -> bool:
        return bool(self.switch_of(key)) or self.is_users_key(key) or key == "training.lora_alpha"

    def lacking(self, key: str, values: Mapping[str, Any]) -> str | None:
        if field := _USERS_KEY.fullmatch(key):
            named = field[1] in (own.name for own in own_recipes(values["recipe.custom"]))
            return None if named else f"the class {field[1]} in recipe.custom"
        if key == "training.lora_alpha" and not values["training.lora_rank"]:
            return "training.lora_rank"
        if key == "training.loss_mean" and values[key] == "tokens" and values["recipe.recite"]:
            return "recipe.recite: false"
        return super().lacking(key, values)

    def mistakes(
        self, settings: TrialSettings, recipe_files: Mapping[str, str] | None = None, with_baselines: bool = False
    ) -> Iterator[tuple[str, str]]:
        if settings.recipe.control and with_baselines:
            yield "recipe.control", "trains nothing, so give it to `raybias train` instead"
        yield from settings.recipe.mistakes(settings.flat(), recipe_files)
        if settings.training.init == "random":
            for key in filter(settings.flat().get, ("training.lora_rank", "training.frozen_layers")):
                yield key, f"{key} would leave weights untrained, which training.init=random has made random"
        if settings.recipe.question_share == 1 and with_baselines:
            why = "on real text, questions alone already run as a baseline"
            yield _SHARE, f"a share of 1 would leave the AR baseline no documents; {why}"

    def is_users_key(self, key: str) -> bool:
        return bool(_USERS_KEY.fullmatch(key))

    def users_values(self, settings: TrialSettings) -> Params:
        recipes = own_recipes(settings.recipe.custom)
        values = {f"recipe.{own.name}.{name}": value for own in recipes for name, value in own.arguments.items()}
        return {key: float(value) if isinstance(value, float) else value for key, value in values.items()}

    def set_users_value(self, tree: dict[str, Any], key: str, value: Any) -> None:
        """`recipe.Windows.size` is the argument `size` in `recipe.custom`."""
        _, name, field = key.split(".")
        recipes = own_recipes(tree["recipe"]["custom"])
        changed = [
            replace(own, arguments=own.arguments | {field: value}) if own.name == name else own for own in recipes
        ]
        tree["recipe"]["custom"] = " + ".join(map(str, changed)) or None

    def recipe_files(self, settings: TrialSettings) -> list[str]:
        return [*(own.place for own in own_recipes(settings.recipe.custom)), *filter(None, [settings.unrelated_text])]

    def generated_corpus(self, settings: TrialSettings) -> SynthLang | None:
        """With no seed of its own, it takes the sweep's."""
        people: SynthLang | None = settings.synthlang
        return people.model_copy(update={"seed": settings.seed}) if people and people.seed is None else people

    def can_stop_early(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> bool:
        """A trial that reads documents first answers nothing until its questions begin."""
        parts, share = settings.recipe.parts(recipe_files), settings.recipe.question_share
        phases = phases_of(parts, share or 0.5, Counts(1, 1, 1))  # any share and counts show the order
        return next(phase for phase in phases if phase.length).question_share > 0

    def is_repeatable(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> bool:
        """A hook that runs before training may read a file or a model, which may have changed under its name."""
        known = ((part, part.recipe_rules().repeatable) for part in settings.recipe.parts(recipe_files))
        return all(not part.overrides("text", "stored_arrays") if own is None else own for part, own in known)

    def helper_models(self, settings: TrialSettings, recipe_files: Mapping[str, str]) -> list[str]:
        rules = (part.recipe_rules() for part in settings.recipe.parts(recipe_files))
        return [name for own in rules for name in (*own.readers, *own.models)]

    def plan(self, setup: Setup) -> RecallPlan:
        return RecallPlan(setup)

    def learner(self, work: Work, device: "torch.device") -> Learner:
        from raybias.tasks.recall.learner import build_learner

        return build_learner(work, device)

    def export(self, work: Work, corpus: Corpus, checkpoint: Path, folder: Path, merge: bool) -> CardText:
        from raybias.tasks.recall.model_folder import export_trained

        style = export_trained(work, corpus, checkpoint, folder, merge)
        adapters = (folder / "adapter_config.json").is_file()
        return recall_card(bool(style.vocabulary), adapters, style.answer_format, not why_not_gguf(work.source))

    def documents(self, source: ModelSource) -> list[Document]:
        from raybias.tasks.recall.inference.evidence import load_documents

        return load_documents(source)

    def evaluate(
        self, source: ModelSource, corpus: Corpus, questions: Sequence[Question], note: Note, **options: Any
    ) -> list[Prediction]:
        from raybias.tasks.recall.inference.shown_answers import search_of
        from raybias.tasks.recall.model_folder import load_asker

        open_book, search = bool(options.get("open_book")), None
        if options.get("assisted"):
            search = search_of(source, self.documents(source), options.pop("reader", None))
            if not search:
                raise InputError(f"--assisted: is for a model that `raybias teach` made, and {source.name} is none")
        way = "with their documents" if open_book else "with a search" if search else "from memory"
        note(f"asking {len(questions):,} question(s) {way}")
        style = {name: options.get(name) for name in ("chat_template", "max_new_tokens", "reader", "prompt")}
        asker = load_asker(source, corpus=corpus, **style)
        for remark in asker.notes(corpus):
            note(remark)
        at_once = options.get("batch_size") or asker.batch_size
        predictions = halving(lambda n: asker.with_batch_size(n).predict(corpus, questions, open_book), at_once, note)
        if skipped := sum(prediction.prediction is None for prediction in predictions):
            note(f"{skipped:,} prompt(s) are longer than the model reads, and score 0")
        return search.assist(predictions) if search else predictions

    def asker(self, source: ModelSource, note: Note, **options: Any) -> Ask:
        from raybias.tasks.recall.inference import shown_answers
        from raybias.tasks.recall.inference.evidence import Sources
        from raybias.tasks.recall.model_folder import load_asker

        documents, closed_book = self.documents(source), options.get("closed_book")
        search = None if closed_book else shown_answers.search_of(source, documents, options.get("reader"))
        names = ("chat_template", "max_new_tokens", "prompt", *["reader"] * (not search))
        asker = load_asker(source, **{name: options.get(name) for name in names})
        asker.expect_quotes_from(documents)
        sources = search or Sources(documents)

        def ask(question: str, text: str | None, title: str) -> tuple[dict[str, Any], list[str]]:
            if title and text is None:
                raise InputError("--title: names the text of --text or --file, and there is none")
            reply = asker.ask(question, f"{title}\n{text}" if title else text)
            if isinstance(sources, Sources):
                return shown_answers.from_memory(reply, sources)
            return shown_answers.assisted(question, reply, sources)

        return ask
