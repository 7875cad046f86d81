"""Recognizes a development server whose arguments choose only a port and a loopback address."""

from collections.abc import Sequence

from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.catalog.risk import Rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.keywords import has_risky_action
from allowminer.lazy_regex import compile_lazily

_LOOPBACK = r"(?:localhost|127\.0\.0\.1|::1|\[::1\])"
_ADDRESS = rf"{_LOOPBACK}(?::\d+)?"
# A relative path without `..`, or an import such as `app.main:app`.
_PROJECT_NAME = r"(?!.*\.\.)[\w.][\w./-]*(?::[A-Za-z_]\w*(?:\(\))?)?"
_HOST_OPTIONS = "--host --hostname --bind --binding --server.address --dev-addr -H -b -a".split()
# The options mean the same in every server that has them.
_VALUE_PATTERNS = {
    **dict.fromkeys(_HOST_OPTIONS, compile_lazily(_ADDRESS)),
    **dict.fromkeys("--port --server.port --workers -p -P".split(), compile_lazily(r"\d+")),
    **dict.fromkeys(
        "--app --app-dir --reload-dir --directory".split(), compile_lazily(_PROJECT_NAME)
    ),
    "--log-level": compile_lazily("critical|error|warn|warning|info|debug|trace"),
    "--server.headless": compile_lazily("true"),
}
_FLAGS = frozenset(
    """--reload --no-reload --noreload --factory --no-access-log --strictPort --turbo --turbopack
    --webpack --no-open --ci --watch --quiet --drafts --buildDrafts --livereload""".split()
)
_OPERAND = compile_lazily(
    rf"\d+|{_LOOPBACK}:\d+|(?=[A-Za-z_].*(?::[A-Za-z_]|\.py$)){_PROJECT_NAME}"
)


def rate_server(call: ResolvedCommand, spec: CommandSpec) -> Rating | None:
    """Return the rating of `call` if it starts one of the servers that `spec.serves` names."""
    parsed = _parse_arguments(call.remaining)
    if parsed is None:
        return None
    options, operands = parsed
    if any(option.name not in options for option in call.leading_options):
        return None
    words = [*spec.name.split(), *operands]
    name_lengths = [
        len(name.split()) for name in spec.serves if words[: len(name.split())] == name.split()
    ]
    if not name_lengths:
        return None
    operands = words[max(name_lengths) :]
    if not all(map(_OPERAND.fullmatch, operands)) or len(operands) > 1:
        return None
    if any(map(has_risky_action, [*operands, *options.values()])):
        return None
    if not spec.serves_directory:
        return Rating("unknown", spec.rating.reason, confidence="server")
    if call.in_script or options.keys().isdisjoint(_HOST_OPTIONS):
        return None  # by default it listens on every interface
    call.add_path(options.get("--directory", "."), "search")
    return Rating("unknown", "serves a directory on this machine", confidence="server")


def _parse_arguments(words: Sequence[str]) -> tuple[dict[str, str], list[str]] | None:
    """Return the option values and the operands, or None if an option is not listed here."""
    options: dict[str, str] = {}
    operands = []
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif name in _VALUE_PATTERNS:
            options[name] = value if equals else next(remaining, "")
            if not _VALUE_PATTERNS[name].fullmatch(options[name]):
                return None
        elif word not in _FLAGS:
            return None
    return options, operands
