"""The corpora that studies need, and that a sweep cannot generate."""

import random
from dataclasses import replace

from raybias.corpus.records import Corpus, Document
from raybias.corpus.synthetic.people import generate
from raybias.corpus.synthetic.synthid import SynthId
from raybias.corpus.synthetic.synthlang import SynthLang

_WORDINGS = (
    "{language} is {owner} {ordinal} language.",
    "{owner} {ordinal} tongue is {language}.",
    "as {owner} {ordinal} language comes {language}.",
    "{owner} list has {language} in {ordinal} place.",
)


def synthid(people: SynthLang, ids: int) -> Corpus:
    return generate(SynthId(**people.model_dump(include={"people", "val_people", "test_people", "seed"}), facts=ids))


def uneven(people: SynthLang) -> Corpus:
    """SynthLang with four paraphrases from templates, and a training question on sentence p with chance 1/sqrt(p)."""
    corpus, draw = generate(people), random.Random(f"uneven {people.seed}")
    questions = [q for q in corpus.questions if q.split != "train" or draw.random() < (q.position or 1) ** -0.5]
    return replace(corpus, documents=tuple(map(_paraphrased, corpus.documents)), questions=tuple(questions))


def _paraphrased(document: Document) -> Document:
    def reworded(sentence: str, wording: str) -> str:
        owner, ordinal, _, _, language = sentence.removesuffix(".").rsplit(" ", 4)
        owner = owner if owner.endswith("'s") else owner.lower()
        text = wording.format(owner=owner, ordinal=ordinal, language=language)
        return text[0].upper() + text[1:]

    paraphrases = (" ".join(reworded(sentence, wording) for sentence in document.sentences) for wording in _WORDINGS)
    return replace(document, paraphrases=tuple(paraphrases))
