"""What a model is asked, and how its replies are read. A change here makes users pay again for cached replies."""

import re

from raybias.corpus.questions.endpoint import Ask
from raybias.corpus.questions.endpoint_replies import Reply
from raybias.corpus.records import Document, Span
from raybias.corpus.text.sentences import spans_between
from raybias.corpus.text.words import subjects
from raybias.documents.lines import words

_WRITE = (
    "Write one quiz question on the sentence, and its answer. The question must name the subject, and make sense to "
    "someone who cannot see the sentence. The answer is a few words copied from the sentence, and is never the "
    "subject's name. Use the sentence's language. Reply with two lines that begin with Q: and A:, and nothing else."
)
_EXAMPLES = (
    ("Marram Bridge", "It was opened to traffic in 1931.", "When was Marram Bridge opened to traffic?", "1931"),
    ("Paper Kites", "The film was directed by Ines Obuya.", "Who directed Paper Kites?", "Ines Obuya"),
    ("Parking", "Permits are issued by the front desk.", "Who issues permits for Parking?", "the front desk"),
)
_SPLIT = "Copy the text exactly, putting each sentence on a line of its own. Change, add and leave out nothing."
_PARAPHRASE = (
    "Rewrite the text in other words, in its own language. Keep every fact, name and number, and add none. "
    "Reply with the new text alone."
)
_PAIR = re.compile(r"\W*(?:Q|Question)\W*:[\s*]*([^\n]+?)\s+[^\w\n]*(?:A|Answer)[ *]*:[\s*]*([^\n]+)\s*", re.IGNORECASE)
_REFUSAL = re.compile(r"(?i)(i['\u2019]m sorry|sorry,|i (cannot|can['\u2019]t|am unable|won['\u2019]t)|as an ai)")


def question_ask(title: str, sentence: str, max_tokens: int) -> Ask:
    """The model sees one sentence, so the answer's position is known."""
    messages = [("system", _WRITE)]
    for subject, example, question, answer in _EXAMPLES:
        messages += [("user", f"Subject: {subject}\nSentence: {example}"), ("assistant", f"Q: {question}\nA: {answer}")]
    return Ask((*messages, ("user", f"Subject: {', '.join(subjects(title))}\nSentence: {sentence}")), max_tokens)


def read_question(reply: Reply) -> tuple[str, str] | str:
    """A question and its answer, or why there is none."""
    if fault := _fault(reply):
        return fault
    pair = _PAIR.fullmatch(reply.answer.removesuffix("```"))
    if not pair or re.search(r"\bQ:", pair[2]):
        return "malformed"
    answer = pair[2].strip(' *"')
    return pair[1].strip(" *"), answer if answer.count(".") > 1 else answer.removesuffix(".")


def split_ask(document: Document, spare_tokens: int) -> Ask:
    return Ask((("system", _SPLIT), ("user", document.text)), _room_for(document) + spare_tokens)


def read_split(reply: Reply, text: str) -> tuple[Span, ...] | str:
    """The sentences as spans of the original, or why not. Nothing but white space may differ."""
    if reply.fault:
        return reply.fault
    lines = ["".join(line.split()) for line in reply.answer.split("\n")]
    if "".join(lines) != "".join(text.split()):
        return _fault(reply) or "drifted from the text"
    offsets = [offset for offset, character in enumerate(text) if not character.isspace()]
    starts, count = set(), 0
    for line in filter(None, lines):
        start = offsets[count]
        if start and text[start - 1 : start + 1].isalnum():
            return "drifted from the text"
        starts.add(start)
        count += len(line)
    return spans_between(text, starts)


def paraphrase_ask(document: Document, turn: int, spare_tokens: int) -> Ask:
    messages = (("system", _PARAPHRASE), ("user", document.text))
    return Ask(messages, _room_for(document) + spare_tokens, temperature=1.0, turn=turn)


def read_paraphrase(reply: Reply, earlier: list[str]) -> tuple[str, str | None]:
    """Its text, and why it is of no use, if so. `earlier` begins with the original."""
    text = reply.answer
    new, old = words(text), words(earlier[0])
    if fault := _fault(reply):
        return text, fault
    if new in map(words, earlier):
        return text, "repeated"
    drifts = {word for word in old if word[0].isdigit()} - set(new) or not len(old) / 2 <= len(new) <= len(old) * 2
    return text, "drifted from the text" if drifts else None


def _fault(reply: Reply) -> str | None:
    return reply.fault or ("refused" if _REFUSAL.match(reply.answer) else None)


def _room_for(document: Document) -> int:
    return len(document.text.encode()) // 2
