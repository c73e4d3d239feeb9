import pytest

from raybias.corpus.records import Document, join_sentences
from raybias.corpus.rewriting.by_seq2seq import choi_rewrite
from raybias.corpus.rewriting.rewriter import Rewriter, keeps_facts
from raybias.errors import InputError
from tests.commands import write_lines
from tests.corpus.servers import scripted


def document(*sentences, title=""):
    return Document("test-1", title, *join_sentences(sentences), "test")


def texts(rewriter, one):
    return [rewrite.text for rewrite in rewriter.rewrite([one])[0]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Ann Lee was born in Oslo.", "She died in 1990.", "Ann Lee died in 1990."),
        ("Ann Lee was born in Oslo.", "In 1950, her ship sank.", "In 1950, Ann Lee's ship sank."),
        ("Noon is a 2023 film by Ann Lee.", "The film opened in Lima.", "Noon opened in Lima."),
        ("The Normans were a people.", "They came from Norway.", "The Normans came from Norway."),
        ("The Rhine is a river.", "It is thought that eels live there.", None),
        ("The Rhine is a river.", "The film opened in Lima.", None),
        ("If the ships were late, nobody knew.", "They sank.", None),
        ("Noon is a  .", "The film opened.", None),
        ("There was a storm.", "He left.", None),
        ("Puja Kolluru directed the play.", "It is an adaptation.", None),
        ("High Noon is a short film.", "It opened in Lima.", "High Noon opened in Lima."),
    ],
)
def test_rules_name_the_subject_and_leave_alone_what_they_cannot_tell(first, second, expected):
    assert texts(Rewriter("rules"), document(first, second)) == [first, expected or second]
    assert texts(Rewriter("none"), document(first, second)) == [first, second]


def test_the_title_stands_in_for_a_subject_that_the_text_never_names():
    assert texts(Rewriter("rules"), document("It opened in Lima.", title="Noon (film)")) == ["Noon opened in Lima."]


@pytest.mark.parametrize(
    ("rewrite", "kept"),
    [
        ("Ann Lee paid Bo 1,500 crowns.", True),
        ("Ann Lee paid him 1,500 crowns.", False),
        ("Ann Lee paid Bo 1,000 crowns.", False),
        ("", False),
    ],
)
def test_a_rewrite_must_keep_its_sentences_names_and_numbers(rewrite, kept):
    assert keeps_facts("She paid Bo 1,500 crowns.", rewrite) == kept


def test_a_file_keeps_its_own_sentences_and_loses_a_fact_only_when_unchecked(tmp_path):
    own = ["Noon is a film.", "Noon opened in Lima", "Noon closed in Rome.", "Noon won prizes."]
    path = write_lines(tmp_path / "r.jsonl", *({"id": f"1_{n}", "context": text} for n, text in enumerate(own)))
    film = document("Noon is a film.", "It opened in Lima and closed in Rome.", "It won 3 prizes.")
    checked = Rewriter(f"file:{path}")
    assert Rewriter(f"file:{path}", checked=False).rewrite([film]) == [list(zip([1, 2, 2, 3], own, strict=True))]
    assert (texts(checked, film), checked.rejected) == ([*own[:3], "It won 3 prizes."], 1)
    with pytest.raises(InputError, match="rewrites other paragraphs than these"):
        checked.rewrite([document("Ann Lee was born at sea.")])


def test_a_rewrite_that_quotes_the_first_sentence_still_stands_for_its_own(tmp_path):
    first = "Noon is a short film by Ann Lee of Oslo."
    path = write_lines(
        tmp_path / "r.jsonl", {"id": "1_0", "context": first}, {"id": "1_1", "context": f"{first} It won."}
    )
    (rewrites,) = Rewriter(f"file:{path}", checked=False).rewrite([document(first, "It won.")])
    assert [rewrite.position for rewrite in rewrites] == [1, 2]


def test_an_endpoint_is_asked_once_for_each_sentence_and_a_cut_reply_is_not_used(tmp_path, monkeypatch):
    def reply(_, body):
        sentence = body["messages"][-1]["content"].split("Sentence: ")[1]
        message = {"role": "assistant", "content": sentence.replace("It", "Noon")}
        return 200, {}, {"choices": [{"message": message, "finish_reason": "length" if "won" in sentence else "stop"}]}

    film, notes = document("Noon is a film.", "It opened.", "It won."), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with scripted(reply) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        found = [texts(Rewriter("openai:m", note=notes.append), film) for _ in range(2)]
    assert (found, len(server.requests)) == ([["Noon is a film.", "Noon opened.", "It won."]] * 2, 3)
    assert notes[-1] == "1 sentence(s) stay as they were, because the reply was cut off"


def test_chois_categories_are_told_from_malformed_output():
    outputs = ["DONE #### Noon won.", "UNNECESSARY #### It won.", "IMPOSSIBLE", "Noon won."]
    assert list(map(choi_rewrite, outputs)) == ["Noon won.", "", "", None]
