"""Ends the hook's process when it times out. No other command reads the clock."""

import _signal  # type: ignore[import-not-found]  # `signal` builds enums, which takes a millisecond
import os
import sys
lazy import threading

TIMEOUT_SECONDS = 3.0  # below the timeout in the hook's entry, at which the client reports an error

_output: str | None = ""  # None once the timeout is cancelled


def start_timeout() -> None:
    """Make the process exit with status 0 after `TIMEOUT_SECONDS`, by default without output.

    A signal also interrupts a regex match, during which a thread cannot run. Windows has no timer
    signal.
    """
    if sys.platform == "win32":
        threading.Timer(TIMEOUT_SECONDS, _exit_with_output).start()
    else:
        _signal.signal(_signal.SIGALRM, _exit_with_output)
        _signal.setitimer(_signal.ITIMER_REAL, TIMEOUT_SECONDS)


def set_timeout_output(output: str) -> None:
    """Set what the process prints if it times out.

    It is text and not a callback, because the timeout may interrupt an import.
    """
    global _output
    _output = output


def cancel_timeout() -> None:
    """Make the timeout do nothing, so that it cannot cut off or repeat the final answer."""
    global _output
    _output = None


def _exit_with_output(*_: object) -> None:
    if (output := _output) is not None:
        try:
            os.write(1, output.encode())
        finally:
            os._exit(0)
