"""A SQuAD file about ships, a tiny encoder, and a model whose logits a test chooses."""

import json
import string
from itertools import cycle

import torch

from raybias.corpus.extractive import build_corpus
from raybias.corpus.splits import SplitShares
from raybias.corpus.text.sentences import Splitter
from raybias.io.hub import ModelSource
from raybias.pretrained.reader.model import SpanModel
from raybias.pretrained.reader.windows import Framer
from tests.tiny import PLACES

VERBS = ["left", "passed", "reached"]


def squad(path, ships=40, first=0):
    """Each ship has three sentences of one shape, in changing order, and a question on each."""
    articles = []
    for number in range(first, first + ships):
        verbs, places = cycle(VERBS[number % 3 :] + VERBS[: number % 3]), cycle(PLACES)
        context, asked = "", []
        for k in range(3):
            verb, place = next(verbs), [next(places) for _ in range(1 + (number * 7 + k) % 11)][-1]
            context += f"{' It' if k else f'Ship {number}'} {verb} "
            answer = {"text": place, "answer_start": len(context)}
            asked.append({"id": f"{number}-{k}", "question": f"Which port has it {verb}?", "answers": [answer]})
            context += f"{place}."
        articles.append({"title": f"Fleet_{number // 2}", "paragraphs": [{"context": context, "qas": asked}]})
    path.write_text(json.dumps({"data": articles}))
    return path


def corpus(folder):
    return build_corpus({"train": squad(folder / "ships.json")}, SplitShares(), Splitter(), lambda _: None)


def encoder(folder):
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = string.ascii_lowercase + string.digits + string.punctuation
    known = [*["ship", "it", "which", "port", "has", "fleet", "word"], *VERBS, *map(str.lower, PLACES)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters), *known]
    BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(tokens), **shape)).save_pretrained(folder)
    return ModelSource(str(folder))


class Scripted(SpanModel):
    """Gives each word the start and end logits that `script` lists for it, and 0 to any other."""

    def __init__(self, tokenizer, style, script):
        super().__init__(torch.nn.Identity(), Framer(tokenizer, style))
        self.encoder.device = torch.device("cpu")
        self.table = torch.zeros(len(tokenizer), 2)
        for word, logits in script.items():
            self.table[tokenizer.convert_tokens_to_ids(word)] = torch.tensor(logits)

    def forward(self, windows, multiple=1):
        rows = [self.table[window.ids] for window in windows]
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=99), None
