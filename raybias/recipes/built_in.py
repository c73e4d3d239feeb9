"""`BuiltIn`: how a recipe that comes with raybias gets its settings. It acts through the same hooks as any other."""

from typing import Any, ClassVar

from raybias.recipes.hooks import RecipePart


class BuiltIn(RecipePart):
    """A part whose fields are settings of their own, such as `recipe.noise_ratio`."""

    switch: ClassVar[str] = ""  # the setting that turns it on, if it is not always on
    rate: ClassVar[str] = ""  # the field that stands beside its name; at zero the part does nothing
    rate_in_prose: ClassVar[str] = ""
    default_space: ClassVar[dict[str, Any]] = {}  # what a sweep searches of it unless told otherwise

    @property
    def name(self) -> str:
        """Empty if it does nothing."""
        return self.switch if not self.rate or getattr(self, self.rate) else ""
