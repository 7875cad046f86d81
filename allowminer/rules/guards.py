"""Guards: ask rules that keep a command's risky options prompting under a wildcard allow rule.

The allow rule `git reset *` has the guard `git reset* --hard*`. A guard starts with the words of
its rule, and its option follows a space, so that letters in a path do not match it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from allowminer.analysis.interpreter.globbing import expand_glob
from allowminer.analysis.resolution.examples import (
    build_risky_option_example,
    find_example_arguments,
    instantiate_option_pattern,
)
from allowminer.analysis.result import Invocation
from allowminer.catalog.options import find_risky_option
from allowminer.catalog.risk import Rating
from allowminer.catalog.specs import CommandSpec, GuardKind, RiskyOption
from allowminer.claude_code.permissions.exact_only import is_exact_rule_required
from allowminer.claude_code.rules import RulePattern
from allowminer.wildcard import match_wildcard

MAX_GUARDS = 4  # a wildcard rule that needs more is not offered
MAX_SUGGESTED_GUARDS = 12  # the same limit, for options with `guard = "suggested"`

_WORD = re.compile(r"'[^']*'|\S+")


class UnguardedOption(NamedTuple):
    """One spelling of a risky option that a wildcard rule allows."""

    pattern: str  # what follows the rule's words in the guard
    rating: Rating  # its example is the words to add to the rule's
    runner: str = ""  # for an option of a runner, the last word of the runner's name
    guard_kind: GuardKind = "required"
    is_required: bool = True  # a saved rule without this guard has the option's risk


# A wildcard for a test filter also allows a second word, which would be another task.
EXTRA_TASK_OPTION = UnguardedOption(
    " * *", Rating("dangerous", "runs any further task", "CartTest publish")
)


def list_spec_options(
    spec: CommandSpec, program: str, directory: str | None = None
) -> list[UnguardedOption]:
    """Return the options that a wildcard after `spec` needs guards for, best examples first.

    Some options get a guard only if `directory` contains a certain file.
    """
    runner = ""
    if spec.runs:
        runner = spec.name.rpartition(" ")[2]
    examples = []
    spellings = []
    for risky_option in spec.risky_options:
        if not _is_guarded(risky_option, directory):
            continue
        example = build_risky_option_example(risky_option, spec)
        kind = risky_option.guard_kind
        is_required = kind == "required" or (kind == "exact" and not risky_option.is_output)
        for name in risky_option.names:
            if _is_always_prompted(program, name):
                continue
            if not is_required and name.startswith("-*") and name[1:] in risky_option.names:
                continue  # the guard for the operand matches inside an option too
            rating = risky_option.rating._replace(example=example)
            option = UnguardedOption(build_option_pattern(name), rating, runner, kind, is_required)
            if _match_pattern(option.pattern, f" {example}"):
                examples.append(option)
                if risky_option.names == (name,) and not name.startswith("-"):
                    continue  # the example is the only known spelling of this operand
            for words in _list_example_variants(name, risky_option, spec):
                spellings.append(option._replace(rating=rating._replace(example=words)))
    return examples + spellings


def list_unguarded_options(
    invocation: Invocation, program: str, directory: str
) -> list[UnguardedOption]:
    """Return the unguarded options of `invocation`, and of the programs that its script runs.

    A script forwards further arguments, so `npm test *` allows the output options of `jest`.
    """
    options = list_spec_options(invocation.spec, program, directory) if invocation.spec else []
    for spec in invocation.forwarded_specs:
        options += [
            option._replace(runner="", is_required=False)
            for option in list_spec_options(spec, spec.program, directory)
        ]
    return options


def has_trailing_filter(words: Sequence[str], spec: CommandSpec | None) -> bool:
    """Return whether the word after `words` only selects tests, as after `gradle test --tests`."""
    return bool(spec and words and words[-1] in spec.filters and not words[-1].endswith("="))


def find_extra_task_option(
    pattern: RulePattern, words: Sequence[str], spec: CommandSpec | None
) -> UnguardedOption | None:
    """Return the only option to guard if `pattern` is `words` and a wildcard for a test filter."""
    if has_trailing_filter(words, spec):
        return EXTRA_TASK_OPTION if pattern.is_prefix else None
    is_attached = pattern.chunks[1:] == ("",) and pattern.chunks[0].endswith("=")
    if is_attached and spec and words and words[-1] in spec.filters:  # `mvn test -Dtest=*`
        return UnguardedOption("* *", EXTRA_TASK_OPTION.rating._replace(example="CartTest deploy"))
    return None


def build_guard_contents(prefix: str, options: list[UnguardedOption]) -> list[str]:
    """Return the fewest guards that cover `options` for the rule that starts with `prefix`."""
    guarded = [option for option in options if option.guard_kind != "exact"]
    return minimize_guards([build_guard_content(prefix, option) for option in guarded])


def minimize_guards(contents: list[str]) -> list[str]:
    """Return `contents` without the patterns that another one subsumes."""
    distinct = list(dict.fromkeys(contents))
    return [content for content in distinct if not _is_covered_by_another(content, distinct)]


def build_guard_content(prefix: str, option: UnguardedOption) -> str:
    """Return the guard for `option` after `prefix`. A runner's scripts share `mise run* ::: *`."""
    words = prefix.split(" ")
    if option.runner in words:
        prefix = " ".join(words[: words.index(option.runner) + 1])
    return prefix + option.pattern


