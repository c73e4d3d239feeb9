import pytest
import torch

from raybias import AnswerFormat
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.loading import load_model
from raybias.recipes.settings import Recipe
from raybias.reporting.model_card import write_model_card
from raybias.tasks.recall.card import recall_card
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.asker import AskingStyle
from raybias.tasks.recall.inference.predictions import predict
from raybias.tasks.recall.model_folder import export_model, load_asker
from raybias.tasks.settings import Encoding
from raybias.training.checkpoint_files import Progress
from raybias.training.checkpoints import save_checkpoint
from raybias.training.loop import train
from raybias.training.settings import Training
from tests import tiny
from tests.made_up import made_up_sweep


def exported(folder, corpus, template=None, cut=False, lora_rank=0, merge=True):
    """Trains until the answers end and differ, and returns those on val."""
    source = tiny.model("llama", folder / "base")
    tokenizer = tiny.tokenizer(template)
    tokenizer.save_pretrained(source.name)
    tokens, _ = encode(corpus, tokenizer, Encoding(cut_vocabulary=cut))
    training = Training(steps=40, batch_size=8, learning_rate=0.03, zero_stage=None, lora_rank=lora_rank or None)
    task = tiny.task(source, tokens, Recipe(question_share=1.0), training)
    *_, last = train(task, task.engine, training, 0, Progress())
    save_checkpoint(task.engine, folder / "checkpoints", last.progress)
    evaluation = Evaluation(max_new_tokens=tokens.longest_answer)
    recorded = predict(task.model.lm, tokenizer, corpus, tokens, "val", evaluation, 0)
    manner = AskingStyle(evaluation=evaluation, vocabulary=tokens.vocabulary.tolist() if cut else None)
    export_model(source, folder / "checkpoints" / "step-40", training, manner, folder / "model", merge)
    sweep = made_up_sweep(folder / "sweep", [({"model": source.name}, 0, recorded)])
    card = recall_card(cut, not merge, AnswerFormat())
    write_model_card(folder / "model", sweep.manifest, sweep.results.trials[0], card, refitted=False)
    assert len({prediction.prediction for prediction in recorded}) > 1
    return recorded


def snippet(folder):
    return (folder / "README.md").read_text().split("```python\n")[1].split("```")[0]


@pytest.mark.parametrize(
    "options", [{}, {"template": tiny.CHAT}, {"cut": True}, {"lora_rank": 4}, {"lora_rank": 4, "merge": False}], ids=str
)
def test_the_cards_code_and_raybias_give_the_answers_of_the_trained_model(options, corpus, tmp_path, monkeypatch):
    recorded, folder, program = exported(tmp_path, corpus, **options), tmp_path / "model", {}
    monkeypatch.chdir(folder)
    exec(snippet(folder), program)
    assert [program["ask"](prediction.question) for prediction in recorded] == [p.prediction for p in recorded]
    card = (folder / "README.md").read_text()
    assert ("not for use" in card, str(tmp_path) in card) == ("cut" in options, False)
    if "merge" not in options:
        again = load_asker(ModelSource(str(folder))).predict(corpus, corpus.questions_in("val"))
        assert [p.prediction for p in again] == [p.prediction for p in recorded]


def test_adapters_above_frozen_layers_export_as_they_were_trained(llama, tokens, tmp_path):
    training = Training(steps=3, batch_size=4, learning_rate=0.03, zero_stage=None, lora_rank=2, frozen_layers=0.5)
    task, ids = tiny.task(llama, tokens, Recipe(), training), torch.arange(9)[None]
    *_, last = train(task, task.engine, training, 0, Progress())
    save_checkpoint(task.engine, tmp_path, last.progress)
    export_model(llama, tmp_path / "step-3", training, AskingStyle(evaluation=Evaluation()), tmp_path / "model", True)
    base, again = (load_model(source).lm(ids).logits for source in (llama, ModelSource(str(tmp_path / "model"))))
    torch.testing.assert_close(again, task.model.lm(ids).logits)
    assert not torch.allclose(again, base, atol=1e-3)


def test_an_open_book_puts_the_questions_own_document_before_it(llama, corpus):
    asker, question = load_asker(llama, max_new_tokens=4), corpus.questions_in("test")[0]
    document = next(d for d in corpus.documents if d.id == question.document_id)
    closed, opened = (asker.predict(corpus, [question], on)[0].prediction for on in (False, True))
    asked = [asker.ask(question.text, text).answer for text in (None, f"{document.title}\n{document.text}")]
    assert [closed, opened] == asked
    assert closed != opened


def export_untrained(source, folder, style, monkeypatch, zero_stage=None, lacking=()):
    weights = {name: w + 1 for name, w in load_model(source).state_dict().items() if name not in lacking}
    monkeypatch.setattr("raybias.tasks.recall.model_folder.saved_weights", lambda *_: weights)
    export_model(source, folder, Training(zero_stage=zero_stage), style, folder)
    return ModelSource(str(folder))


@pytest.mark.parametrize("template", [None, tiny.CHAT, tiny.CHAT.replace("m.content", "m.content | trim")])
def test_an_exports_chat_template_words_a_question_as_training_did(template, tmp_path, monkeypatch):
    source = tiny.model("llama", tmp_path / "base")
    tiny.tokenizer(template).save_pretrained(source.name)
    for number, wording in enumerate(['Say "{{ é %}" \\n: {question}\n', "{question}"]):  # the second trains the first
        style = AskingStyle(evaluation=Evaluation(max_new_tokens=4), answer_format=AnswerFormat(prompt=wording))
        trained = style.prompts(source.tokenizer()).question("Who?")
        source = export_untrained(source, tmp_path / str(number), style, monkeypatch)
        tokenizer, turns = source.tokenizer(), [{"role": "user", "content": "Who?"}]
        asked = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        assert asked == tokenizer.decode(trained)
        assert style.prompts(tokenizer).question("Who?") == trained


def test_a_checkpoint_that_lacks_a_weight_is_refused(llama, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"its checkpoint lacks model\.norm\.weight"):
        export_untrained(llama, tmp_path, AskingStyle(), monkeypatch, lacking=["lm.model.norm.weight"])


@pytest.mark.parametrize("tied", [False, True])
def test_the_weights_alone_keep_a_model_to_its_cut_vocabulary(tied, tmp_path, monkeypatch):
    from transformers import AutoModelForCausalLM

    source, kept, ids = (
        tiny.model("llama", tmp_path / "base", tie_word_embeddings=tied),
        [1, 7, 30, 31],
        torch.arange(99)[None],
    )
    export_untrained(source, tmp_path / "whole", AskingStyle(), monkeypatch)
    export_untrained(source, tmp_path / "cut", AskingStyle(vocabulary=kept), monkeypatch)
    whole, cut = (AutoModelForCausalLM.from_pretrained(tmp_path / name)(ids).logits[0] for name in ("whole", "cut"))
    torch.testing.assert_close(cut[:, kept], whole[:, kept])
    assert set(cut.argmax(1).tolist()) <= set(kept)
    assert not set(whole.argmax(1).tolist()) <= set(kept)
