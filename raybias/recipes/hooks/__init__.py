"""What every recipe is written with, built in or not. `raybias` exports the same names."""

from raybias.modeling.piece import Piece
from raybias.recipes.hooks.arguments import (
    AnswerFormat,
    DocumentText,
    Labels,
    Phase,
    Phases,
    Rules,
    Sentence,
    TextContext,
    TrainedModel,
    Visit,
)
from raybias.recipes.hooks.part import RecipePart
from raybias.recipes.hooks.ragged import Ragged, Stored, TokenRows
from raybias.recipes.hooks.training_data import TrainingData

__all__ = [
    "AnswerFormat",
    "DocumentText",
    "Labels",
    "Phase",
    "Phases",
    "Piece",
    "Ragged",
    "RecipePart",
    "Rules",
    "Sentence",
    "Stored",
    "TextContext",
    "TokenRows",
    "TrainedModel",
    "TrainingData",
    "Visit",
]