def build_option_pattern(name: str) -> str:
    """Return the pattern for a later word that starts with `name`, which may contain wildcards."""
    pattern = f"* {name.rstrip('*')}*"
    if name.startswith("*"):
        pattern = f" *{name.strip('*')}*"
    if pattern.endswith(":*"):
        return pattern + "*"  # the client reads a final `:*` as prefix syntax
    return pattern


def _is_guarded(risky_option: RiskyOption, directory: str | None) -> bool:
    if not risky_option.guard_with:
        return risky_option.is_guarded
    return directory is not None and any(
        expand_glob(file, directory) for file in risky_option.guard_with
    )


def _list_example_variants(name: str, risky_option: RiskyOption, spec: CommandSpec) -> list[str]:
    """Return the example of `risky_option` spelled with `name`, in position and moved last."""
    before, value, after = _split_example(risky_option, spec)
    other_words = " ".join([*before, *after]) or find_example_arguments(spec, spec.examples) or "."
    option = instantiate_option_pattern(name)
    if not name.startswith("-") or "*" in name:
        return [f"{other_words} {option}"]
    return [
        " ".join([*before, option + value, *after]),
        f"{other_words} {option}{value}",
    ]


def _split_example(
    risky_option: RiskyOption, spec: CommandSpec
) -> tuple[list[str], str, list[str]]:
    """Return the example's words before `risky_option`, its value, and the words after it."""
    words = _WORD.findall(build_risky_option_example(risky_option, spec))
    for index, word in enumerate(words):
        if find_risky_option(word, spec, before_subcommand=False) != risky_option:
            continue
        before, after = words[:index], words[index + 1 :]
        option, equals, attached = word.partition("=")
        if equals or not after:
            return before, equals + attached, after
        if risky_option.is_output or option in spec.values or after[0].startswith("'"):
            return before, f" {after[0]}", after[1:]
        return before, "", after
    return [], "", []


def _is_always_prompted(program: str, option: str) -> bool:
    """Return whether the client prompts for `option` despite wildcard rules, as only for find."""
    return program == "find" and is_exact_rule_required([program, option])


def _is_covered_by_another(content: str, contents: list[str]) -> bool:
    return any(other != content and _match_pattern(other, content) for other in contents)


def _match_pattern(pattern: str, text: str) -> bool:
    return match_wildcard(pattern.split("*"), text)
