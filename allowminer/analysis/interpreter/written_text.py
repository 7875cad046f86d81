"""The text that a command writes to a file, where its words or its input spell it out."""

import os

from allowminer.analysis import filesystem
from allowminer.analysis.result import JOB_ID, ExecutedCommand, is_known


def get_written_text(executed: ExecutedCommand, path: str) -> str | None:
    """Return the whole new content of `path`, which `executed` writes, or None if it is unknown."""
    if filesystem.is_access_denied(path, os.W_OK) or executed.stdin.piped_from:
        return None
    outputs = [item for item in executed.command.redirects if item.operator[0] != "<"]
    match executed.words:
        case ("tee", name) if name[:1] != "-":
            is_only_output = all(item.target.raw == "/dev/null" for item in outputs)
            text = executed.stdin.text if is_only_output else None
        case _ if [(item.operator, item.descriptor or "1") for item in outputs] != [(">", "1")]:
            return None
        case ("echo", *words) if JOB_ID in executed.words[-1]:  # a PID file
            return " ".join(words)
        case _:
            text = _get_output(executed)
    return text if text is not None and is_known(text) else None


def _get_output(executed: ExecutedCommand) -> str | None:
    """Return what `executed` prints in both bash and zsh, or None."""
    if any(word.is_glob for word in executed.command.words):
        return None
    match executed.words:
        case ("cat",):
            return executed.stdin.text
        case ("echo", first, *others) if first[:1] != "-":
            text = " ".join([first, *others])
            return None if "\\" in text else f"{text}\n"  # zsh interprets escapes
        case ("printf", "%s\\n", *lines):
            return "\n".join(lines) + "\n"
        case ("printf", template) if template[:1] != "-":
            text = template.replace("\\n", "\n")
            return None if "\\" in text or "%" in text else text
    return None
