"""A server's questions to the user (elicitation)."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from workbench.text import Json


@dataclass(frozen=True)
class Question:
    """A form to fill in (`schema`), or a page to visit (`url`). All of it is the server's text."""

    server: str
    message: str
    schema: Json | None
    url: str | None

    def defaults(self) -> Json:
        """The values that the form suggests."""
        fields = (self.schema or {}).get("properties") or {}
        return {
            name: it["default"]
            for name, it in fields.items()
            if isinstance(it, dict) and it.get("default") is not None
        }


# Gives the form's values, `{}` to agree to a visit, or None to decline.
Asker = Callable[[Question], Awaitable[Json | None]]
