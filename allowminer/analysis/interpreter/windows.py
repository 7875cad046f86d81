"""Alternative forms of a path on Windows."""

from collections.abc import Sequence

from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.result import PathUse
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import to_posix_path

# The root of the current drive, a network share, a drive's current directory, or a short name.
_AMBIGUOUS_PATH = compile_lazily(r"^\\[\w\\]{2}|^[/\\]{2}|^[A-Za-z]:(?![/\\])|\w~\d")


def normalize_windows_paths(
    paths: Sequence[PathUse], builder: ResultBuilder
) -> tuple[PathUse, ...]:
    """Return `paths` with forward slashes, each also without a stream name or trailing dot."""
    normalized = []
    for use in paths:
        if _AMBIGUOUS_PATH.search(use.text):
            builder.add_unresolved("files", f"where {use.text} leads on Windows is not known")
        text = to_posix_path(use.text).replace("\\", "/")
        normalized.append(use._replace(text=text))
        file = text.partition(":")[0].rstrip(". ")
        if file != text and file.rpartition("/")[2]:
            normalized.append(use._replace(text=file))
    return tuple(normalized)
