"""A quick `dataclasses.replace`, for the records that every call copies several times."""

from typing import TYPE_CHECKING

__all__ = ["replace"]

if TYPE_CHECKING:  # So that mypy checks the fields' names and types.
    from dataclasses import replace
else:

    def replace(instance, /, **changes):
        """Copy a dataclass that has no `__post_init__` and no cached property, with changes."""
        copy = object.__new__(type(instance))
        vars(copy).update(vars(instance), **changes)
        return copy
