"""The risk that options and operands add to the innermost program."""

from collections.abc import Sequence
from functools import lru_cache

from allowminer.analysis.resolution import paths, tasks
from allowminer.analysis.resolution.examples import find_example_arguments
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.resolution.risky_options import add_properties, add_risky_options
from allowminer.catalog.options import find_risky_option, is_spec_option_negated, split_arguments
from allowminer.catalog.risk import ANY_CODE, Rating, get_highest_risk, make_unresolved_rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.file_types import is_secret_file
from allowminer.heuristics.keywords import rate_subcommand_names
lazy from allowminer.analysis.resolution.find_exec import extract_find_commands
lazy from allowminer.analysis.resolution.inspections import inspect_command
lazy from allowminer.analysis.resolution.resolver import Resolver
lazy from allowminer.analysis.resolution.runner_targets import rate_test_targets
lazy from allowminer.analysis.resolution.servers import rate_server

HELP_ARGUMENTS = (("--help",), ("--version",))

_HELP_RATING = Rating("read", "prints its help or version")
_NEGATED_OPTION_RATING = Rating(
    "unknown", "has an option that may undo the one that makes it harmless"
)


def resolve_arguments(
    resolver: Resolver,
    call: ResolvedCommand,
    spec: CommandSpec,
    *,
    is_confined: bool,
    entered_count: int,
) -> None:
    """Add the effects of the remaining words to `call`.

    The first `entered_count` of the directories that they name have been entered already.
    """
    words = call.remaining
    call.spec, call.actions = spec, (spec.name,)
    if spec.manifest and not spec.runs:
        tasks.resolve_script_shortcut(resolver, call, spec)
        return
    if spec.runs_found and call.in_script:
        words = extract_find_commands(call, spec)
        call.words = (*call.words[: call.index], *words)
    call.arguments = split_arguments(words, spec)
    if spec.aliases and not call.arguments.operands and words not in HELP_ARGUMENTS:
        tasks.add_default_task(call, spec)
    for directory in call.arguments.directories[entered_count:]:
        resolver.change_directory(call, directory)
    call.add_wildcard_risk(_get_example_rating(spec))
    if spec.inspect:
        call.add_wildcard_risk(*_rate_risky_options(words, spec))
        inspect_command(call, spec)
    else:
        call.program_risk = _rate_program(resolver, call, spec)
        add_risky_options(call, spec, words)
        add_properties(call, spec, words)
        paths.add_arguments(call, spec)
    if spec.runs_tests and words:
        rate_test_targets(call, spec)
    if spec.runs_any_file:
        call.add_wildcard_risk(ANY_CODE._replace(example="scripts/deploy.js"))
    if words in HELP_ARGUMENTS and not _rate_risky_options(words, spec):
        call.program_risk = _HELP_RATING
    if spec.operands in ("files", "writes"):
        _rate_operands(resolver, call, spec, is_confined=is_confined)


@lru_cache(maxsize=1000)
def _get_example_rating(spec: CommandSpec) -> Rating:
    return spec.rating._replace(example=find_example_arguments(spec, spec.examples))


def _rate_program(resolver: Resolver, call: ResolvedCommand, spec: CommandSpec) -> Rating:
    if spec.serves and (server_rating := rate_server(call, spec)):
        return server_rating
    rating = spec.rating
    if spec.bare and (not call.arguments.operands or _has_single_input(call, spec)):
        rating = Rating(spec.bare, spec.rating.reason)
    if rating.is_safe and is_spec_option_negated(call.remaining, spec):
        return _NEGATED_OPTION_RATING
    if rating.risk == "unknown" and resolver.catalog.has_subcommands(spec.name):
        unlisted = make_unresolved_rating(rating.reason)
        if call.in_script:
            return get_highest_risk(
                unlisted, rate_subcommand_names(call.words[call.index - 1 :], in_script=True)
            )
        return unlisted
    return rating


def _has_single_input(call: ResolvedCommand, spec: CommandSpec) -> bool:
    """Return whether the last word is certainly the only operand.

    A glob may match two files, and an option after the input may be parsed as the output.
    """
    last_word = call.words[-1]
    if not spec.one_input or call.arguments.operands != (last_word,):
        return False
    for value in call.arguments.values:
        if not value.lstrip("-+")[:1].isdigit() or not value.lstrip("-+").isalnum():
            return False  # it may be the input, after an option that is not listed
    return not any(character in last_word for character in "*?[{$")


def _rate_risky_options(words: Sequence[str], spec: CommandSpec) -> list[Rating]:
    risky_options = (find_risky_option(word, spec, before_subcommand=False) for word in words)
    return [risky_option.rating for risky_option in risky_options if risky_option]


def _rate_operands(
    resolver: Resolver, call: ResolvedCommand, spec: CommandSpec, *, is_confined: bool
) -> None:
    """Add the risk of a program that prints or changes the files that its operands name."""
    operands = call.arguments.operands
    prints_files = spec.operands == "files"
    if not is_confined:
        verb = "print" if prints_files else "change"
        call.add_wildcard_risk(Rating("dangerous", f"can {verb} any file", "~/.ssh/id_ed25519"))
        if not all(resolver.project.contains_path(operand, call.cwd) for operand in operands):
            call.add_resource_risk(Rating("unknown", "reaches outside the project"))
    if prints_files and (spec.inspect or not is_confined) and any(map(is_secret_file, operands)):
        call.add_resource_risk(Rating("dangerous", "prints a file of secrets"))
