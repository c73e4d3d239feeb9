"""What is held out, what is trained on, and how an earlier corpus is added to."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest

from raybias.corpus.importer import Importer
from raybias.corpus.question_sheet import is_question_sheet
from raybias.corpus.records import Corpus, Document, Question, join_sentences
from raybias.io.hub import EXPORTED_FILES, ModelSource
from raybias.pretrained.question_writer import Draft
from raybias.scoring.by_position import gain
from raybias.scoring.predictions import Prediction
from raybias.scoring.trained_on import TrainedOn
from raybias.tasks.recall.inference.asker import Reply
from raybias.tasks.recall.inference.evidence import Sources, load_documents, save_documents
from raybias.teach.questions import Written, outdated_questions, sorted_out, with_written

OARS = Document("oars", "Oars", *join_sentences(["Oars are red.", "Oars are long."]), "test")
WRITTEN = [
    [Question(f"{n}-{k}", "oars", f"Ask {n} in way {k}?", ("red",), n, "generator", "train", "t5") for k in range(6)]
    for n in (1, 2)
]


def own(*texts):
    return Corpus((OARS,), tuple(Question("1-0", "oars", text, ("red",), 1, "given", "test") for text in texts))


def by_split(corpus, split):
    return [(question.position, question.text) for question in corpus.questions_in(split)]


@pytest.mark.parametrize("seed", range(5))
def test_the_users_questions_are_the_test_and_decide_nothing_else(seed):
    texts = random.Random(seed).sample([q.text for q in WRITTEN[0]] + ["Why?", "Who?"], 3)
    one, other = (with_written(own(*asked), Written(WRITTEN), TrainedOn(), ()) for asked in (texts, ["Which colour?"]))
    assert [text for _, text in by_split(one, "test")] == texts
    assert [by_split(one, split) for split in ("train", "val")] == [by_split(other, s) for s in ("train", "val")]
    assert [position for position, _ in by_split(one, "val")] == [1, 2]
    assert len({question.id for question in one.questions}) == 15


def test_a_draft_is_taught_declined_or_dropped_by_both_the_reader_and_the_encoder():
    cases = {
        Draft("In other words?", "red", 0.0): (0.6, 0.3),
        Draft("Plain?", "red", 0.9): (0.4, 0.41),
        Draft("Vague?", "red", 0.0): (0.45, 0.1),
        Draft("On the other sentence?", "red", 0.9): (0.5, 0.7),
        Draft("Answered by the other sentence?", "", 0.0): (0.1, 0.7),
        Draft("Far, but answered?", "red", 0.9): (0.2, 0.1),
        Draft("Astray?", "red", 0.0): (0.3, 0.2),
    }
    near, far = sorted_out(list(cases), list(map(np.array, cases.values())), 0)
    assert ([draft.question for draft in near], far) == (["In other words?", "Plain?"], ["Astray?"])


@pytest.mark.parametrize("seed", range(5))
def test_a_sentence_is_checked_with_a_question_that_is_near_to_it(seed):
    rng = np.random.default_rng(seed)
    cosines = {Draft(f"Way {rng.random()}?", "red", rng.choice([0.0, 0.9])): c for c in rng.uniform(0.6, 1, 12)}
    near, _ = sorted_out(list(cosines), [np.array([cosine, 0.1]) for cosine in cosines.values()], 0)
    assert min(cosines[draft] for draft in near[:2]) > np.median(list(cosines.values()))


def test_with_no_sheet_each_sentence_gives_a_test_question_too():
    corpus = with_written(own(), Written(WRITTEN), TrainedOn(), ())
    assert [len(corpus.questions_in(split)) for split in ("train", "val", "test")] == [8, 2, 2]


def test_going_on_holds_out_nothing_that_was_trained_on_and_only_reminds_of_what_was_learned():
    first = with_written(own("Why?"), Written(WRITTEN), TrainedOn(), ())
    trained = TrainedOn().adding(first, reader=False, refitted=False, quizzed=False)
    more = [[*some, *(replace(q, id=f"{q.id}+", text=f"And {q.text}") for q in some)] for some in WRITTEN]
    second = with_written(own("Why?"), Written(more), trained, {"Oars are red."})
    assert not set(by_split(second, "val")) & set(by_split(first, "train"))
    assert [position for position, _ in by_split(second, "train")] == [1] * 2 + [2] * 11


def test_a_file_replaces_the_one_of_its_name_and_the_questions_are_located_again(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    importer = Importer(passage_words=10)
    boats = written("boats.md", "# Oars\n\nOars are red and very long.\n\n# Sails\n\nSails are blue and very wide.")
    sheet = written("sheet.csv", "question,answer\nWhich colour?,blue\nWhen?,at noon\n")
    first = importer.run([boats, written("food.md", "Lunch is at noon.")], [(sheet, "test")])
    assert [q.document_id for q in first.questions] == ["boats.md#2", "food.md"]
    second = importer.run(
        [written("boats.md", "We sail. Flags are blue."), written("pay.md", "Pay is low.")], (), first
    )
    assert [document.id for document in second.documents] == ["food.md", "boats.md", "pay.md"]
    assert [(q.document_id, q.position, q.split) for q in second.questions] == [
        ("boats.md", 2, "test"),
        ("food.md", 1, "test"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "Question;Answer\nWho?;Bo\n", True),
        ("a.jsonl", '{"question": "Who?", "answer": "Bo"}', True),
        ("a.jsonl", '{"question": "Who?", "context": "Bo.", "answers": []}', False),
        ("a.json", '{"data": [{"title": "t", "paragraphs": []}]}', False),
    ],
)
def test_a_sheet_is_told_from_a_file_with_paragraphs(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    assert is_question_sheet(tmp_path / name) == expected


def test_one_passage_does_not_make_a_small_lead_over_retrieval_look_certain():
    def run(*answers):
        return [Prediction(f"q{n}", "oars", "?", ["red"], 1, "1", 1, answer) for n, answer in enumerate(answers)]

    found = gain([run("red", "red", "blue", "red")], [run("blue", "blue", "red", "red")])
    assert found.f1_overall_low < 0 < found.f1_overall < found.f1_overall_high


def test_an_invented_sentence_is_not_vouched_for_by_a_true_one_inside_it(tmp_path):
    save_documents([Document("d", "Days", *join_sentences(["Monday", "We shut at five."]), "train")], tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "llama", EXPORTED_FILES: ["documents.json"]}))
    sources = Sources(load_documents(ModelSource(str(tmp_path))))
    assert sources.evidence_for(Reply("Monday", "", "", "We shut on Monday")).source is None
    assert sources.evidence_for(Reply("five", "", "", "We shut at five.")).source == "Days"


def test_a_carried_over_question_is_outdated_once_its_sentence_gives_another_answer():
    def page(*sentences):
        return Document("ferry.md", "ferry", *join_sentences(list(sentences)), "train")

    def asked(answer, position):
        return Question(answer, position and "ferry.md", f"{answer}?", (answer,), position, None, "test")

    old = page("A ticket costs nine crowns.", "A bike costs nine crowns.", "It leaves at noon.", "Ada steers it.")
    new = page("A ticket costs ten crowns.", "A bike costs nine crowns.", "It leaves daily at noon.")
    questions = [asked("nine crowns", 1), asked("9 crowns", 2), asked("noon", 3), asked("Ada", None), asked("no", None)]
    outdated = outdated_questions(Corpus((old,), tuple(questions)), [new])
    assert [question.id for question in outdated] == ["nine crowns", "Ada"]
