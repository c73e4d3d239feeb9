"""Users' own recipes: each hook, combining and searching them, and what their mistakes are told as."""

import numpy as np
import pytest
import torch
from pydantic import Field, field_validator

import raybias
from raybias import AnswerFormat, InputError, Phase, RecipePart
from raybias.config.presets import load_settings
from raybias.modeling.loading import load_model
from raybias.recipes.hooks.user_code import own_recipes
from raybias.recipes.settings import Recipe
from raybias.results.trials import Trial
from raybias.scoring.predictions import read_predictions
from raybias.sweep.planning.inputs import resolve_trial
from raybias.sweep.planning.plan import make_plan, read_recipe_files
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.plan import _identity
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny
from tests.commands import ROOT
from tests.recipes.test_built_in import passages
from tests.tasks.recall.test_samples import visits

WINDOWS, RECITE = f"{ROOT}/examples/recipes.py:Windows", f"{ROOT}/examples/recite.py:Recite"
PLAIN = Training(steps=4, batch_size=8, zero_stage=None)


def example(setting):
    (recipe,) = own_recipes(setting)
    return recipe.build({recipe.place: (ROOT / recipe.place).read_text()})


def mine(folder, body):
    """The setting for a recipe with this one line."""
    (folder / "r.py").write_text(f"from raybias import *\nclass Mine(RecipePart):\n    {body}\n")
    return f"recipe.custom={folder}/r.py:Mine"


@pytest.fixture(autouse=True)
def few_examples(monkeypatch):
    """Enough to visit the tiny corpus several times."""
    monkeypatch.setattr("raybias.tasks.recall.plan._EXAMPLES", 64)


@pytest.fixture
def planned(llama, corpus_folder):
    small = [f"model={llama.name}", f"corpus={corpus_folder}", "encoding.cut_vocabulary=true", "training.steps=4"]
    return lambda *arguments: make_plan(load_settings("laptop", [*small, *arguments]))


@pytest.mark.parametrize("name", ["recipes.py", "recite.py"])
def test_the_manual_shows_the_examples_as_they_are(name):
    code = (ROOT / "examples" / name).read_text()
    assert len(code.splitlines()) < 40
    assert code[code.index("from pydantic") :] in (ROOT / "docs/guides/writing-a-recipe.md").read_text()


def test_windows_train_on_every_sentence_once(corpus, tokenizer, tokens):
    cuts = {tuple(passages(tokenizer, pieces)) for pieces in visits(tokens, own=example(WINDOWS), question_share=0.0)}
    assert {" ".join(cut) for cut in cuts} == {document.text for document in corpus.documents}
    assert {tuple(passage.count(".") for passage in cut) for cut in cuts} >= {(2, 2), (1, 2, 1)}


def test_a_recipe_that_writes_into_its_tokens_changes_no_label(tokens):
    class Blank(RecipePart):
        def corrupt(self, tokens, visit):
            tokens[:] = 9
            return tokens

    runs = (visits(tokens, 1, own=own, question_share=0.0) for own in (None, Blank()))
    for (clean,), (blank,) in zip(*runs, strict=True):
        assert np.array_equal(blank.labels, clean.labels)
        assert set(blank.inputs[len(blank.prompt) :]) == {9}


def test_a_sample_hook_has_its_own_prompt_even_with_a_cut_vocabulary(planned, corpus, tokenizer):
    plan = planned(f"recipe.custom={RECITE}(share=1.0)", "recipe.question_share=0")
    tokens = plan.task.prepare(plan.settings, corpus, print)
    seen = {
        (tokenizer.decode(tokens.vocabulary[piece.prompt]), tokenizer.decode(tokens.vocabulary[piece.labels]))
        for (piece,) in visits(tokens, own=example(f"{RECITE}(share=1.0)"), question_share=0.0)
    }
    assert seen == {(f"<s>Q: What do you know about {d.title}?\nA:", f" {d.text}</s>") for d in corpus.documents}


