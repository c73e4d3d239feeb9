"""Describes a tokenizer in a GGUF file, so that llama.cpp cuts a prompt into the tokens that training saw."""

import json
import re
from typing import Any

_SPACE = "\u2581"
# llama.cpp knows each way of splitting text into words by a name. This text tells them apart.
_PROBE = "I'VE 12345 camelCase"
_SPLITS = {
    "I|'|VE|Ġ12345|ĠcamelCase": "gpt-2",
    "I|'|VE|Ġ|1|2|3|4|5|ĠcamelCase": "smollm",
    "I|'VE|Ġ|123|45|ĠcamelCase": "llama-bpe",
    "I|'VE|Ġ|1|2|3|4|5|ĠcamelCase": "qwen2",
    "I|'VE|Ġ|1|2|3|4|5|Ġcamel|Case": "tekken",
}


def kind_of(tokenizer: Any) -> tuple[str, str] | None:
    """llama.cpp's names for the tokenizer and for its way of splitting words, if it has them."""
    core = getattr(tokenizer, "backend_tokenizer", None)
    if core is None or type(core.model).__name__ != "BPE":
        return None
    if core.model.byte_fallback:
        return "llama", "default"
    pieces = core.pre_tokenizer.pre_tokenize_str(_PROBE) if core.pre_tokenizer else ()
    split = _SPLITS.get("|".join(text for text, _ in pieces))
    return ("gpt2", split) if split else None


def add_vocabulary(writer: Any, tokenizer: Any, rows: int, prompt: str) -> None:
    """The embedding has `rows` rows, and `prompt` is one as the model is given it."""
    from gguf import TokenType

    kind = kind_of(tokenizer)
    assert kind
    by_bytes, added = kind[0] == "gpt2", tokenizer.added_tokens_decoder
    known = {number: text for text, number in tokenizer.get_vocab().items()}
    texts = [known.get(number, f"[PAD{number}]") for number in range(rows)]

    def type_of(number: int) -> int:
        if number not in known:
            return TokenType.UNUSED
        if number in added:
            return TokenType.CONTROL if added[number].special else TokenType.USER_DEFINED
        return TokenType.BYTE if not by_bytes and re.fullmatch("<0x..>", known[number]) else TokenType.NORMAL

    writer.add_tokenizer_model(kind[0])
    writer.add_tokenizer_pre(kind[1])
    writer.add_token_list(texts)
    writer.add_token_types([int(type_of(number)) for number in range(rows)])
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    if by_bytes:
        writer.add_token_merges([" ".join(pair) for pair in merges])
    else:  # SentencePiece joins the pair whose token has the best score, so an earlier merge gets a better one
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in texts])
        spaces = "".join(tokenizer.tokenize(prompt)).count(_SPACE)
        writer.add_add_space_prefix(spaces > prompt.count(" "))
    for name in ("bos", "unk", "pad"):
        if (number := getattr(tokenizer, f"{name}_token_id")) is not None:
            getattr(writer, f"add_{name}_token_id")(number)
