"""Programs that pick another script of package.json and run it, such as `run-script-os`.

What is read for each program in the script `test`:

- `run-script-os`, `per-env`, `by-node-env`: Every `test:*` script, with the arguments.
- `npm-run-all`, `run-s`, `run-p`: The scripts that match each name or pattern.
- `concurrently`: Each text, with `npm:lint`, `node:lint` and the like written out.
- `wireit`: The command and the dependencies under the key `wireit`.
- Any program that is not understood, such as `is-ci a b`: The scripts that its arguments name, and
  platform variants such as `test:linux`. If it has no arguments, every `test:*` script.

`nps`, `scripty`, `better-npm-run`, `cross-os`, `ntl` and `npm-watch` take their commands from
places that are not read. A script that uses one stays `unknown`, however often you run it. `pnpm
run /regex/` is `dangerous`.
"""

import shlex
from bisect import bisect_left
from collections.abc import Sequence

from allowminer.analysis.result import ExecutedCommand, sanitize_for_parser
from allowminer.catalog.risk import Rating
from allowminer.lazy_regex import compile_lazily

# These run `NAME:SUFFIX` for the script NAME, and pass their arguments on to it.
_SUFFIX_DISPATCHER = compile_lazily(
    r"(?:^|/)(?:run-script-os|run-os|per-env|by-node-env)(?:$|[@/.])"
)
# These take their commands from a file or key that is not read.
_OPAQUE_DISPATCHER = compile_lazily(
    r"(?:^|/)(nps|p-s|scripty|better-npm-run|bnr|cross-os|ntl|npm-watch)(?:$|[@/.])"
)
_PLATFORM_SUFFIX = compile_lazily(
    r":(?:default|nix|unix|posix|linux|darwin|macos|mac|win|win32|windows)$"
)
_WORD_SEPARATOR = compile_lazily(r"[\s,=]+")


def find_dispatched_commands(
    executed: ExecutedCommand, script: str, script_names: Sequence[str]
) -> list[str]:
    """Return an `npm run` command for each of `script_names` that `executed` may start.

    It is a command of the script named `script`, and `script_names` is sorted. No list of
    dispatchers is complete, so any program that is not understood may run the scripts that its
    arguments name, and the variants of `script` for a platform. Without arguments it may run any
    variant.
    """
    if not executed.residual_risk.is_unresolved or executed.invocation.runs == "task":
        return []
    words = [sanitize_for_parser(word) for word in executed.words]
    variants = _find_with_prefix(script_names, f"{script}:")
    for index, word in enumerate(words):
        if _SUFFIX_DISPATCHER.search(word):
            return [
                shlex.join(["npm", "run", name, "--", *words[index + 1 :]]) for name in variants
            ]
    if len(words) > 1:
        variants = list(filter(_PLATFORM_SUFFIX.search, variants))
    names = list(variants)
    for argument in filter(None, _WORD_SEPARATOR.split(" ".join(words[1:]))):
        prefix, wildcard, _ = argument.partition("*")
        candidates = _find_with_prefix(script_names, prefix)
        if wildcard and ":" in prefix:
            names += candidates
        elif argument in candidates[:1] and argument != script:
            names.append(argument)
    return [shlex.join(["npm", "run", name]) for name in names]


def _find_with_prefix(sorted_names: Sequence[str], prefix: str) -> Sequence[str]:
    start = bisect_left(sorted_names, prefix)
    return sorted_names[start : bisect_left(sorted_names, f"{prefix}\U0010ffff", start)]


def rate_opaque_dispatcher(executed: ExecutedCommand) -> Rating | None:
    """Return a rating that repeated use does not lower, if `executed` runs an opaque dispatcher."""
    if executed.residual_risk.is_unresolved:
        for word in executed.words:
            if match := _OPAQUE_DISPATCHER.search(word):
                return Rating("unknown", f"lets {match[1]} pick commands that are not understood")
    return None
