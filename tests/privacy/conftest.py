import pytest

from workbench.privacy.privacy import Privacy
from workbench.project.settings import PrivacySettings


@pytest.fixture
def privacy_with(project):
    """Opens a Privacy on the project, as another process or a later run would."""
    opened = []

    def open_one(**settings):
        opened.append(Privacy(project, PrivacySettings(**settings)))
        return opened[-1]

    yield open_one
    for privacy in opened:
        privacy.close()


@pytest.fixture
def privacy(privacy_with):
    return privacy_with()
