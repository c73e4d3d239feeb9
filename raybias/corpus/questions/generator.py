"""Adds questions to a corpus, sentence by sentence, and with an endpoint also paraphrases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from raybias.corpus.copies import copy_key, join_copies
from raybias.corpus.mapper import Mapper
from raybias.corpus.questions import cloze, prompts
from raybias.corpus.questions.endpoint import Ask, Chat
from raybias.corpus.questions.rules import first_flaw
from raybias.corpus.records import Corpus, Document, Question
from raybias.corpus.splits import SplitShares, draw_splits
from raybias.corpus.text.sentences import Splitter
from raybias.corpus.text.titles import naming_its_subject
from raybias.corpus.text.words import spaced
from raybias.errors import InputError
from raybias.io.storage import Location

KEPT = "kept"

Written = tuple[str, str] | str  # a question and its answer, or why there is none
Report = defaultdict[str, Counter[str]]  # for each kind of request, what became of its replies


@dataclass(frozen=True)
class ModelWriter:
    chat: Chat
    split_sentences: bool = False
    paraphrases: int = 0
    max_tokens: int = 100  # for a question; a text gets as many beyond its own length

    def asks(self, corpus: Corpus) -> list[Ask]:
        """Sentences that the model cuts otherwise will change these a little."""
        if self.split_sentences and corpus.questions:
            raise InputError("--split-sentences would move the positions of the questions that this corpus has")
        splits = [prompts.split_ask(d, self.max_tokens) for d in corpus.documents if self.split_sentences]
        return splits + self._other_asks(corpus.documents)

    def write(
        self, corpus: Corpus, shares: SplitShares, on_progress: Callable[[int, int], None]
    ) -> tuple[Corpus, Report]:
        report: Report = defaultdict(Counter)
        documents = list(corpus.documents)
        if self.split_sentences:
            replies = self.chat.replies(self.asks(corpus)[: len(documents)], on_progress)
            for number, document in enumerate(documents):
                spans = prompts.read_split(replies[prompts.split_ask(document, self.max_tokens)], document.text)
                report["sentence splits"][spans if isinstance(spans, str) else KEPT] += 1
                documents[number] = document if isinstance(spans, str) else replace(document, spans=spans)
        replies = self.chat.replies(self._other_asks(documents), on_progress)
        for number, document in enumerate(documents):
            texts = [document.text, *document.paraphrases]
            for turn in range(self.paraphrases):
                text, fault = prompts.read_paraphrase(
                    replies[prompts.paraphrase_ask(document, turn, self.max_tokens)], texts
                )
                report["paraphrases"][fault or KEPT] += 1
                texts += [] if fault else [text]
            documents[number] = replace(document, paraphrases=tuple(texts[1:]))
        written = [[prompts.read_question(replies[ask])] for ask in self._question_asks(documents)]
        return with_questions(replace(corpus, documents=tuple(documents)), written, self.chat.model, shares, report)

    def _question_asks(self, documents: Sequence[Document]) -> list[Ask]:
        return [prompts.question_ask(d.title, sentence, self.max_tokens) for d in documents for sentence in d.sentences]

    def _other_asks(self, documents: Sequence[Document]) -> list[Ask]:
        turns = range(self.paraphrases)
        return self._question_asks(documents) + [
            prompts.paraphrase_ask(d, n, self.max_tokens) for d in documents for n in turns
        ]


def write_clozes(
    corpus: Corpus, shares: SplitShares, splitter: Splitter, mapper: Mapper = map, stored: Location | None = None
) -> tuple[Corpus, Report]:
    written = [[one] for one in cloze.clozes(splitter, corpus.documents, mapper, stored)]
    return with_questions(corpus, written, cloze.GENERATOR, shares)


def with_questions(
    corpus: Corpus,
    written: Sequence[Sequence[Written]],
    generator: str,
    shares: SplitShares,
    report: Report | None = None,
) -> tuple[Corpus, Report]:
    """`written` holds what was written for each sentence, in order."""
    report = defaultdict(Counter) if report is None else report
    corpus, left_out = join_copies(corpus)
    if left_out:
        report["earlier questions about copies of held-out documents"]["left out"] = len(left_out)
    places = [(d, position, sentence) for d in corpus.documents for position, sentence in enumerate(d.sentences, 1)]
    fit = []
    for (document, position, sentence), own in zip(places, written, strict=True):
        for one in own:
            if fault := one if isinstance(one, str) else first_flaw(*one, sentence, document.title):
                report["questions"][fault] += 1
            else:
                fit.append((document, position, naming_its_subject(one[0], document), one[1]))
    # A question written for two sentences has no one position. Keeping the first would lean toward position 1.
    times = Counter([*(spaced(q.text) for q in corpus.questions), *(spaced(text) for _, _, text, _ in fit)])
    kept = [entry for entry in fit if times[spaced(entry[2])] == 1]
    report["questions"].update({KEPT: len(kept), "repeated": len(fit) - len(kept)})

    keys = {document.id: copy_key(document.text) for document in corpus.documents}
    asked_about = {question.document_id for question in corpus.questions}
    decided = {keys[d.id] for d in corpus.documents if d.id in asked_about or d.split != "train"}
    given = {d.split for d in corpus.documents} | {q.split for q in corpus.questions}
    dealt = draw_splits(((d.id, keys[d.id]) for d, *_ in kept if keys[d.id] not in decided), shares, given)
    by_key = {keys[name]: split for name, split in dealt.items()}
    drawn = {name: by_key[key] for name, key in keys.items() if key in by_key}
    taken, questions = {question.id for question in corpus.questions}, []
    for document, position, text, answer in kept:
        own = f"{document.id}@{position}"
        while own in taken:
            own += "+"
        taken.add(own)
        split = drawn.get(document.id, document.split)
        questions.append(Question(own, document.id, text, (answer,), position, "generator", split, generator))
    documents = tuple(replace(d, split=drawn.get(d.id, d.split)) for d in corpus.documents)
    return Corpus(documents, (*corpus.questions, *questions), corpus.synthetic), report
