"""Holds the next key back until a worker's dialog is there to take it."""

import asyncio
import contextlib
from typing import Any

from textual.worker import Worker

_PATIENCE = 2  # Seconds.


async def opened(worker: Worker[Any]) -> None:
    """Await it in an action. It returns once a dialog has the focus, or the work ends with none."""
    app = worker.node.app
    below = app.screen
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while not (worker.is_finished if app.screen is below else app.screen.focused):
                await asyncio.sleep(0.005)
