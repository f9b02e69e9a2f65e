"""Where the tests find their material."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"  # Kept between test runs: the built runtime, real servers.
DATA = ROOT.parent / "shared" / "data"
MOCK_SERVER = ROOT / "tests" / "support" / "mock_server.py"

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the measuring data in ../shared is absent"
)


def quirks(*flags):
    """The config entry of the untidy mock server."""
    return {"command": sys.executable, "args": [str(MOCK_SERVER), "quirks", *map(str, flags)]}
