import pytest
from textual.scrollbar import ScrollBarRender


@pytest.fixture(autouse=True)
def blank_scrollbars(monkeypatch):
    """Draw scrollbars in colour alone. They come a frame late, so snapshots would vary."""
    for glyphs in ("VERTICAL_BARS", "HORIZONTAL_BARS"):
        monkeypatch.setattr(ScrollBarRender, glyphs, [" "] * 8)
