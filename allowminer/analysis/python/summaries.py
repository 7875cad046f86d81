"""Summaries of modules and calls, so that code which many programs share is interpreted once.

A summary lists all that one step of the analysis read and changed. It replaces a later step only
if each of those inputs has the same value again, so it never changes a result. The analysis must
therefore keep its mutable state in `TracedState`, and access the filesystem through `query`.
"""

import operator
from collections.abc import Callable, Hashable
from typing import Any

from allowminer.analysis.python.result import EffectCollector

MAX_NODE_VISITS = 50_000  # statements and expressions visited in one pass
MAX_SUMMARIES_PER_STEP = 24
MAX_SUMMARY_ENTRIES = 1_200_000  # in all summaries together, at about 80 bytes each
_EMPTY_SUMMARY_ENTRIES = 30  # the size of a summary itself

type StateKey = tuple[Hashable, ...]
type SourceLoader = Callable[[str], str | None]
# A function and its arguments. None stands for the `SourceLoader`, which each program has anew.
type Query = tuple[Callable[..., object] | None, tuple[Hashable, ...]]


class ProgramTooLargeError(Exception):
    pass


class Summary:
    """The inputs and outputs of one step, including those of the steps nested in it."""

    def __init__(self) -> None:
        self.reads: dict[StateKey, object] = {}  # the values from before the step
        self.answers: dict[Query, object] = {}  # in the order of the queries
        self.writes: dict[StateKey, object] = {}
        self.loads: set[tuple[StateKey, object]] = set()  # each key of the store with a value seen
        self.effects = EffectCollector()
        self.visit_count = 0
        self.result: Any = None

    def merge(self, nested: Summary) -> None:
        """Add the inputs and outputs of `nested`, which follows all that is recorded so far."""
        reads, writes = self.reads, self.writes
        for key, value in nested.reads.items():
            if key not in writes:
                reads[key] = value
        writes.update(nested.writes)
        self.answers.update(nested.answers)
        self.loads.update(nested.loads)
        self.effects.merge(nested.effects)


class SummaryCache:
    """The latest summaries of each step. It is cleared when it exceeds `MAX_SUMMARY_ENTRIES`."""

    def __init__(self) -> None:
        self.by_step: dict[Hashable, list[Summary]] = {}
        self._entry_count = 0

    def add(self, step: Hashable, summary: Summary) -> None:
        self._entry_count += _EMPTY_SUMMARY_ENTRIES
        self._entry_count += len(summary.reads) + len(summary.writes) + len(summary.loads)
        if step not in self.by_step:  # it keeps its syntax tree in memory
            self._entry_count += summary.visit_count
        if self._entry_count > MAX_SUMMARY_ENTRIES:
            self.by_step.clear()
            self._entry_count = 0
        summaries = self.by_step.setdefault(step, [])
        summaries.insert(0, summary)
        del summaries[MAX_SUMMARIES_PER_STEP:]


SUMMARY_CACHE = SummaryCache()


class TracedState:
    """A dictionary of state, whose accesses are recorded in the summary of the current step."""

    def __init__(self, load_source: SourceLoader) -> None:
        self._load_source = load_source
        self._state: dict[StateKey, Any] = {}
        self._answers: dict[Query, Any] = {}  # the filesystem is read once for each program
        self._summary = Summary()
        self._visit_count = 0

    @property
    def effects(self) -> EffectCollector:
        """The effects of the current step, or outside any step those of the whole pass."""
        return self._summary.effects

    def count_visit(self) -> None:
        self._visit_count += 1
        if self._visit_count > MAX_NODE_VISITS:
            raise ProgramTooLargeError

    def get_state(self, key: StateKey) -> Any:
        """Return the value of `key`, or None if it has none."""
        value = self._state.get(key)
        if key not in self._summary.writes:
            self._summary.reads[key] = value
        return value

    def set_state(self, key: StateKey, value: object) -> None:
        self._state[key] = self._summary.writes[key] = value

    def query[Answer](self, function: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """Return `function(*arguments)`, which may depend on the filesystem but on no state."""
        answer: Answer = self._record_answer((function, arguments))
        return answer

    def load_source(self, path: str) -> str | None:
        source: str | None = self._record_answer((None, (path,)))
        return source

    def _record_answer(self, query: Query) -> Any:
        answer = self._summary.answers[query] = self._get_answer(query)
        return answer

    def _get_answer(self, query: Query) -> Any:
        if query not in self._answers:
            function, arguments = query
            self._answers[query] = (function or self._load_source)(*arguments)  # type: ignore[arg-type]
        return self._answers[query]

    def run_summarized[Result](self, step: Hashable, run: Callable[[], Result]) -> Result:
        """Return the result of `run`, or apply a valid summary of an earlier run of `step`.

        `step` must hold each input of `run` that is neither traced state nor a query.
        """
        outer = self._summary
        summary = next(filter(self._is_valid, SUMMARY_CACHE.by_step.get(step, ())), None)
        if summary:
            self._state.update(summary.writes)
            self._visit_count += summary.visit_count
            outer.merge(summary)
        else:
            summary = self._summary = Summary()
            start_count = self._visit_count
            try:
                summary.result = run()
            finally:
                self._summary = outer
                outer.merge(summary)
            summary.visit_count = self._visit_count - start_count
            SUMMARY_CACHE.add(step, summary)
        result: Result = summary.result
        return result

    def _is_valid(self, summary: Summary) -> bool:
        """Return whether a run now would have the same inputs as `summary`, and would complete.

        The queries are repeated last and in order, so that each is one which that run would make.
        """
        reads, answers = summary.reads, summary.answers
        return (
            self._visit_count + summary.visit_count <= MAX_NODE_VISITS
            and all(map(operator.eq, map(self._state.get, reads), reads.values(), strict=True))
            and all(map(operator.eq, map(self._get_answer, answers), answers.values(), strict=True))
        )
