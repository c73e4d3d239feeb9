"""Recipes: what a model reads while it learns the documents. To add one, write its file and list it here."""

from raybias.recipes.balance import Balance
from raybias.recipes.borrowed import Borrowed
from raybias.recipes.built_in import BuiltIn
from raybias.recipes.chat.recipe import Chat
from raybias.recipes.denoising import Denoising
from raybias.recipes.dropout import Dropout
from raybias.recipes.fragments import Fragments
from raybias.recipes.masked import Masked
from raybias.recipes.order import Order
from raybias.recipes.paraphrases import Paraphrases
from raybias.recipes.pre_instruction import PreInstruction
from raybias.recipes.quiz import Quiz
from raybias.recipes.recite.recipe import Recitation
from raybias.recipes.rewrite import Rewrite
from raybias.recipes.shuffle import Shuffle
from raybias.recipes.spans import Spans
from raybias.recipes.standalone import Standalone
from raybias.recipes.titles import Titles
from raybias.recipes.written import Written

# In the order in which they are named and act.
BUILT_IN: list[type[BuiltIn]] = [
    Standalone,
    Rewrite,
    Titles,
    Denoising,
    Fragments,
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
