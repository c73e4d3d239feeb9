import numpy as np
import pytest

from raybias.corpus.locate.in_document import Query, locate
from raybias.corpus.text import embeddings
from raybias.corpus.text.embeddings import embed, is_e5

E5 = "intfloat/e5-small-v2"


def test_e5_is_known_by_its_name_or_folder():
    family = [E5, "intfloat/multilingual-e5-large-instruct", "models/E5_base/", "intfloat/e5-mistral-7b-instruct"]
    others = ["sentence-transformers/all-MiniLM-L6-v2", "runs/3fe5-base", "e5/minilm"]
    assert list(filter(is_e5, family + others)) == family


@pytest.mark.parametrize(("as_documents", "prompted"), [(False, "query: It sank."), (True, "passage: It sank.")])
def test_e5_reads_each_text_after_its_prompt(as_documents, prompted):
    expected = embeddings._model(E5).encode([prompted], normalize_embeddings=True)
    np.testing.assert_allclose(embed(E5, ["It sank."], as_documents), expected, atol=1e-5)


def test_e5_locates_a_paraphrase_and_leaves_a_question_on_something_else_unlocated():
    sentences = ["The ferry was built in Leith.", "She sank in a storm.", "Her crew were all saved."]
    asked = [("Did the sailors survive?", "everyone was rescued"), ("How do I sort a list in Python?", "call sorted")]
    queries = [Query("Morven", sentences, question, [answer]) for question, answer in asked]
    assert locate(queries, E5) == [(3, "similarity"), (None, None)]
    # A lone sentence has no rival, so only the least similarity can turn it away.
    assert locate([Query("Morven", sentences[:1], asked[1][0], [asked[1][1]])], E5) == [(None, None)]
