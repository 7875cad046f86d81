"""The options that raise a command's risk, and the properties that are part of what it does."""

from collections.abc import Sequence

from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import EnvironmentAssignment
from allowminer.catalog.options import find_risky_option
from allowminer.catalog.risk import Rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.keywords import has_output_name
from allowminer.wildcard import match_wildcard

_PUBLISH_OPTIONS = ("deploy", "publish", "push", "upload")
_OUTPUT_OPTIONS = ("--outdir", "--outfile", "--outputdir", "--outputfile", "--basetemp")


def split_option(words: Sequence[str], index: int) -> tuple[str, str]:
    """Return the name and value of the option at `index`: `--name=value` or `--name value`."""
    name, equals, value = words[index].partition("=")
    return name, value if equals else "".join(words[index + 1 : index + 2])


def rate_arguments(words: Sequence[str]) -> Rating | None:
    """Return the risk that a script's arguments suggest: `build.sh deploy`."""
    for index in range(len(words)):
        name, value = split_option(words, index)
        normalized = "--" + name.lower().replace("-", "").partition(".")[0]
        if name[:2] == "--" and normalized in _OUTPUT_OPTIONS and not has_output_name(value):
            return Rating("dangerous", f"is given `{name}`, which may overwrite or empty any path")
    for argument in words:
        name, _, value = argument.removeprefix("--").partition("=")
        is_publishing = name in _PUBLISH_OPTIONS and value not in ("never", "false")
        if is_publishing or argument in ("release", "install"):
            return Rating("external", f"is given `{name}`, which sounds like publishing")
    return None


def add_risky_options(call: ResolvedCommand, spec: CommandSpec, words: Sequence[str]) -> None:
    """Add the risk of the options in `words`. Writing to /dev/null or build output has none."""
    if not spec.risky_options:
        return
    for index, word in enumerate(words):
        risky_option = find_risky_option(word, spec, before_subcommand=False)
        if not risky_option:
            continue
        if risky_option.is_operand_only and word[:1] != "-" and word not in call.arguments.operands:
            continue
        name, value = split_option(words, index)
        # In a bundle, the value may be the rest of the word.
        is_unbundled = name[:2] == "--" and any("*" in pattern for pattern in risky_option.names)
        is_unbundled |= name in risky_option.names or f"{name}*" in risky_option.names
        if is_unbundled and value == "/dev/null" and (risky_option.is_output or name == "-o"):
            continue
        if not is_unbundled or not risky_option.is_output or not value:
            call.add_risk(risky_option.rating)
        elif not has_output_name(value):
            call.add_path(value, "write", recursive=True)
            call.add_resource_risk(risky_option.rating)
            call.add_wildcard_risk(risky_option.rating)


def add_properties(call: ResolvedCommand, spec: CommandSpec, words: Sequence[str]) -> None:
    """Record each property such as `-Dx=y` as an assignment, unless `spec` lists it as free."""
    for option in spec.properties:
        for index, word in enumerate(words):
            if not word.startswith(option):
                continue
            text = word[len(option) :].lstrip("=") or "".join(words[index + 1 : index + 2])
            name, _, value = text.partition("=")
            if not any(
                match_wildcard(pattern.split("*"), name) for pattern in spec.free_properties
            ):
                call.assignments.append(EnvironmentAssignment(option + name, value))
