"""The pool on the reference servers from npm and PyPI."""

import pytest

from tests.support.connecting import local, pool_of, value
from tests.support.real_servers import real_servers
from workbench.servers.model import ListKind

pytestmark = pytest.mark.slow


def real(name, folder):
    return local(**real_servers([name], folder)[name])


@pytest.mark.parametrize(
    ("name", "tool", "arguments", "expected"),
    [
        ("everything", "echo", {"message": "héllo"}, "héllo"),
        ("filesystem", "list_directory", {"path": "."}, "note.txt"),
        ("memory", "read_graph", {}, "entities"),
        ("git", "git_status", {"repo_path": "."}, "note.txt"),
        ("time", "get_current_time", {"timezone": "Asia/Tokyo"}, "+09:00"),
    ],
)
async def test_a_real_server_answers(project, name, tool, arguments, expected):
    (project.root / "note.txt").touch()
    async with pool_of(real(name, project.root)) as pool:
        result = await pool.call_tool("s", tool, arguments)
        assert expected in result["content"][0]["text"]
        assert pool.state("s").tokens > 100


async def test_progress_resources_and_questions_of_a_real_server(tmp_path):
    async def answer(question):
        return {"name": "Ada"}

    async with pool_of(real("everything", tmp_path)) as pool:
        steps = []
        await pool.call_tool(
            "s",
            "trigger-long-running-operation",
            {"duration": 0.2, "steps": 2},
            on_progress=lambda done, total, _: steps.append((done, total)),
        )
        assert steps[0] == (1, 2)
        first, *_ = await pool.list_entries("s", ListKind.RESOURCES)
        assert (await pool.read_resource("s", first["uri"]))["contents"][0]["uri"] == first["uri"]
        assert "declined" in await value(pool, "trigger-elicitation-request")
        pool.on_question = answer
        assert "Ada" in str(await pool.call_tool("s", "trigger-elicitation-request", {}))


async def test_the_filesystem_server_takes_its_folder_from_the_roots(tmp_path):
    (tmp_path / "note.txt").write_text("hello")
    program = real_servers(["filesystem"], tmp_path)["filesystem"]["command"]
    async with pool_of(local(program, roots=(tmp_path,))) as pool:
        result = await pool.call_tool("s", "read_text_file", {"path": str(tmp_path / "note.txt")})
    assert result["content"][0]["text"] == "hello"
