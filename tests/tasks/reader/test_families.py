"""Encoders whose tokenizers come from SentencePiece."""

import io

import pytest
import sentencepiece
import transformers

from raybias import Reader
from raybias.errors import InputError
from raybias.io.hub import find_model
from raybias.pretrained.reader.style import Style
from raybias.pretrained.reader.windows import Framer

TEXT = "It left Oslo and reached Lima."
_SHAPE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
# The name of the only tokenizer file, and the model's shape.
FAMILIES = {
    "deberta-v2": ("spm.model", _SHAPE),
    "xlm-roberta": ("sentencepiece.bpe.model", _SHAPE),
    "xlnet": ("spiece.model", {"d_model": 16, "d_inner": 16, "n_layer": 1, "n_head": 2, "d_head": 8}),
}


@pytest.fixture(scope="module", params=FAMILIES)
def folder(request, tmp_path_factory):
    """With a token for each letter, so that a lone space stands before every word."""
    folder, (name, shape), written = tmp_path_factory.mktemp("encoder"), FAMILIES[request.param], io.BytesIO()
    options = {"vocab_size": 40, "hard_vocab_limit": False, "max_sentencepiece_length": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([TEXT, "b Where?"]), model_writer=written, **options
    )
    (folder / name).write_bytes(written.getvalue())
    config = transformers.AutoConfig.for_model(request.param, vocab_size=64, **shape)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(folder)
    return str(folder)


def test_it_reads_and_is_no_causal_model(folder):
    answer = Reader(folder, force=True).ask("Where?", TEXT)
    assert TEXT[answer.start : answer.end] == answer.text != ""
    with pytest.raises(InputError, match="not a causal language model"):
        find_model(folder)


def test_each_letter_belongs_to_one_token_and_a_label_starts_at_no_space(folder):
    framer = Framer(tokenizer := find_model(folder, kind="extractive").tokenizer(), Style())
    (window,) = framer.windows("Where?", TEXT, answer=(8, 12))
    assert "".join(TEXT[start:end] for start, end in window.offsets) == TEXT.replace(" ", "")
    assert tokenizer.convert_ids_to_tokens(window.ids[window.label[0] : window.label[1] + 1]) == list("Oslo")
