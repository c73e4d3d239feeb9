"""Recipes: what a model reads while it learns the documents. To add one, write its file and list it here."""

from raybias.tasks.recall.recipes.balance import Balance
from raybias.tasks.recall.recipes.denoising import Denoising
from raybias.tasks.recall.recipes.dropout import Dropout
from raybias.tasks.recall.recipes.order import Order
from raybias.tasks.recall.recipes.paraphrases import Paraphrases
from raybias.tasks.recall.recipes.part import BuiltIn
from raybias.tasks.recall.recipes.quiz import Quiz
from raybias.tasks.recall.recipes.rewrite import Rewrite
from raybias.tasks.recall.recipes.shuffle import Shuffle
from raybias.tasks.recall.recipes.standalone import Standalone

# In the order in which they are named and act.
BUILT_IN: list[type[BuiltIn]] = [Standalone, Rewrite, Denoising, Shuffle, Dropout, Paraphrases, Balance, Quiz, Order]
