"""The recipe `chat`: `recipe.py` has the hooks, `questions.py` its questions, `base_replies.py` what it keeps."""
