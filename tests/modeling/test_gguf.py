"""llama.cpp reads our GGUF files as transformers reads the folders that they come from."""

import json

import numpy as np
import pytest
import torch

from raybias.io.hub import ModelSource
from raybias.modeling.generation.batches import generation_config
from raybias.modeling.generation.settings import Evaluation
from raybias.modeling.gguf.vocabulary import kind_of
from raybias.modeling.gguf.writer import ARCHITECTURES, why_not_gguf, write_gguf
from raybias.modeling.other_programs import complete_for_other_programs
from raybias.modeling.prompts import Prompts
from tests import tiny
from tests.commands import require
from tests.model_servers import llama_cpp

QUESTION = "I'VE asked: was stop 12345 of Ship A the Second far from Oslo, or in Zürich?"
SHAPE = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 16}
SHORT_ROPE = tiny.PUBLISHED["llama3.1-8b"][2]["rope_parameters"] | {"original_max_position_embeddings": 32}
CHANGES = {
    "llama": {"rope_parameters": SHORT_ROPE, "tie_word_embeddings": True},
    "qwen3": {"head_dim": 64},
    "gemma": {"head_dim": 32},
    "gemma2": GEMMA | {"final_logit_softcapping": 3.0},
    "gemma3_text": GEMMA | {"num_hidden_layers": 6},
}


def sentencepiece(folder):
    import sentencepiece
    from transformers import LlamaTokenizer

    folder.mkdir()
    texts = iter([f"{d.title} {d.text}" for d in tiny.corpus().documents])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=texts,
        model_prefix=str(folder / "tokenizer"),
        model_type="bpe",
        vocab_size=380,
        byte_fallback=True,
    )
    tokenizer = LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
    tokenizer.chat_template = (
        "{% for m in messages %}{{ '[INST] ' + m.content + ' [/INST]' if m.role == 'user' else m.content + '</s>' }}"
        "{% endfor %}"
    )
    return tokenizer


def converted(folder, architecture, tokenizer, quantization=None):
    from transformers import AutoConfig, AutoModelForCausalLM

    ids = {"vocab_size": len(tokenizer) + 3, "pad_token_id": None, "bos_token_id": None, "eos_token_id": None}
    changes = SHAPE | ids | {"num_key_value_heads": 1, "initializer_range": 0.1} | CHANGES.get(architecture, {})
    torch.manual_seed(0)
    lm = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **changes), attn_implementation="eager")
    for weight in lm.parameters():
        if weight.ndim == 1:  # norms and biases start alike, which would hide a swap
            weight.data += 0.2 * torch.randn_like(weight)
    prompts = Prompts(tokenizer)
    lm.generation_config = generation_config([prompts.answer_end, prompts.document_end], 8, Evaluation())
    lm.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    source = ModelSource(str(folder))
    assert why_not_gguf(source) is None
    write_gguf(source, prompts.format, folder / "model.gguf", quantization)
    return lm.eval(), Prompts(source.tokenizer())  # for some architectures, transformers loads a tokenizer of its own


def check(folder, lm, prompts, tolerance):
    ids = prompts.question(QUESTION)
    with llama_cpp(folder / "model.gguf") as post:
        text = prompts.format["prompt"].replace("{question}", QUESTION)
        assert post("/tokenize", content=text, add_special=True)["tokens"] == ids
        reply = post("/completion", prompt=ids, n_predict=1, n_probs=20, grammar='root ::= "a"')
    assert reply["generation_settings"]["temperature"] == 0
    found = reply["completion_probabilities"][0]["top_logprobs"]
    wanted = lm(torch.tensor([ids])).logits[0, -1].log_softmax(-1)[[one["id"] for one in found]]
    np.testing.assert_allclose([one["logprob"] for one in found], wanted.detach(), atol=tolerance)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_llama_cpp_gives_the_tokens_and_the_probabilities_of_transformers(architecture, tmp_path):
    require("llama-server")
    tokenizer = sentencepiece(tmp_path / "words") if architecture == "mistral" else tiny.tokenizer(tiny.CHAT)
    check(tmp_path, *converted(tmp_path, architecture, tokenizer), 0.02)


@pytest.mark.parametrize(("quantization", "bits", "tolerance"), [("q8_0", 8.5, 0.1), ("q4_0", 4.5, 0.8)])
def test_a_quantized_file_has_fewer_bits_and_stays_close(quantization, bits, tolerance, tmp_path):
    from gguf import GGUFReader

    require("llama-server")
    check(tmp_path, *converted(tmp_path, "llama", tiny.tokenizer(tiny.CHAT), quantization), tolerance)
    layers = [t for t in GGUFReader(tmp_path / "model.gguf").tensors if "blk" in t.name and len(t.shape) == 2]
    assert {8 * tensor.n_bytes / tensor.n_elements for tensor in layers} == {bits}


LLAMA_3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+"


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [(LLAMA_3, ("gpt2", "llama-bpe")), (LLAMA_3.replace("{1,3}", ""), ("gpt2", "qwen2")), (".", None)],
)
def test_a_tokenizer_is_known_by_how_it_splits_words(pattern, kind):
    from tokenizers import Regex
    from tokenizers.pre_tokenizers import ByteLevel, Sequence, Split

    tokenizer, as_bytes = tiny.tokenizer(), ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.backend_tokenizer.pre_tokenizer = Sequence([Split(Regex(pattern), "isolated"), as_bytes])
    assert kind_of(tokenizer) == kind


def test_another_architecture_is_named(tmp_path):
    assert "its architecture is gpt_neox" in why_not_gguf(tiny.model("gpt_neox", tmp_path))


def test_a_folder_keeps_its_sentencepiece_file_and_tells_vllm_not_to_sample(tmp_path):
    converted(tmp_path / "model", "mistral", sentencepiece(tmp_path / "base"))
    complete_for_other_programs(tmp_path / "model", ModelSource(str(tmp_path / "base")))
    assert (tmp_path / "model/tokenizer.model").read_bytes() == (tmp_path / "base/tokenizer.model").read_bytes()
    assert json.loads((tmp_path / "model/generation_config.json").read_text())["temperature"] == 0
