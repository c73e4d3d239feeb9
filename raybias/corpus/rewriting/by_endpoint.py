"""Has a model behind an OpenAI-compatible endpoint rewrite each sentence."""

from collections import Counter
from collections.abc import Callable, Sequence

from raybias.corpus.questions.endpoint import Ask, Chat
from raybias.corpus.records import Document
from raybias.corpus.rewriting.protocol import Rewrite, numbered
from raybias.io.cache import default_cache

_TASK = (
    "Rewrite the sentence so that someone who has not read the paragraph understands it. Replace pronouns and vague "
    "phrases with what they stand for. Keep every name and number, and change nothing else. "
    "Reply with the sentence alone."
)


class ChatRewriter:
    def __init__(self, model: str, note: Callable[[str], None]) -> None:
        self._chat, self._note = Chat(model, None, default_cache()), note

    def rewrite(self, documents: Sequence[Document]) -> list[list[Rewrite]]:
        asks = [[(_ask(document, sentence), sentence) for sentence in document.sentences] for document in documents]
        flat = [ask for own in asks for ask, _ in own]
        if calls := self._chat.estimate(flat).calls:
            self._note(f"{calls:,} call(s) to {self._chat.model} at {self._chat.endpoint} rewrite the sentences")
        replies = self._chat.replies(flat, lambda done, total: None)
        for fault, count in Counter(replies[ask].fault for ask in flat if replies[ask].fault).items():
            self._note(f"{count:,} sentence(s) stay as they were, because the reply was {fault}")
        return [numbered([old if replies[ask].fault else replies[ask].answer for ask, old in own]) for own in asks]


def _ask(document: Document, sentence: str) -> Ask:
    shown = f"Title: {document.title}\n\nParagraph: {document.text}\n\nSentence: {sentence}"
    return Ask((("system", _TASK), ("user", shown)), max_tokens=64 + len(sentence) // 2)
