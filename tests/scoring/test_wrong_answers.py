import pytest

from raybias.corpus.records import Corpus, Document, join_sentences
from raybias.scoring.by_position import score
from raybias.scoring.predictions import Prediction
from raybias.scoring.wrong_answers import with_errors

TEXTS = {"a": ["Ada was born in New York.", "Ada speaks Tamil."], "b": ["Bo speaks Tamil and Welsh.", "他住在东京。"]}
CORPUS = Corpus(tuple(Document(name, name, *join_sentences(own), "test", "") for name, own in TEXTS.items()), ())
KINDS = {
    "new york.": None,
    "Tamil": "same_document",
    "Welsh": "other_document",
    "东京": "other_document",
    "Tam": "neither",
    "York": "neither",
    "Ada": "neither",
    "": "neither",
    None: "neither",
}


def explained(*said):
    asked = [Prediction(str(n), "a", "Where was Ada born?", ["New York"], 1, "1", 1, one) for n, one in enumerate(said)]
    return with_errors(asked, CORPUS)


@pytest.mark.parametrize(("said", "kind"), KINDS.items())
def test_a_wrong_answer_is_traced_to_the_document_that_holds_it(said, kind):
    (found,) = explained(said)
    assert (found.error, found.sentence) == (kind, "Ada was born in New York.")


def test_the_scores_count_each_kind():
    assert score(explained(*KINDS)).errors == {"same_document": 1, "other_document": 2, "neither": 5}