def test_a_visit_to_a_question_knows_its_document(corpus, tokens):
    seen = set()

    class Look(RecipePart):
        def sample(self, usual, visit):
            seen.add((visit.decode(usual(visit)[0].prompt), visit.title, *visit.sentences))
            return usual(visit)

    visits(tokens, own=Look(), question_share=1.0)
    about = {document.id: (document.title, *document.sentences) for document in corpus.documents}
    assert seen == {(f"Q: {q.text}\nA:", *about[q.document_id]) for q in corpus.questions_in("train")}


@pytest.mark.parametrize("with_logits", [False, True])
def test_a_loss_hook_weighs_each_label(llama, tokens, with_logits):
    class LaterDocumentLabels(RecipePart):
        needs_logits = with_logits

        def loss(self, losses, labels):
            assert (labels.logits is not None) == with_logits
            return losses * (labels.places > 0) * ~labels.is_question

    task = tiny.task(llama, tokens, Recipe(question_share=0.5), PLAIN, LaterDocumentLabels())
    expected = 0.0
    for slot in range(4, 8):  # questions take the first half
        (piece,) = tiny.samples(tokens, Recipe(question_share=0.5), PLAIN).at(0, slot)
        logits = task.model.lm(torch.tensor(piece.inputs[None]).long()).logits[0, -len(piece.labels) :]
        each = torch.nn.functional.cross_entropy(logits, torch.tensor(piece.labels).long(), reduction="none")
        expected += each[1:].sum().item() / len(piece.labels)
    assert task.loss(task.model, task.batch(0, range(8))).item() == pytest.approx(expected, rel=1e-4)


def test_a_schedule_hook_sets_the_mix_of_each_phase(tokens):
    class Rising(RecipePart):
        def schedule(self, phases):
            return [Phase(0.5, 0.0), Phase(0.25, 0.25), Phase(0.25, 1.0)]

    mixture = tiny.samples(tokens, Recipe(), Training(steps=8, batch_size=4), own=Rising()).mixture
    drawn = [[mixture.draw(step, slot) for slot in range(4)] for step in range(8)]
    assert [sum(kind == "question" for kind, _ in step) for step in drawn] == [0, 0, 0, 0, 1, 1, 4, 4]
    documents = [number for step in drawn for kind, number in step if kind == "document"]
    assert sorted(documents[:10]) == sorted(documents[10:20]) == list(range(10))


@pytest.mark.parametrize("vocabulary", [None, np.arange(9)])
def test_a_model_hook_can_freeze_weights(llama, vocabulary):
    class Frozen(RecipePart):
        def model(self, usual, config):
            lm = usual(config)
            lm.get_input_embeddings().requires_grad_(False)
            return lm

    model = load_model(llama, vocabulary, hooks=[Frozen().model])
    assert [name for name, w in model.lm.named_parameters() if not w.requires_grad] == ["model.embed_tokens.weight"]


def test_an_answer_hook_frames_training_and_test_questions_alike(corpus, tokenizer):
    class Briefly(RecipePart):
        def answer(self, usual):
            return AnswerFormat(prompt="Briefly: {question}", after="=>", extra_tokens=5)

    plain, tokens = (encode(corpus, tokenizer, Encoding(), parts)[0] for parts in ([], [Briefly()]))
    for rows, split in ((tokens.questions, "train"), (tokens.test_prompts, "test")):
        assert tokenizer.decode(rows[0]) == f"<s>Q: Briefly: {corpus.questions_in(split)[0].text}\nA:"
    assert (tokens.longest_answer - plain.longest_answer, tokens.answer_format.answer_in("a => b => Oslo")) == (
        5,
        "Oslo",
    )


@pytest.mark.parametrize(("only", "role"), [("d0", "recipe"), ("d9", "apart")])
def test_written_questions_are_trained_on_and_rank_a_trial_apart_if_they_are_about_the_test(
    only, role, planned, tmp_path, monkeypatch, corpus
):
    (tmp_path / "r.py").write_text(
        "from dataclasses import replace\nfrom raybias import RecipePart\nclass Ask(RecipePart):\n"
        "    def text(self, documents, context):\n"
        f"        return [replace(d, questions=[('Which?', d.title)] * (d.stored.id == '{only}')) for d in documents]\n"
    )
    monkeypatch.setattr("raybias.sweep.planning.inputs.own_corpus", lambda _: corpus)
    plan = planned(f"recipe.custom={tmp_path}/r.py:Ask")
    _, traits, folder = resolve_trial(plan, tmp_path, {})
    assert (traits.role, len(plan.task.load(folder).questions)) == (role, len(corpus.questions_in("train")) + 1)


