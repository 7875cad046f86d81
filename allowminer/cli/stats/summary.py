"""The summary section of `stats`: the outcome of the calls in each permission mode."""

from allowminer.cli.render.report import Block, KeyFigures
from allowminer.cli.render.terminal import format_date, join_with_and, pluralize_count, shorten_path
from allowminer.cli.stats.time_saved import describe_hook_savings
from allowminer.commands.stats.counts import UncoveredCounts
from allowminer.commands.stats.last_suggest import SuggestEffect
from allowminer.commands.stats.run import Stats

# The column header of each count.
PROMPTS_HEADER = "Would prompt"
CLASSIFIER_HEADER = "To classifier"
UNCHECKED_HEADER = "Unchecked"


def build_summary_blocks(stats: Stats) -> list[Block]:
    totals = stats.totals
    subject = f"{len(stats.projects)} projects"
    if len(stats.projects) == 1:
        subject = shorten_path(next(iter(stats.projects)))
    if not totals.call_count:
        return [f"{subject}: no calls in this period."]

    calls = (
        f"{pluralize_count(totals.call_count, 'call')} in "
        f"{pluralize_count(totals.session_count, 'session')}"
    )
    blocks: list[Block] = [
        _build_key_figures(stats),
        " ".join([f"{subject}: {calls}.", *_describe_modes(stats)]),
    ]
    blocks += filter(None, [_describe_hook(stats), _describe_next_step(stats)])
    return blocks + [_describe_effect(stats, effect) for effect in stats.last_suggest]


def get_counts_by_header(counts: UncoveredCounts) -> dict[str, int]:
    return {
        PROMPTS_HEADER: counts.prompts,
        CLASSIFIER_HEADER: counts.classifier_checks,
        UNCHECKED_HEADER: counts.unchecked,
    }


def describe_counts(counts: UncoveredCounts) -> str:
    parts = []
    if counts.prompts:
        parts.append(pluralize_count(counts.prompts, "prompt"))
    if counts.classifier_checks:
        parts.append(pluralize_count(counts.classifier_checks, "classifier check"))
    if counts.unchecked:
        parts.append(pluralize_count(counts.unchecked, "unchecked call"))
    return join_with_and(parts)


def format_project_prefix(stats: Stats, root: str) -> str:
    """Return `root` as a line prefix, or "" if `stats` has only one project."""
    if len(stats.projects) == 1:
        return ""
    return f"{shorten_path(root)}: "


def _build_key_figures(stats: Stats) -> KeyFigures:
    uncovered = stats.totals.uncovered
    by_label = {"calls": stats.totals.call_count}
    if stats.supervision == "manual":
        by_label["would prompt today"] = uncovered.prompts
    if uncovered.classifier_checks:
        by_label["would go to auto mode's classifier"] = uncovered.classifier_checks
    if uncovered.unchecked:
        by_label["ran unchecked in bypass mode"] = uncovered.unchecked
    if uncovered.prompts and stats.supervision != "manual":
        by_label["would prompt, in manual mode or for an ask rule"] = uncovered.prompts
    return KeyFigures(by_label)


def _describe_modes(stats: Stats) -> list[str]:
    """Return a sentence for each permission mode, with the user's current mode first."""
    uncovered = stats.totals.uncovered
    if not uncovered.total:
        return ["Today's settings allow every one that ran."]
    sentences = {}
    if uncovered.prompts:
        sentences["manual"] = f"{uncovered.prompts:,} would prompt today."
    if uncovered.classifier_checks:
        sentences["auto"] = (
            f"In auto mode, {uncovered.classifier_checks:,} would go to the classifier."
        )
    if uncovered.unchecked:
        sentences["bypass"] = (
            f"In bypass mode, {uncovered.unchecked:,} ran unchecked. Nothing allows them, so"
            " they would prompt if you left that mode."
        )
    if uncovered.prompts and stats.supervision != "manual":
        sentences["manual"] = (
            f"{uncovered.prompts:,} would prompt, in manual mode or for an ask rule."
        )
    modes = sorted(sentences, key=lambda mode: mode != stats.supervision)
    return [sentences[mode] for mode in modes]


