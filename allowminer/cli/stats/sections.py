"""The sections of the `stats` report."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from allowminer.cli.render.report import (
    Advice,
    AdviceList,
    Block,
    Blocks,
    Cell,
    CodeSpan,
    Note,
    Section,
    Table,
)
from allowminer.cli.render.terminal import format_date, pluralize_count, shorten_path, truncate_text
from allowminer.cli.safeguard_views import build_stop_blocks
from allowminer.cli.stats.summary import (
    CLASSIFIER_HEADER,
    PROMPTS_HEADER,
    UNCHECKED_HEADER,
    build_summary_blocks,
    describe_counts,
    describe_sample,
    format_project_prefix,
    get_counts_by_header,
)
from allowminer.cli.stats.time_saved import build_time_blocks
from allowminer.commands.stats.counts import UncoveredCounts
from allowminer.commands.stats.recommendations import Recommendation
from allowminer.commands.stats.row_commands import (
    CommandCounter,
    count_call_commands,
    count_matching_commands,
    count_week_commands,
    make_command_counter,
    select_uncovered,
)
from allowminer.commands.stats.run import Stats
from allowminer.replay.safeguard_stops import SafeguardStop, split_stops

MAX_RECOMMENDATIONS = 4
MAX_ROWS = 8
MAX_SHORT_TABLE_ROWS = 5
MAX_EXAMPLE_LENGTH = 68
MAX_NAME_LENGTH = 200  # longer than that of any real program or tool

_BAR_CLASSES = {
    PROMPTS_HEADER: "prompts",
    CLASSIFIER_HEADER: "classifier",
    UNCHECKED_HEADER: "unchecked",
}
_CAUSE_LABELS = {
    "ask rule": "an ask rule",
    "sandbox": "leaving the sandbox",
    "protected path": "a protected path",
    "shell construct": "shell syntax",
    "file write": "a file edit",
    "outside path": "an outside path",
    "not understood": "the hook cannot read it",
    "risky command": "too risky for a grant",
    "forbidden path": "a path that no grant opens",
    "restriction": "an indirect ask or deny rule",
    "beyond a grant": "more than its grant allows",
}


def build_sections(stats: Stats, *, is_brief: bool) -> Blocks:
    """Yield each section that has content, the summary first.

    `is_brief` is for a terminal without --full. It omits the tables that call for no action.
    """
    stop_blocks = _build_safeguard_blocks(stats, is_brief=is_brief)
    risk_sections = [
        Section("Safeguards", "What safeguards stop", stop_blocks),
        Section("Risky calls", "Risky calls, best left to a check", _build_risky_call_table(stats)),
    ]
    advice_title = "What would help" + ("" if stats.has_hook else " beyond safe rules")
    prompt_sections = [
        Section("What helps", advice_title, _build_recommendations(stats)),
        Section("Time", "Time spent waiting", build_time_blocks(stats)),
        Section("Weeks", "By week, the latest first", _build_week_table(stats)),
        Section("Causes", "By cause", _build_cause_table(stats)),
        Section("Programs", "By program or tool", _build_program_table(stats)),
        Section("Projects", "By project", _build_project_table(stats)),
    ]
    detail_sections = [
        Section("Deciders", "Who decided at the time", _build_decider_table(stats)),
        Section("Rules", "Rules by hits", _build_used_rule_table(stats)),
        Section("Unused rules", "Rules with no hits", _build_unused_rule_table(stats)),
        Section("Files", "Rules by file", _build_file_table(stats)),
    ]
    if is_brief and stats.has_hook and any(section.blocks for section in detail_sections):
        note = Note("`allowminer stats --full` adds who decided, and the hits of your rules.")
        detail_sections = [Section("More", "", [note])]

    yield Section("Summary", "", [*build_summary_blocks(stats), *_describe_skipped_files(stats)])
    sections = prompt_sections + risk_sections
    if stats.supervision == "bypass":
        sections = risk_sections + prompt_sections
    yield from (section for section in sections + detail_sections if section.blocks)


def _build_count_table(
    stats: Stats,
    headers: list[str],
    rows: Sequence[tuple[Sequence[Cell], UncoveredCounts]],
    count_commands: CommandCounter,
) -> list[Block]:
    """Return a table of `rows`, with a count column for each mode whose total is not 0."""
    if not rows:
        return []
    totals = get_counts_by_header(stats.totals.uncovered)
    names = [name for name, count in totals.items() if count] or [PROMPTS_HEADER]
    cells = [[*row, *(get_counts_by_header(count)[name] for name in names)] for row, count in rows]
    get_frame = cache(lambda: select_uncovered(stats.frame))
    table = Table([*headers, *names], cells, MAX_ROWS, _BAR_CLASSES)
    return [table._replace(count_commands=lambda index: count_commands(get_frame(), index))]


def _build_week_table(stats: Stats) -> list[Block]:
    weeks = stats.weeks[::-1]
    rows = [((week.start.isoformat(), week.call_count), week.uncovered) for week in weeks]
    return _build_count_table(
        stats,
        ["Week of", "Calls"],
        rows,
        lambda frame, index: count_week_commands(frame, weeks[index].start),
    )


def _build_cause_table(stats: Stats) -> list[Block]:
    rows = [([_CAUSE_LABELS.get(name, name)], count) for name, count in stats.causes]
    counter = make_command_counter("cause", [name for name, _ in stats.causes])
    return _build_count_table(stats, ["Cause"], rows, counter)


def _build_program_table(stats: Stats) -> list[Block]:
    rows = [
        ([CodeSpan(truncate_text(name, MAX_NAME_LENGTH))], count) for name, count in stats.programs
    ]
    counter = make_command_counter("program", [name for name, _ in stats.programs])
    return _build_count_table(stats, ["Program"], rows, counter)


def _build_project_table(stats: Stats) -> list[Block]:
    if len(stats.projects) == 1:
        return []
    rows: list[tuple[list[Cell], UncoveredCounts]] = []
    for root, totals in stats.projects.items():
        rows.append(([CodeSpan(shorten_path(root)), totals.call_count], totals.uncovered))
    counter = make_command_counter("project", list(stats.projects))
    return _build_count_table(stats, ["Project", "Calls"], rows, counter)


def _build_recommendations(stats: Stats) -> list[Block]:
    if not (items := [_build_advice(stats, item) for item in stats.list_useful_actions()]):
        return []
    return [AdviceList(items, MAX_RECOMMENDATIONS), *_build_sample_note(stats)]


def _build_sample_note(stats: Stats) -> list[Block]:
    if latest := describe_sample(stats):
        return [Note(f"Counted in {latest} of the calls that nothing allows.")]
    return []


def _build_advice(stats: Stats, recommendation: Recommendation) -> Advice:
    prefix = format_project_prefix(stats, recommendation.project)
    title = f"{prefix}{describe_counts(recommendation.uncovered)}: {_format_name(recommendation)}"
    if recommendation.script:
        return Advice(title, "", recommendation.advice, recommendation.script.text)
    if recommendation.command:
        return Advice(title, "", recommendation.advice, recommendation.command)
    example = truncate_text(
        shorten_path(recommendation.example, recommendation.project), MAX_EXAMPLE_LENGTH
    )
    return Advice(title, example, recommendation.advice, "")


def _format_name(recommendation: Recommendation) -> str:
    return truncate_text(recommendation.title, MAX_NAME_LENGTH)


def _build_risky_call_table(stats: Stats) -> list[Block]:
    risky_items = [item for item in stats.recommendations if item.kind == "keep"]
    rows: list[list[Cell]] = []
    for item in risky_items:
        name = CodeSpan(format_project_prefix(stats, item.project) + _format_name(item))
        rows.append([name, item.uncovered.total, item.advice])
    if not rows:
        return []
    table = Table(
        ["What", "Calls", "Why"],
        rows,
        MAX_SHORT_TABLE_ROWS,
        count_commands=lambda index: count_call_commands(risky_items[index].calls),
    )
    blocks: list[Block] = [table, *_build_sample_note(stats)]
    if unchecked_count := sum(item.uncovered.unchecked for item in risky_items):
        blocks.append(Note(f"{unchecked_count:,} of these ran unchecked in bypass mode."))
    return blocks


def _build_safeguard_blocks(stats: Stats, *, is_brief: bool) -> list[Block]:
    """Return the certain stops and the possible ones. With `is_brief`, the latter are a count."""

    def build_blocks(stops: Sequence[SafeguardStop]) -> list[Block]:
        return [
            block._replace(count_commands=lambda index: count_call_commands([stops[index].call]))
            if isinstance(block, Table)
            else block
            for block in build_stop_blocks(stops, MAX_SHORT_TABLE_ROWS)
        ]

    certain_stops, possible_stops = split_stops(stats.safeguard_stops)
    if not is_brief or not possible_stops:
        return build_blocks(certain_stops) + build_blocks(possible_stops)
    calls = pluralize_count(len(possible_stops), "other call" if certain_stops else "call")
    text = (
        f"{calls} could delete or overwrite work (listed by --full). A safeguard asks only if"
        " git cannot restore that work, which is not known for a past call."
    )
    return [*build_blocks(certain_stops), text]


def _build_decider_table(stats: Stats) -> list[Block]:
    rows: list[list[Cell]] = [[row.decider, row.allowed, row.refused] for row in stats.deciders]
    blocks: list[Block] = []
    if rows:
        counter = make_command_counter("decider", [row.decider for row in stats.deciders])
        table = Table(["Decider", "Allowed", "Refused"], rows)
        blocks.append(table._replace(count_commands=partial(counter, stats.frame)))
    if unrecorded_count := stats.totals.call_count - stats.totals.recorded_count:
        calls = pluralize_count(unrecorded_count, "call")
        reason = "Before 2.1.295, Claude Code recorded only refusals."
        blocks.append(Note(f"No record for {calls}. {reason}"))
    return blocks


def _build_used_rule_table(stats: Stats) -> list[Block]:
    names = _build_file_labels(stats)
    used_rules = [row for row in stats.rules if row.hits]
    rows: list[list[Cell]] = [
        [CodeSpan(rule.text), rule.kind, names[rule.source.path], hits, format_date(last_used or 0)]
        for rule, hits, last_used, _ in used_rules
    ]
    if not rows:
        return []

    def count_commands(index: int) -> Counter[str]:
        return count_matching_commands(stats.frame, "judgement", used_rules[index].results)

    headers = ["Rule", "Kind", "File", "Hits", "Last used"]
    return [
        Table(headers, rows, MAX_ROWS, count_commands=count_commands),
        Note("A hit is a past call that the rule would decide today."),
    ]


def _build_unused_rule_table(stats: Stats) -> list[Block]:
    names = _build_file_labels(stats)
    unused_rules = [row.rule for row in stats.rules if not row.hits]
    rows = [[CodeSpan(rule.text), rule.kind, names[rule.source.path]] for rule in unused_rules]
    if not rows:
        return []
    note = (
        "A deny or ask rule with no hits still protects you."
        " `allowminer prune` finds the rules that do nothing."
    )
    return [Table(["Rule", "Kind", "File"], rows, MAX_SHORT_TABLE_ROWS), Note(note)]


def _build_file_table(stats: Stats) -> list[Block]:
    rows: list[list[Cell]] = []
    for file in stats.files:
        path = _format_path(stats, file.path)
        rows.append(
            [CodeSpan(path), file.scope, file.allow, file.ask, file.deny, file.unused_count]
        )
    if not rows:
        return []
    headers = ["File", "Scope", "Allow", "Ask", "Deny", "No hits"]
    return [Table(headers, rows, MAX_ROWS)]


def _describe_skipped_files(stats: Stats) -> list[str]:
    return [
        f"Claude Code skips {_format_path(stats, file.path)} for its value of"
        f' "{file.invalid_key}", so none of its allow rules or hooks are in force.'
        for file in stats.files
        if file.invalid_key
    ]


def _build_file_labels(stats: Stats) -> dict[str, str]:
    """Return a label for each file path: its scope, or the path if files share that scope."""
    scope_counts = Counter(file.scope for file in stats.files)
    names: dict[str, str] = {}
    for file in stats.files:
        names[file.path] = file.scope
        if scope_counts[file.scope] > 1:
            names[file.path] = CodeSpan(_format_path(stats, file.path))
    return names


def _format_path(stats: Stats, path: str) -> str:
    if len(stats.projects) == 1:
        return shorten_path(path, next(iter(stats.projects)))
    return shorten_path(path)