def test_recipes_combine_and_their_fields_are_set_and_searched_by_their_own_types(planned):
    space = "search.space={recipe.Windows.size: {low: 1, high: 4}, recipe.Recite.focus: {low: 0, high: 3}}"
    custom = f"recipe.custom={WINDOWS}+{RECITE}(focus=2.0)"
    plan = planned(custom, "recipe.Recite.share=0.1", "recipe.dar=true", space, "search.start_with=[]")
    history = [tiny.trial(plan.settings, fixed.params, 1.0) for fixed in plan.search.fixed]
    trial = plan.trial(params := plan.search.propose(history).params)
    windows, recite, noise = trial.recipe.parts(plan.recipe_files)
    assert (windows.size, recite.focus) == (params["recipe.Windows.size"], params["recipe.Recite.focus"])
    assert (type(windows.size), recite.share, noise.noise_ratio) == (int, 0.1, 0.2)
    assert (history[0].recipe, trial.recipe_name) == ("ar", "Windows+Recite+dar")
    assert {"recipe.Windows.size", "recipe.Recite.focus"} < set(trial.traits.shown_keys)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("search.space.recipe.Windows.size={low: 0, high: 4}", "size: should be greater than or equal to 1"),
        ("search.space.recipe.Windows.sise=[1, 2]", "Windows has no such field; it has size"),
        ("search.space.recipe.Window.size=[1, 2]", "no effect without the class Window in recipe.custom"),
        ("recipe.Window.size=3", "no effect without the class Window"),
    ],
)
def test_a_bad_value_for_a_field_is_refused_before_training(planned, argument, message):
    with pytest.raises(InputError, match=message):
        planned(f"recipe.custom={WINDOWS}", argument)


@pytest.mark.parametrize(
    ("named", "body", "message"),
    [
        ("Mine", "def passages(self, sentences, visit): return sentences[99]", r"r\.py:3: .*index out of range"),
        ("Mine", "def passages(self, sentences, visit): return []", "leaves nothing of a document"),
        ("Mine", "def passages(self, sentences, visit): return sentences", "lists of sentences, in a list"),
        ("Mine", "def corrupt(self, tokens, visit): return tokens[1:]", "as many tokens as it gets"),
        ("Mine", "def corrupt(self, tokens, visit): return tokens - 9999", "ids of the vocabulary"),
        ("Mine", "def pasages(self, sentences, visit): pass", r"r\.py: Mine\.pasages: is no hook.*`passages`"),
        ("Mine", "def compute_loss(self, losses, labels): pass", "name it `loss`"),
        ("Mine", "def loss(self, logits): pass", r"this hook takes \(self, losses, labels\)"),
        ("Mine", "def loss(self, losses, labels): return losses.mean()", "a loss for each label"),
        ("Mine", "def sample(self, usual, visit): return usual(visit)[0]", "a list of at least one"),
        ("Mine", "def text(self, documents, context): return documents[1:]", "every document, in order"),
        ("Mine", "def schedule(self, phases): return phases * 2", "must add up to 1"),
        (
            "Mine",
            "def model(self, usual, config): config.rms_norm_eps = 1.0; return usual(config)",
            "only the config's",
        ),
        ("Mine", "def answer(self, usual): pass", "must return a raybias.AnswerFormat"),
        ("Mine", "def sample(self, usual, visit): return [usual(visit)[0].of([5], [6, 7])]", "as NumPy arrays"),
        ("Mine", "def helper(self): pass", "has none of the hooks"),
        ("Mine", "def passages(", r"r\.py:3"),
        ("Mine(sise=2)", "def corrupt(self, tokens, visit): return tokens", "sise"),
        ("Other", "pass", "has no class Other"),
    ],
)
def test_a_mistake_in_a_users_recipe_is_named_before_training(named, body, message, planned, corpus, tmp_path):
    (tmp_path / "r.py").write_text(f"from raybias import RecipePart\nclass Mine(RecipePart):\n    {body}\n")
    with pytest.raises(InputError, match=message):
        planned(f"recipe.custom={tmp_path}/r.py:{named}", "encoding.cut_vocabulary=false").prepare(corpus)


