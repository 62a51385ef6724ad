"""`recipe: auto`: the options that the user has left open, from the corpus, the device and the minutes."""

from onmt.training.recipe.recipe import Recipe

__all__ = ["Recipe"]
