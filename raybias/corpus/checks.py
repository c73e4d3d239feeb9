"""Signs that a corpus, though valid, would give misleading scores."""

from collections import Counter

from raybias.corpus.locate import locate_answer
from raybias.corpus.records import Corpus


def warnings_about(corpus: Corpus) -> list[str]:
    documents = {document.id: document for document in corpus.documents}
    elsewhere = []
    for question in corpus.questions:
        if question.located_by == "given" and question.document_id:
            found = locate_answer(documents[question.document_id].sentences, question.answers)
            if found not in (None, question.position):
                elsewhere.append(question.text)
    asked = Counter((question.document_id, question.text, question.split) for question in corpus.questions)
    repeats = [text for (_, text, _), count in asked.items() for _ in range(count - 1)]
    causes = {
        'have their answer in another sentence than their "index" says, which counts from 0': elsewhere,
        "repeat an earlier one, and count again": repeats,
    }
    return [
        f'{len(texts):,} question(s) {cause}; the first is "{texts[0]}"' for cause, texts in causes.items() if texts
    ]
