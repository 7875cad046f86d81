"""The report model. Its text is not yet masked or escaped: each output format does that."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple


class CodeSpan(str):
    """A rule, command or path: code in Markdown and HTML."""


Cell = str | int


class Heading(NamedTuple):
    text: str
    colour: str | None = None


class Note(NamedTuple):
    """A paragraph of secondary importance. A plain `str` is an ordinary paragraph."""

    text: str


class Line(NamedTuple):
    """Text that a terminal prints directly below the previous block, with no blank line."""

    text: str = ""
    colour: str | None = None
    bold: bool = False


class KeyFigures(NamedTuple):
    """Key numbers that only HTML displays. The paragraphs repeat them."""

    by_label: dict[str, int]


class Table(NamedTuple):
    """A table. It is omitted if `rows` is empty."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    limit: int | None = None  # rows displayed unless the reader asks for all
    bar_classes: Mapping[str, str] = frozendict()  # CSS class by header of each charted column
    # From a row's index to the call count of each of its commands. In HTML the row opens to them.
    count_commands: Callable[[int], Counter[str]] | None = None

    def get_bar_segments(self, row: Sequence[Cell]) -> dict[str, int]:
        """Return the values of `row` that its bar chart stacks, by CSS class."""
        return {
            self.bar_classes[header]: int(cell)
            for header, cell in zip(self.headers, row, strict=True)
            if header in self.bar_classes
        }


class Advice(NamedTuple):
    title: str
    example: str
    text: str
    snippet: str  # a command, a script or the empty string


class AdviceList(NamedTuple):
    items: Sequence[Advice]
    limit: int  # items displayed unless the reader asks for all


class Section(NamedTuple):
    name: str  # the text of its navigation link in HTML
    title: str
    blocks: Sequence[Block]


class Variants(NamedTuple):
    """Content that differs between a terminal, which is narrow, and a Markdown or HTML document."""

    terminal: Iterable[Block] = ()
    document: Iterable[Block] = ()


type Block = str | Heading | Note | Line | KeyFigures | Table | AdviceList | Section | Variants
type Blocks = Iterator[Block]


class Report(NamedTuple):
    """The output of a command. If `blocks` is a generator, only the chosen format is computed."""

    blocks: Iterable[Block]
    get_json: Callable[[], object] = dict
    get_sarif: Callable[[], object] = dict
    title: str = "allowminer"  # of the HTML page


def format_truncated_title(title: str, limit: int, row_count: int) -> str:
    return f"{title} (the first {limit} of {row_count:,})" if row_count > limit else title


def build_truncated_table(
    title: str, headers: Sequence[str], rows: Sequence[Sequence[Cell]], limit: int
) -> Blocks:
    """Yield a heading and the first `limit` of `rows`, or nothing if there are none."""
    if rows:
        yield Heading(format_truncated_title(title, limit, len(rows)))
        yield Table(headers, rows[:limit])