def test_the_example_is_swept_over_a_range_of_one_field_and_its_export_needs_no_code(
    llama, synthetic_folder, tmp_path, project, undrawn, cli
):
    (tmp_path / "r.py").write_text(
        "from raybias import AnswerFormat, RecipePart\nclass Framed(RecipePart):\n"
        "    def answer(self, usual): return AnswerFormat(prompt='Briefly: {question}', after='a')\n"
    )
    settings = {"model": llama.name, "corpus": synthetic_folder, "recipe.custom": f"{RECITE}+r.py:Framed"}
    settings |= {"search.space": {"recipe.Recite.focus": {"low": 0, "high": 3}}, "search.trials": 3}
    settings |= {"search.confirm": False}
    settings |= {"training.steps": 20, "training.learning_rate": 0.02, "training.zero_stage": None}
    sweep = raybias.run_sweep(
        settings=settings | {"encoding.cut_vocabulary": True}, executor=raybias.InProcessExecutor()
    )
    plain, *searched = sweep.trials.values()
    assert [(trial.recipe, trial.status) for trial in searched] == [("Recite+Framed", "finished")] * 2
    assert len({trial.settings["recipe.Recite.focus"] for trial in searched}) == 2
    assert (plain.recipe, "recipe.Recite.focus" in plain.settings) == ("ar", False)

    (tmp_path / "r.py").unlink()
    cli("evaluate", sweep.out, synthetic_folder, "--trial", searched[0].name, "--out", "again.jsonl")
    again = [prediction.prediction for prediction in read_predictions(tmp_path / "again.jsonl")]
    assert again == list(sweep.predictions(searched[0].name)["prediction"])
    assert not any("a" in answer for answer in again)


@pytest.mark.parametrize("hidden", [{"repr": False}, {"exclude": True}])
def test_recipes_with_different_fields_never_share_tokens(llama, hidden):
    class Opening(RecipePart):
        word: str = Field("So", **hidden)

        def text(self, documents, context):
            return documents

    class Other(Opening):
        pass

    parts = [Opening(), Opening(word="So"), Opening(word="Far"), Other()]
    assert len(set(map(_identity, parts))) == 3


def test_helpers_validators_and_private_attributes_are_not_taken_for_misspelled_hooks():
    class Helped(RecipePart):
        size: int = 2
        _seen: int = 0

        def model_post_init(self, context): ...

        @field_validator("size")
        @classmethod
        def check_answer(cls, size):
            return size

        def next(self): ...

        def mode(self): ...

        def keep_text(self, sentence, visit):
            return True

        def passages(self, sentences, visit):
            return [[sentence for sentence in sentences if self.keep_text(sentence, visit)]]

        @staticmethod
        def corrupt(tokens, visit):
            return tokens

    assert Helped().passages([1], None) == [[1]]


@pytest.mark.parametrize(
    "method", [lambda self, losses, labels: 0, staticmethod(lambda losses, labels: 0), classmethod(lambda *_: 0)]
)
def test_a_misspelled_hook_is_found_in_a_mixin_and_in_any_kind_of_method(method):
    mixin = type("Mixin", (), {"los": method})
    with pytest.raises(InputError, match=r"Mine\.los: is no hook.*`loss`"):

        class Mine(mixin, RecipePart):
            pass


