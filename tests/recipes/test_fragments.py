import numpy as np
import pytest

from raybias.recipes.settings import Recipe
from raybias.tasks.recall.data.tokenization import encode
from raybias.tasks.settings import Encoding
from raybias.training.settings import Training
from tests import tiny


def visits(tokens, **recipe):
    samples = tiny.samples(tokens, Recipe(**recipe), Training(steps=6))
    return [samples.of("document", number, step, number) for step in range(6) for number in range(len(tokens.titles))]


def weights(pieces):
    return np.concatenate([np.broadcast_to(piece.weight, piece.labels.shape) for piece in pieces])


@pytest.mark.parametrize("encoding", [{}, {"start_token": True, "cut_vocabulary": True}, {"max_tokens": 24}])
@pytest.mark.parametrize("noise", [{}, {"dar": True, "noise_loss": False}])
def test_every_label_keeps_its_weight_and_no_fragment_leaves_its_sentence(corpus, tokenizer, encoding, noise):
    tokens, _ = encode(corpus, tokenizer, Encoding(**encoding))
    for cut, whole in zip(visits(tokens, fragments=True, **noise), visits(tokens, **noise), strict=True):
        assert [label for p in cut for label in p.labels] == [label for p in whole for label in p.labels]
        assert weights(cut) == pytest.approx(weights(whole))
        assert all(len(set(piece.label_positions)) == 1 for piece in cut)
        assert max(len(piece.inputs) for piece in cut) <= max(len(piece.inputs) for piece in whole)


def test_a_prompt_is_the_words_before_its_fragment_and_then_the_title(corpus, tokenizer):
    tokens, _ = encode(corpus, tokenizer, Encoding(start_token=True))
    leads = set()
    for cut, (whole,) in zip(visits(tokens, fragments=True), visits(tokens), strict=True):
        start, *title = whole.prompt
        before = {position: [] for position in whole.label_positions}
        for piece in cut:
            lead, earlier = list(piece.prompt[1 : -len(title)]), before[piece.label_positions[0]]
            assert list(piece.inputs) == [start, *lead, *title, *piece.labels[:-1]]
            assert (lead, bool(lead)) == (earlier[len(earlier) - len(lead) :], bool(earlier))
            earlier += list(piece.labels)
            leads.add(len(lead))
    assert len(leads) > 2


def test_the_noise_of_dar_reaches_the_fragments_and_spares_the_title(corpus, tokenizer):
    tokens, _ = encode(corpus, tokenizer, Encoding())
    pairs = list(zip(visits(tokens, fragments=True, dar=True, noise_ratio=0.3), visits(tokens), strict=True))
    for cut, (whole,) in pairs:
        title = list(whole.prompt[tokens.title_start :])
        assert all(list(piece.prompt[-len(title) :]) == title for piece in cut)
    changed = np.concatenate([p.inputs[len(p.prompt) :] != p.labels[:-1] for cut, _ in pairs for p in cut])
    assert changed.mean() == pytest.approx(0.3, abs=0.06)