def _describe_hook(stats: Stats) -> str:
    """Return whether the hook is on, what it saved, and, outside manual mode, its safeguards."""
    sentences = []
    if stats.hook_project_count:
        sentences.append(f"The hook is on{_describe_share(stats, stats.hook_project_count)}.")
        sentences += describe_hook_savings(stats)
    if stats.safeguard_project_count:
        share = _describe_share(stats, stats.safeguard_project_count)
        prompt_count = sum(stop.basis == "recorded" for stop in stats.safeguard_stops)
        calls = pluralize_count(prompt_count, "call")
        result = f"asked before {calls}" if prompt_count else "have not asked in this period"
        sentences.append(f"Safeguards are on{share}, and {result}.")
    elif stats.supervision == "bypass":
        sentences.append(
            "To be asked before data is lost or a secret gets out, also in bypass mode, run"
            " `allowminer suggest --hook --safeguards`."
        )
    return " ".join(sentences)


def _describe_share(stats: Stats, project_count: int) -> str:
    if project_count == len(stats.projects):
        return ""
    return f" in {project_count:,} of {len(stats.projects):,} projects"


def describe_sample(stats: Stats) -> str | None:
    """Return a phrase for the calls that the recommendations are based on, or None if all are."""
    sample_size = stats.potential.latest.total
    if sample_size == stats.totals.uncovered.total:
        return None
    return f"the latest {sample_size:,}"


def _describe_next_step(stats: Stats) -> str | None:
    """Return the recommended commands. Coverage is in percent, as the hook's sample is smaller."""
    potential = stats.potential
    if stats.has_hook:
        return None  # the recommendations name the grants
    count = stats.totals.uncovered.total
    whole = f"these {count:,} calls" if count > 1 else "this call"
    sentences = []
    if potential.by_advised_rules.total:
        percentage = _format_percentage(potential.by_advised_rules, stats.totals.uncovered)
        sentences.append(
            f"Safe rules could cover up to {percentage} of {whole}: run `allowminer suggest`."
        )
    if any(remedy.kind == "hook" for remedy in stats.recommendations):
        percentage = _format_percentage(potential.latest_by_hook, potential.latest)
        sample = describe_sample(stats) or whole
        sentences.append(
            f"The hook would cover {percentage} of {sample}: run `allowminer suggest --hook`."
        )
    return " ".join(sentences) or None


def _format_percentage(part: UncoveredCounts, whole: UncoveredCounts) -> str:
    return f"{part.total / whole.total:.0%}"


def _describe_effect(stats: Stats, effect: SuggestEffect) -> str:
    actions = []
    if effect.rules_added:
        actions.append(f"added {pluralize_count(effect.rules_added, 'rule')}")
    if effect.rules_removed:
        actions.append(f"removed {pluralize_count(effect.rules_removed, 'rule')}")
    if effect.has_hook_changed:
        actions.append("set up the hook")
    text = (
        f"On {format_date(effect.time)}, `suggest` "
        f"{join_with_and(actions) or 'changed your settings'}."
    )
    calls = pluralize_count(effect.call_count, "call")
    if not effect.call_count:
        result = "There are no calls to measure that on."
    elif effect.uses_later_calls:
        result = f"In the {calls} since, that {_describe_difference(effect)}."
    else:
        result = f"Applied to the {calls} before it, that {_describe_difference(effect)}."
    return f"{format_project_prefix(stats, effect.project)}{text} {result}"


def _describe_difference(effect: SuggestEffect) -> str:
    before, after = effect.before, effect.after
    counts = (
        ("prompts", before.prompts, after.prompts),
        ("classifier checks", before.classifier_checks, after.classifier_checks),
        ("unchecked calls", before.unchecked, after.unchecked),
    )
    changes = [f"{name} from {old:,} to {new:,}" for name, old, new in counts if old != new]
    if not changes:
        return "makes no difference"
    return f"takes {join_with_and(changes)}"
