import pytest
import torch

from raybias.corpus.records import Document, join_sentences
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError
from raybias.tasks.decontextualizer import read_choi
from tests import tiny
from tests.commands import write_lines

SENTENCES = ["Suva left.", "It was far."]


def example(sentence, *annotations):
    notes = [{"category": category, "decontextualized_sentence": text} for category, text in annotations]
    place = {"page_title": "Ship", "section_title": [], "paragraph_text": " ".join(SENTENCES)}
    return place | {"original_sentence": sentence, "annotations": notes}


def test_a_model_trained_on_chois_layout_rewrites_as_it_was_taught(tmp_path, cli, monkeypatch):
    from tokenizers.processors import TemplateProcessing
    from transformers import T5Config, T5ForConditionalGeneration

    words = tiny.tokenizer()
    words.backend_tokenizer.post_processor = TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    words.save_pretrained(tmp_path / "t5")
    shape = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(words), decoder_start_token_id=0, **shape)
    T5ForConditionalGeneration(config).save_pretrained(tmp_path / "t5")
    outvoted = example(SENTENCES[1], ("IMPOSSIBLE", ""), ("DONE", "Suva was far."), ("DONE", "The ship was far."))
    write_lines(tmp_path / "choi.jsonl", outvoted)

    flags = ["--model", "t5", "--out", "own", "--epochs", 150, "--batch-size", 1, "--learning-rate", 0.01]
    monkeypatch.chdir(tmp_path)
    cli("train-decontextualizer", "choi.jsonl", *flags)
    rewriter = Rewriter(f"seq2seq:{tmp_path / 'own'}")
    (rewrites,) = rewriter.rewrite([Document("d", "Ship", *join_sentences(SENTENCES), "test")])
    assert rewrites[1] == (2, "Suva was far.")


def test_an_example_is_framed_as_chois_model_reads_it_and_a_stray_sentence_is_refused(tmp_path):
    good = example(SENTENCES[0], ("UNNECESSARY", ""))
    assert read_choi(write_lines(tmp_path / "c.jsonl", good)) == [
        ("Ship [SEP]  [SEP]  [SEP] Suva left. [SEP] It was far.", "UNNECESSARY #### Suva left.")
    ]
    with pytest.raises(InputError, match=r'c.jsonl:2: its "original_sentence" is not in'):
        read_choi(write_lines(tmp_path / "c.jsonl", good, good | {"original_sentence": "Other."}))
