"""An MCP server that gives a list of answers in turn: `scripted_server ANSWERS CALL_LOG`.

An answer is a result, {"error": text}, "crash" or "hang". The log tells how far it has come, so
it goes on where it was after a restart.
"""

import json
import os
import sys
import threading
from pathlib import Path

from tests.support.mock_server import READ_ONLY, Server, text


def main(answers, log):
    def answer(_):
        next_one = answers[min(len(log.read_text().splitlines()), len(answers)) - 1]
        if next_one == "crash":
            os._exit(3)
        if next_one == "hang":
            threading.Event().wait()
        if isinstance(next_one, dict) and "error" in next_one:
            return text(next_one["error"]) | {"isError": True}
        return text(next_one)

    server = Server(log)
    server.add("read", "Reads.", {"type": "object"}, answer, **READ_ONLY)
    server.add("write", "Writes.", {"type": "object"}, answer)
    server.serve()


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
