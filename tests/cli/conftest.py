import json

import pytest

from tests.cli.driving import Conversation
from tests.support.bench import flags, mock_options


@pytest.fixture
def on_mock(project):
    """The options that put a command on the mock server."""
    return flags(mock_options(project))


@pytest.fixture
def mock(cli, on_mock):
    return lambda *words, **more: cli(*words, *on_mock, **more)


@pytest.fixture
def mock_json(mock):
    return lambda *words, **more: json.loads(mock(*words, "--json", **more).stdout)


@pytest.fixture
def talk(on_mock):
    """Starts a command on the mock server, and gives the conversation with it."""
    started = []

    def start(*words, **more):
        started.append(Conversation([*words, *on_mock], **more))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def script(project):
    def save(code, name="script.py"):
        (project.root / name).write_text(code)
        return name

    return save
