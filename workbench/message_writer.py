"""The stream on which the SDK sends its messages to a stdio client or server."""

from collections.abc import Awaitable, Callable
from typing import Self

from mcp.shared.message import SessionMessage


class MessageWriter:
    """Writes each message as a line, in the sender's own task.

    The SDK's stream takes three turns of the loop for that, and can hold up a cancellation.
    """

    def __init__(self, write: Callable[[str], Awaitable[None]]) -> None:
        self._write = write

    async def send(self, item: SessionMessage, /) -> None:
        await self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")

    async def aclose(self) -> None:
        """Do nothing: the pipe stays open until its owner closes it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
