"""The Script view."""

from workbench.tui.view import View


class ScriptView(View):
    def __init__(self, project, file):
        super().__init__()

    def open_code(self, *given):
        self.opened = given
