"""Shows what a project's files would allow, and trusts them if the user agrees."""

from workbench.services.config import PendingTrust
from workbench.text import plural
from workbench.tui.dialogs.basic import Confirm
from workbench.tui.messages import Notice
from workbench.tui.view import Connected


async def ask_for_trust(node: Connected, pending: list[PendingTrust]) -> bool:
    root = node.bench.project.root
    files = ["\n  ".join([str(file.path.relative_to(root)), *file.lines]) for file in pending]
    detail = "\n\n".join(["Your trust allows the following, with your rights.", *files])
    title = f"Trust {plural(len(pending), 'file')} of this project?"
    if not await node.app.push_screen_wait(Confirm(title, detail, "Trust", "Not now")):
        return False
    await node.bridge.ask(node.bench.config.trust, pending)
    node.app.post_message(Notice("", topic="project"))
    return True
