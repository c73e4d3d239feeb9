"""What is decided before a trial starts: the checks, the search, the inputs and the machines."""
