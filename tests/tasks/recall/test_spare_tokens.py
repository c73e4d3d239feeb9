"""A tokenizer with a token for which the model has no row."""

import pytest

from raybias.config.presets import NO_PRESET, load_settings
from raybias.errors import InputError
from raybias.sweep.planning.plan import make_plan
from tests import tiny


def prepared(spare, corpus_folder, tmp_path, *settings):
    source, tokenizer = tiny.model("llama", tmp_path), tiny.tokenizer()
    rows = len(tokenizer)
    tokenizer.add_tokens([spare])
    tokenizer.save_pretrained(tmp_path)
    plan = make_plan(load_settings(NO_PRESET, [f"model={source.name}", f"corpus={corpus_folder}", *settings]))
    return rows, plan.task.prepare(plan.settings, plan.corpus, print)


@pytest.mark.parametrize("cut", ["false", "true"])
def test_one_that_the_corpus_never_uses_is_accepted_and_noise_never_draws_it(cut, corpus_folder, tmp_path):
    rows, tokens = prepared("<image_soft_token>", corpus_folder, tmp_path, f"encoding.cut_vocabulary={cut}")
    assert tokens.ordinary.max() == rows - 1


@pytest.mark.parametrize("cut", ["false", "true"])
def test_one_that_the_corpus_needs_is_refused(cut, corpus_folder, tmp_path):
    with pytest.raises(InputError, match="no row for a token that this corpus needs"):
        prepared("the Second", corpus_folder, tmp_path, f"encoding.cut_vocabulary={cut}")
