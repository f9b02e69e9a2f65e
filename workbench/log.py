"""Sets up the product's own log. It holds ids, types and counts, and never a secret or a value."""

import logging
import os
import traceback
from pathlib import Path
from typing import Any

from workbench.errors import ConfigError

VARIABLE = "MCP_WORKBENCH_LOG"
_LEVELS = ("debug", "info", "warning", "error")

_logger = logging.getLogger("workbench")
_logger.addHandler(logging.NullHandler())


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # Another handler may have cached the text with its message.
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        """Give the frames and the type, but not the message, which may quote data."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")


def configure(file: Path | None = None) -> bool:
    """Log to `file` or stderr if the variable asks for it, and return whether it does.

    Only the first call in a process adds a handler.
    """
    level = os.environ.get(VARIABLE, "").strip().lower()
    if level and level not in _LEVELS:
        raise ConfigError(f'{VARIABLE} must be one of {", ".join(_LEVELS)}, not "{level[:40]}".')
    if level and not any(isinstance(handler.formatter, _Formatter) for handler in _logger.handlers):
        handler = logging.FileHandler(file, encoding="utf-8") if file else logging.StreamHandler()
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        _logger.addHandler(handler)
        _logger.setLevel(level.upper())
        _logger.propagate = False
    return bool(level)


def silence_libraries() -> None:
    """Drop the MCP SDK's log records, which quote addresses and data. For the command line."""
    for name in ("mcp", "client", "httpx2", "httpcore2", "dotenv"):
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False
