"""Drives allowminer in a pseudo-terminal, and exposes the rendered screen."""

import os
import re
import sys
import time

import pexpect
import pyte

UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
ENTER, SPACE, ESC, CTRL_C = "\r", " ", "\x1b", "\x03"
TIMEOUT_SECONDS = 60


class Terminal:
    def __init__(self, *arguments, columns=80, rows=150):
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.Stream(self.screen)
        self.raw_output = ""  # all output so far, with its escape codes
        environment = {
            **os.environ,
            "TERM": "xterm",
            "COLUMNS": str(columns),
            "PROMPT_TOOLKIT_NO_CPR": "1",
        }
        command = ["-m", "allowminer", *map(str, arguments)]
        self.child = pexpect.spawn(
            sys.executable, command, env=environment, dimensions=(rows, columns), encoding="utf-8"
        )

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, text, count=1):
        """Read until `text` is on the screen `count` times."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.text.count(text) < count:
            assert self._read_output() and time.monotonic() < deadline, (
                f"{text!r} is not on the screen:\n{self.text}"
            )

    def answer_prompt(self, prompt, *keys, count=1):
        self.wait_for(prompt, count)
        self.child.send("".join(keys))

    def wait_until_absent(self, text):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while text in self.text:
            assert self._read_output() and time.monotonic() < deadline, (
                f"{text!r} remains:\n{self.text}"
            )

    def wait_for_exit(self):
        """Return the exit code once the process ends."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self._read_output():
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        self.child.close()
        return self.child.exitstatus

    def _read_output(self):
        try:
            output = self.child.read_nonblocking(65536, timeout=0.1)
            self.raw_output += output
            # pyte has no alternate screen, so a full-screen view starts and ends with an empty one.
            self.stream.feed(re.sub(r"\x1b\[\?1049[hl]", "\x1b[2J\x1b[H", output))
        except pexpect.TIMEOUT:
            pass
        except pexpect.EOF:
            return False
        return True
