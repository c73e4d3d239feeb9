"""Tokenizes the corpus once for each way in which some trial reads it, and checks that the model can take it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

from raybias.corpus.records import Corpus
from raybias.corpus.rewriting.rewriter import Rewriter
from raybias.errors import InputError
from raybias.io.hub import ModelSource
from raybias.sweep.settings import SweepSettings
from raybias.tasks.recall.encoding import encode
from raybias.tasks.recall.tokens import Tokens
from raybias.tasks.recall.variants import rewritten, swapped

# Those that change the tokens.
RECIPE_KEYS = ["recipe.rewrite", "recipe.decontextualizer", "recipe.paraphrases", "recipe.quiz"]


def tokens_name(settings: SweepSettings, source: ModelSource) -> str:
    """Of a folder in stored sweeps, so a setting joins the name only when it is not at its default."""
    reader, recipe = settings.reader, settings.recipe
    if settings.task == "reader":
        described = json.dumps(reader.by_sentence and [reader.decontextualizer, reader.check_rewrites])
    else:
        encoding = settings.encoding.model_dump(exclude={"swap"} if settings.encoding.swap == 1 else set())
        extras = [recipe.decontextualizer] * recipe.rewrite + ["paraphrases"] * recipe.paraphrases
        extras += ["quiz"] * recipe.quiz
        described = json.dumps([source.name, source.revision, encoding, *extras])
    return hashlib.sha256(described.encode()).hexdigest()[:16]


class Tokenizing:
    def __init__(self, corpus: Corpus) -> None:
        self.notes: list[str] = []
        self._corpus = corpus
        self._rewritten: dict[str, Corpus] = {}

    def tokens(self, settings: SweepSettings, source: ModelSource, all_questions: bool = False) -> Tokens:
        recipe, corpus = settings.recipe, self._corpus
        if recipe.paraphrases and not corpus.summary()["paraphrases"]:
            raise InputError("recipe.paraphrases: the corpus has none; see `raybias corpus generate --paraphrases`")
        corpus = swapped(self._by(recipe.decontextualizer) if recipe.rewrite else corpus, settings.encoding.swap)
        if all_questions:
            corpus = replace(corpus, questions=tuple(replace(q, split="train") for q in corpus.questions))
        tokens, notes = encode(corpus, source.tokenizer(), settings.encoding, recipe.paraphrases, recipe.quiz)
        self.notes += notes
        return tokens

    def check_fit(self, tokens: Tokens, source: ModelSource, answer_limits: Sequence[int | None]) -> None:
        limits = [limit or tokens.longest_answer for limit in answer_limits]
        if min(limits) < tokens.longest_answer - 1:
            self.notes.append(
                f"evaluation.max_new_tokens={min(limits)} is less than the longest answer's "
                f"{tokens.longest_answer - 1} tokens; longer answers cannot be matched exactly"
            )
        config = source.config().get_text_config()
        if tokens.vocabulary.max() >= config.vocab_size:
            raise InputError(f"model {source.name}: its tokenizer has more tokens than its embedding has rows")
        prompt = max(len(rows[n]) for rows in (tokens.val_prompts, tokens.test_prompts) for n in range(len(rows)))
        context = getattr(config, "max_position_embeddings", None)
        if context and max(tokens.max_tokens, prompt + max(limits)) > context:
            raise InputError(
                f"model {source.name}: reads at most {context} tokens; lower encoding.max_tokens "
                f"({tokens.max_tokens}) or evaluation.max_new_tokens ({max(limits)}, after a prompt of {prompt})"
            )

    def _by(self, name: str) -> Corpus:
        if name not in self._rewritten:
            rewriter = Rewriter(name, note=self.notes.append)
            self._rewritten[name] = after = rewritten(self._corpus, rewriter)
            before, now = ([s for d in corpus.documents for s in d.sentences] for corpus in (self._corpus, after))
            changed = sum(old != new for old, new in zip(before, now, strict=True))
            lost = f"; {rewriter.rejected:,} more lost a name or a number, and stay as they were"
            note = f"recipe.rewrite by {name} changes {changed:,} of {len(now):,} sentences"
            self.notes.append(note + lost * bool(rewriter.rejected))
        return self._rewritten[name]
