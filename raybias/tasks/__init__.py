"""What a sweep can train and score. Nothing outside this package asks which task it has."""
