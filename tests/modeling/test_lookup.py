import numpy as np
import pytest

from raybias.modeling.generation.lookup import greedy_alone, guess
from tests import tiny
from tests.modeling.test_prefix_sharing import SHARING, probed
from tests.tasks.recall.test_inference import greedy


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ([1, 2, 3, 9, 2, 3, 7, 1, 2, 3], [9, 2, 3, 7, 1, 2, 3]),
        ([2, 3, 9, 2, 3, 7, 2, 3], [9, 2, 3, 7, 2, 3]),
        ([1, 2, 3, 2], []),
        ([4, 4, 4], [4]),
        ([4], []),
    ],
)
def test_a_guess_follows_the_longest_ending_that_stood_before(text, expected):
    assert guess(np.array(text)).tolist() == expected


@pytest.mark.parametrize("architecture", SHARING)
def test_no_text_changes_the_answer_and_the_right_one_saves_passes(architecture, tmp_path):
    lm = probed(tiny.model(architecture, tmp_path, initializer_range=0.3)).lm.eval()
    passes, rng = [], np.random.default_rng(0)
    lm.register_forward_hook(lambda *_: passes.append(1))
    for prompt in rng.integers(5, 50, (3, 4)):
        expected = greedy(lm, prompt, None, 24)
        misquoted = np.where(rng.random(24) < 0.2, 7, expected).tolist()
        for text in ([], misquoted, expected):
            passes.clear()
            assert greedy_alone(lm, prompt, [], 24, text) == expected
        assert len(passes) < len(expected) / 2
        assert greedy_alone(lm, prompt, [], 9, expected) == expected[:9]
        assert greedy_alone(lm, prompt, expected[10:11], 24, expected) == expected[: expected.index(expected[10])]
