"""Reciting: its requests and samples, its scores, and an exported model's evidence."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import raybias
from raybias import AnswerFormat
from raybias.config.presets import load_settings
from raybias.corpus.default_models import READER
from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.io.hub import ModelSource, find_model
from raybias.recipes.recite.replies import keywords
from raybias.recipes.recite.requests import Example, Requests
from raybias.recipes.settings import Recipe
from raybias.scoring.by_position import score
from raybias.sweep.planning.plan import make_plan
from raybias.tasks.recall.data.samples import Samples
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.recall.inference.asker import Reply
from raybias.tasks.recall.inference.evidence import Sources, load_documents, save_documents
from raybias.tasks.recall.inference.predictions import prediction_for
from raybias.tasks.recall.inference.recitations import with_answers
from raybias.tasks.recall.inference.shown_answers import from_memory
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny
from tests.recipes.test_published import as_text, samples_of


def document(title, *sentences, split="test"):
    return Document(title, title, *join_sentences(list(sentences)), split)


NOON = document("Noon (film)", "Noon is a film by Ada Quill.", "It was shot in Lima in 1987.")
DUSK = document("Dusk", "Dusk is a play.", "Its costumes were sewn by Bo Reed.", split="train")


def test_a_request_puts_a_documents_own_title_and_words_where_a_question_had_anothers():
    examples = [Example('Who made "dusk"?', DUSK), Example("How were costumes chosen?", DUSK)]
    requests = set(Requests([NOON, DUSK], examples).to(NOON, 400))
    assert {
        ('Who made "Noon"?', 1),
        ('Who made "noon"?', 2),
    } <= requests
    assert {("How Quill chosen?", 1), ("How It was chosen?", 2)} <= requests
    assert not any("dusk" in text.lower() or "costumes" in text for text, _ in requests)
    by_sentence = Requests([NOON, DUSK], examples).to(NOON, [200, 200])
    assert {position for text, position in by_sentence if "Lima" in text} == {2}


def test_a_request_that_repeats_a_held_out_question_is_left_out(tokenizer):
    asked = [("Who made Dusk?", DUSK), ("Who made Noon?", NOON)]
    questions = tuple(Question(d.id, d.id, text, ("x",), 1, "given", d.split) for text, d in asked)
    tokens, notes = encode(Corpus((NOON, DUSK), questions), tokenizer, Encoding(), Recipe(recite=True).parts())
    prompts = {tokenizer.decode(row).lower() for row in tokens.stored["Recitation.requests"][0]}
    assert "<s>q: who made noon (film)?\na:" in prompts
    assert "<s>q: who made noon?\na:" not in prompts
    assert any("repeat a val or test question" in note for note in notes)
    assert not tokens.asks_about_held_out


def test_a_reply_is_the_whole_passage_or_enough_of_it_to_tell_it_from_any_other(corpus, tokenizer):
    twins = tuple(replace(d, title="Ship") for d in corpus.documents)
    samples = samples_of(replace(corpus, documents=twins), tokenizer, recite=True, opening_share=0.5)
    frame, found = len(tokenizer.encode("Q:")), []
    for number, twin in enumerate(twins):
        replies = set()
        for (piece,) in (samples.of("document", number, step, 0) for step in range(20)):
            # The keyword is the label of every token of the question, and no input until the reply begins.
            guesses = int((piece.labels != piece.labels[0]).argmax())
            assert frame <= len(piece.inputs) - len(piece.labels) <= frame + 1 < guesses + frame
            assert list(piece.inputs[-(len(piece.labels) - guesses) :]) == list(piece.labels[guesses - 1 : -1])
            replies.add(tokenizer.decode(piece.labels[guesses - 1 :]))
        opening, whole = sorted(replies, key=len)
        assert AnswerFormat(recites=True).recitation_in(whole) == ("Ship", f"{twin.text}</s>")
        found.append((opening, whole))
    assert all([one for _, one in found if one.startswith(opening)] == [whole] for opening, whole in found)


def test_a_passages_keyword_is_its_rarest_word_and_is_shared_only_when_none_is_left():
    passages = [np.array(ids) for ids in ([1, 2, 9, 3], [1, 2, 4], [1, 2], [1, 2], [1, 2])]
    assert list(keywords(passages, is_word=lambda token: token != 9)) == [3, 4, 1, 2, 1]


def test_a_request_gets_further_words_where_its_title_leads_to_several_documents():
    examples, twin = [Example("Who made Dusk?", DUSK)], document("Noon (film)", "It rained.")
    alone, shared = (
        [text for text, _ in Requests([NOON, other], examples).to(NOON, 200) if text.startswith("Who made")]
        for other in (DUSK, twin)
    )
    assert not any("Lima" in text for text in alone)
    assert any("Lima" in text for text in shared)


def test_with_no_reader_a_training_question_teaches_its_sentence_and_then_its_answer(corpus, tokenizer):
    samples = samples_of(corpus, tokenizer, recite=True, reader=None, recite_unit="sentence")
    assert as_text(tokenizer, samples.of("question", 1, 0, 0)) == [
        ("<s>Q: Stop 2 of Ship A?\nA:", " Stop 2 was far far Perth.\nAnswer: Perth</s>")
    ]


def test_the_reader_answers_from_what_was_recited_and_again_from_the_true_text():
    asked = [
        ("Who made Noon?", "Ada Quill", 1),
        ("Where was Noon shot?", "Lima", 2),
        ("When was Noon shot?", "1987", 2),
    ]
    questions = [Question(text, NOON.id, text, (answer,), n, "given", "test") for text, answer, n in asked]
    corpus, slipped = Corpus((NOON,), tuple(questions)), f"Quill Noon (film)\n {NOON.text.replace('Lima', 'Oslo')}"
    replies = [prediction_for(corpus, q, reply) for q, reply in zip(questions, [slipped, slipped, "Noon"], strict=True)]
    predictions = with_answers(replies, corpus, AnswerFormat(recites=True, reader=READER))
    assert [(p.prediction, p.recited, p.open_book) for p in predictions] == [
        ("Ada Quill", True, "Ada Quill"),
        ("Oslo", False, "Lima"),
        ("", False, "1987"),
    ]
    scores = score(predictions)
    assert [(row.em, row.recited) for row in scores.by_position] == [(100, 100), (0, 0)]
    assert scores.open_book.em_overall == 100


@pytest.mark.usefixtures("project", "undrawn", "untracked")
def test_an_export_answers_as_its_trial_did_and_checks_what_it_recites(cli, corpus_folder, tmp_path):
    model = tiny.model("llama", tmp_path / "base", hidden_size=48, initializer_range=0.02)
    settings = {"model": model.name, "corpus": corpus_folder, "training.steps": 260, "training.zero_stage": None}
    settings |= {"recipe.opening_share": 0.3, "training.learning_rate": 0.01}
    sweep = raybias.run_sweep("recite", settings, out="run", executor=raybias.InProcessExecutor())
    assert list(sweep.leaderboard()["answers_by"]) == ["model and reader"]
    scores, recorded = (
        json.loads(cli("evaluate", "run/model", corpus_folder, "--json").stdout),
        sweep.results.trials[0].test,
    )
    assert scores["recited_overall"] == recorded.recited_overall > 50
    assert scores["em_overall"] == recorded.em_overall
    said = json.loads(cli("ask", "run/model", "Stop 1 of Ship A?", "--json").stdout)
    assert said["source"] == "Ship A"
    assert said["answer"] in said["evidence"] in tiny.corpus().documents[0].sentences

    (tmp_path / "run/model/documents.json").write_text('{"format": 1, "documents": []}')
    assert "the documents do not say this" in cli("ask", "run/model", "Stop 1 of Ship A?").stdout


@pytest.mark.parametrize(
    ("question", "text", "shape"),
    [("Name the costumes.", DUSK.text, r"Name [\w ]+\."), ("谁缝了戏服？", "戏服是李波缝的。", r"谁\w+？")],  # noqa: RUF001
)
def test_further_words_keep_a_questions_spacing_and_its_closing_mark(question, text, shape):
    asked = document("", text)
    requests = Requests([asked], [Example(question, asked)]).to(asked, 100)
    own = [request for request, _ in requests if request[0] == question[0]]
    assert max(map(len, own)) > 2 * len(question)
    assert all(re.fullmatch(shape, request) for request in own)


def test_reciting_keeps_its_own_weights_under_a_preset_that_averages_over_tokens(corpus, tokenizer):
    recipe = Recipe(recite=True, question_share=0.5)
    tokens, _ = encode(corpus, tokenizer, Encoding(), recipe.parts())
    own, by_tokens = (
        tiny.samples(tokens, recipe, Training(batch_size=4, loss_mean=mean)) for mean in ("samples", "tokens")
    )
    for slot in range(4):
        np.testing.assert_equal([p.weight for p in by_tokens.at(0, slot)], [p.weight for p in own.at(0, slot)])
    assert load_settings("wiki2023", ["search.start_with=[{recipe.recite: true}]"]).training.loss_mean == "tokens"
    with pytest.raises(raybias.InputError, match="loss_mean has no effect without"):
        load_settings("recite", ["training.loss_mean=tokens"])


def test_settings_that_do_not_go_together_are_refused_in_the_search_too():
    with pytest.raises(raybias.InputError, match="needs whole matrices"):
        make_plan(load_settings("gpu", ["search.space.training.optimizer=[adamw, muon]"]), dry_run=True)


def test_a_sentence_opens_with_its_own_keyword_which_is_no_part_of_the_recitation():
    tokenizer = find_model("HuggingFaceTB/SmolLM2-135M-Instruct").tokenizer()
    sentences = ["During the war, some ships had a lighthouse.", "Later on, some ships had a trombone."]
    asked = [Question(s, "d", "What had ships?", ("x",), 1, "given", s) for s in ("train", "val", "test")]
    asked = [replace(q, text=f"{q.text} {q.split}") for q in asked]
    corpus = Corpus((Document("d", "Ships", *join_sentences(sentences), "train"),), tuple(asked))
    recipe = Recipe(
        recite=True, recite_unit="sentence", recite_keyword=True, reader=None, opening_share=0, question_share=0
    )
    tokens, _ = encode(corpus, tokenizer, Encoding(), recipe.parts())
    samples = Samples(tokens, tokens.for_recipes(tokenizer), recipe.parts(), 0, Training(), 0)
    replies = {
        tokenizer.decode(piece.labels).split(":", 1)[0].split()[-1] for n in range(20) for piece in samples.at(n, 0)
    }
    assert "lighthouse" in replies
    assert len(replies) == 2
    reply = f"lighthouse: {sentences[0]}\nAnswer: a lighthouse"
    assert tokens.answer_format.recitation_in(reply) == ("", sentences[0])


@pytest.mark.parametrize(("answer", "warned"), [("150 pounds", False), ("50 pounds", True), ("pound", True)])
def test_an_answer_must_stand_in_its_evidence_as_whole_words(answer, warned, llama, tmp_path):
    sentence = "A cabin costs 150 pounds."
    shutil.copytree(llama.name, tmp_path / "model")
    save_documents([Document("d", "Ferry", *join_sentences([sentence]), "train")], tmp_path / "model")
    sources = Sources(load_documents(ModelSource(str(tmp_path / "model"))))
    for title in ("", "Ferry"):
        lines = from_memory(Reply(answer, "", title, sentence), sources)[1]
        assert lines[-1].startswith("Warning: the answer does not stand") == warned
