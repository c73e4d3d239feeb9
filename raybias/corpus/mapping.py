"""How the heavy stages of building a corpus are spread over workers, without knowing of Ray."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Applies a picklable function to each chunk, and yields the results in order. The built-in `map` is one.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]
