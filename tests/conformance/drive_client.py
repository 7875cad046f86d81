"""Drive the real client's terminal interface, in the sandbox of ask_client.py.

    drive_client.py HOME [CLIENT_FLAG...] < steps.jsonl > results.jsonl

A step has the "input" of one Bash call, and optionally "during_dialog", the arguments of an
allowminer command to run while its dialog is open. Every dialog is answered with Yes. The step
comes back with "dialog", the screen's text or null if there was none, and that command's "output".
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte

from tests.conformance import ask_client

DIALOG_QUESTION = "Do you want to proceed?"
INPUT_PROMPT = "\u276f"
TIMEOUT_SECONDS = 60
INPUT_DELAY_SECONDS = 1  # the client ignores a key that directly follows a paste or a new dialog


class InteractiveClient:
    def __init__(self, home, flags):
        self.home = home
        self.model = ask_client.ScriptedModel()
        self.screen = pyte.Screen(80, 24)
        self.stream = pyte.Stream(self.screen)
        program, *arguments = ask_client.build_client_command(home, self.model.server_port, {})
        self.child = pexpect.spawn(
            program, [*arguments, *flags], dimensions=(24, 80), encoding="utf-8"
        )
        self.wait_until(lambda: INPUT_PROMPT in self.text)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"timeout, with this screen:\n{self.text}"
            with suppress(pexpect.TIMEOUT):
                self.stream.feed(self.child.read_nonblocking(65536, timeout=0.1))

    def wait_for_idle_input(self):
        deadline = time.monotonic() + INPUT_DELAY_SECONDS
        self.wait_until(lambda: time.monotonic() > deadline)

    def run_step(self, step):
        """Return `step` with its result, once the model has received the call's result."""
        self.model.replies = [[ask_client.build_tool_call(step)], []]
        for keys in ("Go.", "\r"):
            self.wait_for_idle_input()
            self.child.send(keys)
        self.wait_until(lambda: DIALOG_QUESTION in self.text or not self.model.replies)
        result = {**step, "dialog": None}
        if self.model.replies:
            self.wait_for_idle_input()
            result["dialog"] = self.text
            if arguments := step.get("during_dialog"):
                command = [*ask_client.build_sandbox_command(self.home, {}), "allowminer"]
                process = subprocess.run([*command, *arguments], capture_output=True, text=True)
                result["output"] = process.stdout + process.stderr
            self.child.send("\r")
            self.wait_until(lambda: DIALOG_QUESTION not in self.text and not self.model.replies)
        return result


def main():
    ask_client.enter_private_network()
    client = InteractiveClient(Path(sys.argv[1]), sys.argv[2:])
    try:
        for line in sys.stdin:
            print(json.dumps(client.run_step(json.loads(line))), flush=True)
    finally:
        client.child.close(force=True)


if __name__ == "__main__":
    main()
