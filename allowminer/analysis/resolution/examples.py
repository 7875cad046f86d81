"""Example arguments that demonstrate the highest risk that a wildcard matches."""

from collections.abc import Sequence

from allowminer.catalog.options import find_risky_option
from allowminer.catalog.risk import ANY_CODE, Rating, get_highest_risk
from allowminer.catalog.specs import CommandCatalog, CommandSpec, RiskyOption, Runs

RUN_EXAMPLES: dict[Runs, str] = {
    "command": "rm -rf src",
    "texts": "'rm -rf src'",
    "package": "any-package",
    "module": "http.server",
    "file": "/tmp/any-file",
    "script": "deploy",
    "scripts": "deploy",
    "tasks": "deploy",
}


def build_risky_option_example(risky_option: RiskyOption, spec: CommandSpec) -> str:
    """Return example arguments for `risky_option`, whose example may be for a related command."""
    example = risky_option.rating.example
    if arguments := find_example_arguments(spec, [example]):
        return arguments
    for command in sorted(risky_option.commands, key=len, reverse=True):
        if example.startswith(command + " "):
            example = example.removeprefix(command + " ")
            if spec.name in risky_option.commands:
                return example
            break
    words = example.split(" ")
    for index, word in enumerate(words):
        if (
            word.startswith("-")
            or find_risky_option(word, spec, before_subcommand=False) == risky_option
        ):
            return " ".join(words[index:])
    return instantiate_option_pattern(risky_option.names[0])


def instantiate_option_pattern(pattern: str) -> str:
    """Return a word that matches `pattern`, the name of a risky option or operand."""
    stem = pattern.strip("*")
    if stem[-1:].isalnum() or not pattern.endswith("*"):
        return stem.replace("*", "name")
    return stem.replace("*", "name") + "name"


def find_example_arguments(spec: CommandSpec, examples: Sequence[str]) -> str:
    """Return the arguments of the first of `examples` that starts with the name of `spec`."""
    for text in examples:
        if text.startswith(spec.name + " "):
            return text[len(spec.name) + 1 :]
    return ""


def compute_subcommand_ratings(spec: CommandSpec, catalog: CommandCatalog) -> list[Rating]:
    """Return the highest risk of each subcommand, with its words as the example."""
    ratings = []
    for name in catalog.list_subcommands(spec.name):
        if child := catalog.find_spec(name):
            rating = _rate_worst_case(child)
            example = f"{name[len(spec.name) + 1 :]} {rating.example}".strip()
            ratings.append(rating._replace(example=example))
    return ratings


def _rate_worst_case(spec: CommandSpec) -> Rating:
    if spec.runs:
        rating = ANY_CODE._replace(example=RUN_EXAMPLES[spec.runs[0]])
    else:
        rating = spec.rating._replace(example=find_example_arguments(spec, spec.examples))
    for risky_option in spec.risky_options:
        rating = get_highest_risk(
            rating,
            risky_option.rating._replace(example=build_risky_option_example(risky_option, spec)),
        )
    return rating