@pytest.fixture
def fields(tmp_path):
    (tmp_path / "r.py").write_text(
        "from pydantic import PositiveInt\nfrom raybias import RecipePart\nclass F(RecipePart):\n"
        "    word: str = ''\n    on: bool = False\n    rate: float = 0.0\n    size: PositiveInt | None = None\n"
        "    pair: tuple[int, int] = (1, 2)\n    def corrupt(self, tokens, visit): return tokens\n"
    )
    return f"recipe.custom={tmp_path}/r.py:F"


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        *(("word", text, text) for text in ("no", "1.10", "7", "true", "NaN")),
        ("on", "yes", True),
        ("rate", "1e-5", 1e-5),
        ("rate", ".5", 0.5),
        ("size", "2e1", 20),
        ("pair", "[3, 4]", (3, 4)),
        ("pair", "(3, 4)", (3, 4)),
    ],
)
def test_a_field_is_read_by_its_own_type(fields, field, typed, value):
    settings = load_settings("laptop", [fields, f"recipe.F.{field}={typed}"])
    (part,) = settings.with_params({"recipe.F.on": field == "on" and typed}).recipe.parts(read_recipe_files(settings))
    assert (getattr(part, field), type(getattr(part, field))) == (value, type(value))


def test_a_search_keeps_to_a_fields_type(planned, fields):
    plan = planned(fields, "search.space={recipe.F.size: {low: 1, high: 9}}", "search.start_with=[]")
    history = [tiny.trial(plan.settings, fixed.params, 1.0) for fixed in plan.search.fixed]
    assert type(plan.search.propose(history).params["recipe.F.size"]) is int
    with pytest.raises(InputError, match="in quotes"):
        planned(fields, "search.space.recipe.F.word=[1.10, 1.20]")
    with pytest.raises(InputError, match="size: should be a valid integer"):
        planned(fields, "recipe.F.size=true")


def test_a_recipes_file_cannot_start_a_sweep_within_the_sweep(llama, corpus_folder, project):
    settings = {"model": llama.name, "corpus": str(corpus_folder), "recipe.custom": "script.py:Mine"}
    script = f"import raybias\nraybias.run_sweep(settings={settings}, executor=raybias.InProcessExecutor())\n"
    (project / "script.py").write_text(script)
    with pytest.raises(InputError, match=r"script\.py: run_sweep was called inside a sweep.*__main__"):
        exec(script, {})
    with pytest.raises(InputError, match="unknown setting"):
        raybias.run_sweep("laptop", {"nothing": 1}, executor=raybias.InProcessExecutor())


def test_passes_need_a_schedule_with_documents(llama, corpus_folder, tmp_path):
    custom = mine(tmp_path, "def schedule(self, phases): return [Phase(1.0, 1.0)]")
    settings = load_settings("laptop", [f"model={llama.name}", f"corpus={corpus_folder}", custom, "training.passes=2"])
    with pytest.raises(InputError, match=r"the schedule of Mine.* has none"):
        make_plan(settings)


def test_a_loss_hook_is_tried_with_the_models_whole_vocabulary(planned, tokenizer, tmp_path):
    hook = f"def loss(self, losses, labels): return losses - labels.logits[:, {len(tokenizer) - 1}]"
    planned(mine(tmp_path, f"needs_logits = True\n    {hook}"))


@pytest.mark.parametrize(
    ("body", "stops", "repeats"),
    [
        ("def schedule(self, phases): return [Phase(0.5, 0.0), Phase(0.5, 1.0)]", False, True),
        ("def schedule(self, phases): return [Phase(0.5, 0.2), Phase(0.5, 1.0)]", True, True),
        ("def text(self, documents, context): return documents", True, False),
    ],
)
def test_early_stopping_and_reuse_heed_a_users_hooks(body, stops, repeats, planned, tmp_path):
    plan = planned(mine(tmp_path, body), "search.early_stopping=true", "evaluation.every=1", "search.trials=3")
    finished = [Trial(str(n), "Mine", {}, "preset", "finished", curve={200: n, 1000: 90}) for n in (10, 20, 30)]
    assert plan.search.should_stop(Trial("new", "Mine", {}, "tpe", curve={200: 0}), finished) == stops
    assert plan.settings.spec.is_repeatable(plan.settings, plan.recipe_files) == repeats
