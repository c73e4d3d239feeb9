"""Recipes and scores by position inside transformers' `Trainer`, and the trainers that extend it."""
