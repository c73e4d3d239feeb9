"""Recipes: what a model reads while it learns the documents. To add one, write its file and list it here."""

from raybias.tasks.recall.recipes.balance import Balance
from raybias.tasks.recall.recipes.borrowed import Borrowed
from raybias.tasks.recall.recipes.chat import Chat
from raybias.tasks.recall.recipes.denoising import Denoising
from raybias.tasks.recall.recipes.dropout import Dropout
from raybias.tasks.recall.recipes.masked import Masked
from raybias.tasks.recall.recipes.order import Order
from raybias.tasks.recall.recipes.paraphrases import Paraphrases
from raybias.tasks.recall.recipes.part import BuiltIn
from raybias.tasks.recall.recipes.pre_instruction import PreInstruction
from raybias.tasks.recall.recipes.quiz import Quiz
from raybias.tasks.recall.recipes.recitation import Recitation
from raybias.tasks.recall.recipes.rewrite import Rewrite
from raybias.tasks.recall.recipes.shuffle import Shuffle
from raybias.tasks.recall.recipes.spans import Spans
from raybias.tasks.recall.recipes.standalone import Standalone
from raybias.tasks.recall.recipes.titles import Titles
from raybias.tasks.recall.recipes.written import Written

# In the order in which they are named and act.
BUILT_IN: list[type[BuiltIn]] = [
    Standalone,
    Rewrite,
    Titles,
    Denoising,
    Shuffle,
    Dropout,
    Paraphrases,
    Masked,
    Spans,
    Recitation,
    Chat,
    Balance,
    Quiz,
    Written,
    Borrowed,
    Order,
    PreInstruction,
]
