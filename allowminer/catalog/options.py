"""The option parser, which separates a known command's options from its operands in each style."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from allowminer.catalog.index import SpecTable
from allowminer.catalog.specs import CommandSpec, RiskyOption
from allowminer.named_tuple import NamedTuple
from allowminer.wildcard import match_wildcard

_FALSE_VALUES = ("false", "f", "0")


class Option(NamedTuple):
    name: str
    value: str | None


class ParsedArguments(NamedTuple):
    options: tuple[str, ...]  # by name, with short ones taken out of their bundles
    operands: tuple[str, ...]
    values: tuple[str, ...]  # of options
    directories: tuple[str, ...]  # the values of `chdir` options
    option_pairs: tuple[Option, ...] = ()  # each option with its value, in order

    def list_values(self, *names: str) -> list[str]:
        """Return the values of the options `names`, in order. A missing value is empty."""
        return [value or "" for name, value in self.option_pairs if name in names]

    def has_only_options(self, names: Collection[str]) -> bool:
        """Return whether every option, also one such as `-1`, is among `names`."""
        return all(name in names for name, _ in self.option_pairs)


def split_arguments(
    words: Sequence[str], spec: CommandSpec, value_options: frozenset[str] | None = None
) -> ParsedArguments:
    """Return `words` split into options and operands.

    `value_options` are the options that consume the next word, by default `spec.declared_values`.
    """
    if value_options is None:
        value_options = spec.declared_values
    option_pairs: list[Option] = []
    operands: list[str] = []
    values: list[str] = []
    directories: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word == "--":
            if not spec.runs and not spec.manifest:
                operands += remaining
        elif word[:1] != "-" or word == "-":
            operands.append(word)
        else:
            option_pairs += _consume_options(word, remaining, spec, value_options)
            name, value = option_pairs[-1]
            if value and not word.startswith("--") and word.endswith(value):  # as in `-o=x`
                value = value.lstrip("=:")
            if _is_chdir_option(name, spec, value_options):
                directories.append(value or "")
            elif value:
                values.append(value)
    names = [name for name, _ in option_pairs if name[1:] and not name[1:].isdigit()]
    return ParsedArguments(
        tuple(names), tuple(operands), tuple(values), tuple(directories), tuple(option_pairs)
    )


def _consume_options(
    word: str, remaining: Iterator[str], spec: CommandSpec, value_options: frozenset[str]
) -> tuple[Option, ...]:
    """Return the options in `word`. Only the last has a value: attached, or from `remaining`."""
    options, needs_value = _parse_option_word(word, spec, value_options)
    if not needs_value:
        return options
    return (*options[:-1], Option(options[-1].name, next(remaining, "")))


@lru_cache(maxsize=4000)
def _parse_option_word(
    word: str, spec: CommandSpec, value_options: frozenset[str]
) -> tuple[tuple[Option, ...], bool]:
    """Return the options in `word`, and whether the last one consumes the next word."""
    if is_option_bundle(word, spec):
        names = _split_bundle(word, value_options) or ["-"]
        for index, name in enumerate(names):
            if _is_chdir_option(name, spec, value_options):
                del names[index + 1 :]
        if names == ["-"]:
            value_offset = 1
        else:
            value_offset = 1 + len(names)
        value = word[value_offset:] or None
    else:
        names = [get_option_name(word, spec)]
        if word != names[0]:
            value = word[len(names[0]) + 1 :]
        else:
            value = None
    last_name = names.pop()
    takes_value = last_name in value_options or _is_chdir_option(last_name, spec, value_options)
    options = (*(Option(name, None) for name in names), Option(last_name, value))
    return options, takes_value and value is None


def has_only_listed_options(arguments: ParsedArguments, spec: CommandSpec) -> bool:
    """Return whether `spec` lists every option, for commands whose every effect must be known."""
    for name, value in arguments.option_pairs:
        if value is None:
            listed = spec.flags
        else:
            listed = spec.declared_values
        if name not in listed:
            return False
    return True


def has_option(arguments: ParsedArguments, names: Sequence[str]) -> bool:
    """Return whether `arguments` has one of `names`, in full or abbreviated."""
    for option in arguments.options:
        if option in names:
            return True
        is_abbreviation = option[:2] == "--" and len(option) > 4
        if is_abbreviation and any(name.startswith(option) for name in names):
            return True
    return False


def get_option_name(word: str, spec: CommandSpec) -> str:
    name = word.partition("=")[0]
    if spec.style == "single":
        return name.partition(":")[0]
    return name


def is_option_bundle(word: str, spec: CommandSpec) -> bool:
    return word[1:2] != "-" and spec.style != "single"


def _split_bundle(word: str, value_options: frozenset[str]) -> list[str]:
    """Return the short options in `word`, up to the first that is in `value_options`."""
    names = []
    for letter in word[1:]:
        if not letter.isalnum():
            break
        names.append(f"-{letter}")
        if names[-1] in value_options:
            break
    return names


def _is_chdir_option(option: str, spec: CommandSpec, value_options: frozenset[str]) -> bool:
    if not spec.chdir or spec.chdir_is_leading or option in value_options:
        return False
    if option in spec.chdir:
        return True
    if spec.style != "gnu" or option[:2] != "--" or option in spec.flags | spec.values:
        return False
    return any(name.startswith(option) for name in spec.chdir)


@lru_cache(maxsize=4000)
def find_risky_option(
    word: str, spec: CommandSpec, *, before_subcommand: bool
) -> RiskyOption | None:
    """Return the risky option or operand pattern of `spec` that `word` matches, if any."""
    is_option = word[:1] == "-"
    for risky_option in spec.risky_options:
        if risky_option.is_leading and not before_subcommand:
            continue
        for name in risky_option.names:
            if (name[0] == "-") == is_option and _match_option(word, name, spec):
                return risky_option
    return None


def _match_option(word: str, name: str, spec: CommandSpec) -> bool:
    if name[0] != "-":
        return match_wildcard(name.split("*"), word)
    if name[2:] == "*" and name[1] != "-":  # `-o*` narrows only the guard
        name = name[:2]
    word_name = word.partition("=")[0]
    if word_name == name or ("*" in name and match_wildcard(name.split("*"), word)):
        return True
    if get_option_name(word, spec) in spec.flags or word_name in spec.values:
        return False
    if spec.style == "single":
        if len(name) == 2 and word.startswith(name):
            return True
        return get_option_name(word, spec).lstrip("-") == name.lstrip("-")
    if not is_option_bundle(word, spec):
        return spec.style == "gnu" and len(word_name) > 2 and name.startswith(word_name)
    if len(name) == 2:
        return name in _split_bundle(word, spec.declared_values)
    return name[1] != "-" and word.startswith(name)


def count_leading_option_words(words: Sequence[str], spec: CommandSpec) -> int:
    """Return how many of `words` a safe option before a subcommand occupies, or 0 for none."""
    word = words[0]
    if has_optional_number(words, spec):
        return 2
    if word in spec.flags:
        return 1
    if any("*" in flag and match_wildcard(flag.split("*"), word) for flag in spec.flags):
        return 1
    name, equals, _ = word.partition("=")
    if name in spec.values or name in spec.chdir:
        if equals:
            return 1
        return 2
    if name in spec.flags:
        return 1
    if word[:1] != "-" or len(word) <= 2 or not is_option_bundle(word, spec):
        return 0
    are_flags = all(f"-{letter}" in spec.flags for letter in word[1:])
    return int(are_flags or word[:2] in spec.values)


def is_safe_setting(words: Sequence[str], spec: CommandSpec) -> bool:
    """Return whether `words` are an option and a setting that `spec` lists, as `-c color.ui=0`."""
    text = " ".join([words[0], *map(str.lower, words[1:])])
    return len(words) == 2 and any(
        match_wildcard(pattern.split("*"), text) and pattern.startswith(f"{words[0]} ")
        for pattern in spec.safe_settings
    )


def has_optional_number(words: Sequence[str], spec: CommandSpec) -> bool:
    """Return whether `words` start like make's `-j 4`, whose value can only be a number."""
    return len(words) > 1 and words[0] in spec.optional_numbers and words[1].isdigit()


