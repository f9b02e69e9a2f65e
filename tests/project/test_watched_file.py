import asyncio

from workbench.project.watched_file import Watched, checking_once


async def test_a_file_is_checked_once_in_a_block_and_again_by_the_tasks_that_outlive_it(tmp_path):
    (file := tmp_path / "file").write_text("first")
    watched, ended = Watched([file], file.read_text), asyncio.Event()

    async def later():
        await ended.wait()
        return watched.get()

    with checking_once():
        assert watched.get() == "first"
        file.write_text("second")
        assert watched.get() == "first"
        task = asyncio.create_task(later())
    ended.set()
    assert await task == "second"
