"""A unified diff in linear time.

difflib's own matching takes many seconds on a long list with scattered removals.
"""

from collections import Counter
from difflib import Match, SequenceMatcher


def compute_unified_diff(old: list[str], new: list[str]) -> list[str]:
    """Return the hunks that turn `old` into `new`, with three lines of context."""
    lines = []
    for hunk in _Matcher(old, new).get_grouped_opcodes(3):
        lines.append(
            f"@@ -{_format_range(hunk[0][1], hunk[-1][2])} "
            f"+{_format_range(hunk[0][3], hunk[-1][4])} @@"
        )
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                lines += [" " + line for line in old[old_start:old_end]]
            else:
                lines += ["-" + line for line in old[old_start:old_end]]
                lines += ["+" + line for line in new[new_start:new_end]]
    return lines


class _Matcher(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        """Return the matching blocks, from a single pass over both sequences.

        Edits move no lines, so at a mismatch the remaining counts show which side has the extra
        line.
        """
        old, new = self._old, self._new
        old_counts, new_counts = Counter(old), Counter(new)
        blocks = []
        i = j = 0
        while i < len(old) and j < len(new):
            size = 0
            while i < len(old) and j < len(new) and old[i] == new[j]:
                old_counts[old[i]] -= 1
                new_counts[new[j]] -= 1
                i, j, size = i + 1, j + 1, size + 1
            if size:
                blocks.append(Match(i - size, j - size, size))
            elif not old_counts[new[j]] or (
                new_counts[new[j]] > old_counts[new[j]] and new_counts[old[i]] >= old_counts[old[i]]
            ):
                new_counts[new[j]] -= 1
                j += 1
            else:
                old_counts[old[i]] -= 1
                i += 1
        return [*blocks, Match(len(old), len(new), 0)]


def _format_range(start: int, end: int) -> str:
    length = end - start
    if length == 0:
        return f"{start},0"
    if length == 1:
        return str(start + 1)
    return f"{start + 1},{length}"