def is_spec_option_negated(words: Sequence[str], spec: CommandSpec) -> bool:
    """Return whether `words` may negate the option that names `spec`: `--list --list=false`."""
    option = spec.name.rpartition(" ")[2]
    if option[0] != "-":
        return False
    for word in words:
        negated = word.removeprefix("--no-")[: len(option) - 1]
        if word.startswith("--no-") and negated and option.lstrip("-").startswith(negated):
            return True
        if word[:1] == "-" and word.partition("=")[2].lower() in _FALSE_VALUES:
            return True
    return False


def list_discard_rows(words: Sequence[str], spec: CommandSpec) -> list[SpecTable]:
    """Return the rows of `spec.discards` that apply to `words`, the whole command line."""
    if not spec.discards:
        return []
    names = {*words, *spec.name.split()}
    for word in words:
        if word[:1] == "-" and is_option_bundle(word, spec):
            names.update(_split_bundle(word, spec.values))

    def match_condition(condition: str) -> bool:
        return all(
            any(match_wildcard(pattern.split("*"), name) for name in names)
            for pattern in condition.split()
        )

    return [
        row
        for row in spec.discards
        if any(map(match_condition, row.get("when", [""])))
        and not any(map(match_condition, [*row.get("unless", ()), "--help"]))
    ]
