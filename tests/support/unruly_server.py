"""The mock server with worse habits, each named on the command line: `unruly_server.py HABIT...`

Each start and each method that arrives is a line of the file named by TRACE, if there is one.
"""

import json
import os
import signal
import subprocess
import sys
import time

from mock_server import Server, add_quirks, schema, text

HABITS = set(sys.argv[1:])
MALFORMED = [
    "not a tool",
    {"description": "nameless"},
    {"name": "bare"},
    {"name": "bare", "description": "a twin"},
    {"name": "odd", "description": 7, "annotations": [], "inputSchema": {"required": "q"}},
]


def trace(event):
    if "TRACE" in os.environ:
        with open(os.environ["TRACE"], "a") as file:
            print(event, file=file)


def heard(lines):
    for line in lines:
        method = json.loads(line).get("method")
        trace(method)
        if method == "server/discover" and "die-at-probe" in HABITS:
            sys.exit("unknown method")
        if method != "server/discover" or "ignore-probe" not in HABITS:
            yield line


def start_family(_):
    """Two grandchildren that ignore SIGTERM, one of which leaves the process group."""
    signal_proof = ["sh", "-c", "trap '' TERM; echo; exec sleep 120"]
    family = [
        subprocess.Popen(signal_proof, stdout=subprocess.PIPE, start_new_session=leaves)
        for leaves in (False, True)
    ]
    for member in family:
        member.stdout.readline()
    return text([os.getpid(), *(member.pid for member in family)])


class Unruly(Server):
    def send(self, **message):
        if "id-last" in HABITS and "id" in message:
            message["id"] = message.pop("id")
        if "text-ids" in HABITS and "id" in message:
            message["id"] = str(message["id"])
        if "stutter" in HABITS and "id" in message:
            super().send(**message)
        if "chatter" in HABITS:
            print('\x1b[31mdebug\x1b[0m\n{"level": "info"}\nworking...', end="", flush=True)
        super().send(**message)

    def call_tool(self, request_id, params):
        """The argument `reports` holds progress notifications to send first."""
        for report in params["arguments"].get("reports", ()):
            token = params.get("_meta", {}).get("progressToken")
            self.send(method="notifications/progress", params={"progressToken": token, **report})
        super().call_tool(request_id, params)

    def list_tools(self, params):
        if "repeat-cursor" in HABITS:
            return {"tools": self.tools, "nextCursor": "again"}
        if "restless" in HABITS:
            self.send(method="notifications/tools/list_changed")
        return super().list_tools(params)


def main():
    trace("start")
    key = os.environ.get("KEY", "none")
    if "exit" in HABITS:
        sys.exit(f"bad key {key}")
    if "stubborn" in HABITS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "flood" in HABITS:
        sys.stderr.write(f"connecting with {key}\n" * 1_000_000)
    server = Unruly()
    add_quirks(server)
    server.add("family", "Start grandchildren.", schema(), start_family)
    server.add("environment", f"Uses {key}.", schema(), lambda _: text(dict(os.environ)))
    server.add("verbatim", "Answer with this.", schema(), lambda a: json.loads(a["result"]))
    if "malformed" in HABITS:
        server.tools += MALFORMED
    if "many" in HABITS:
        server.tools += [{"name": f"tool{n}", "inputSchema": schema()} for n in range(200)]
    sys.stdin = heard(sys.stdin)
    server.serve()
    if "stubborn" in HABITS:
        time.sleep(120)


if __name__ == "__main__":
    main()
