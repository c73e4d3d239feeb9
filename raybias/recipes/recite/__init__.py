"""The recipe `recite`: `recipe.py` has the hooks, `requests.py` the made-up questions, `replies.py` what is recited."""
