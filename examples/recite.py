"""A recipe with its own prompt and its own loss. To search one of its fields:

raybias sweep recipe.custom=examples/recite.py:Recite 'search.space.recipe.Recite.focus={low: 0, high: 3}'
"""

from pydantic import Field

from raybias import RecipePart


class Recite(RecipePart):
    """Teaches each document as the reply to a request, and dwells on the tokens that the model still gets wrong."""

    share: float = Field(0.5, ge=0, le=1)  # of the visits to a document that use the request
    focus: float = Field(1.0, ge=0)  # the exponent of a focal loss; 0 is the plain cross-entropy

    def sample(self, usual, visit):
        pieces = usual(visit)
        if visit.kind == "question" or visit.rng.random() >= self.share:
            return pieces
        request = visit.ask(f"What do you know about {visit.title}?")
        return [piece.with_prompt(request) for piece in pieces]

    def loss(self, losses, labels):
        doubt = 1 - losses.detach().neg().exp()
        return losses * doubt.clamp(min=0) ** self.focus
