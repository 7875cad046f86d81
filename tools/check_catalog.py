"""Compares the catalog's options with the help text of the installed programs.

Usage: python -m tools.check_catalog [PROGRAM ...]

For each `read` or `project` entry, it reports the options that take a path or a command and that
the entry does not list, and the entry's options that no help text of the program mentions. Help
texts omit some options, so the report is for review and does not set the exit status.

Some findings are expected: an option that writes stays unlisted where it needs no guard, and help
texts omit the options of plugins, of BSD variants and of other versions. `git log -h` and `tsc
--help` show only a few options.

The main `read` and `project` entries of these programs were compared with their help text, manual
or source:

- Python: uv, pip, Poetry, pytest, coverage, tox, nox, Ruff, mypy, ty, Pyrefly, Black, isort,
  Flake8, Pylint, pycln, pyproject-fmt, toml-sort, xenon, complexipy, doc8, rstcheck, sphinx-lint,
  check-jsonschema, check-manifest, pip-licenses, `pymarkdown scan`, `tach check`.
- JavaScript: pnpm, Bun, Deno, tsc, ESLint, Prettier, Biome, Oxlint, Stylelint, Jest, Vitest, Mocha,
  Playwright, Turborepo, Vite, webpack, esbuild, attw, textlint, ember-template-lint, solhint,
  sherif, license-checker, `redocly lint`, `spectral lint`, and in part jscpd and size-limit.
- Other languages: go, golangci-lint, Cargo without its extensions, dotnet, Maven and Gradle without
  their plugins, Bundler, Rake, RSpec, RuboCop, `ruby -c`, `luac -p`, gdlint, gdformat, and in part
  cmake-format and cmake-lint.
- Version control: Entire's read-only subcommands.
- Task runners: make, just, Task, mise, rtk.
- Containers and clouds: docker without Buildx, Compose, kubectl, Helm, and in part aws, az and
  gcloud.
- Documents and media: pdfTeX, latexmk, chktex, kpsewhich, tectonic, `typst compile`, msgfmt,
  pdfinfo, pdffonts, pdftotext, pdftoppm, ffprobe, mediainfo, pngcheck, rsvg-convert.
- Data: xmllint, csvcut, csvstat, in2csv, gron, hexyl, dust, cloc.

The entries were compared with these versions on Linux:

- Unix: coreutils 9.1 (`cat`, `cut`, `env`, `head`, `ls`, `sleep`, `sort`, `tail`, `wc`), grep 3.8,
  sed 4.9, findutils 4.9.0, diffutils 3.8, ripgrep 15.2.0, curl 7.88.1, jq 1.6.
- Version control: git 2.39.5, gh 2.102.0.
- Python: Python 3.15.1, pytest 9.2.0, uv 0.12.21, conda 26.7.3, Ruff 0.17.9, mypy 2.5.0.
- JavaScript: Bun 1.5.0, pnpm 12.32.0, ESLint 10.18.0, Prettier 3.10.3, Vitest 5.1.2, tsc 7.1.2.
- Others: Go 1.26.3, Cargo 1.95.0, .NET 10.0.401, mise 2026.4.3, Composer 2.5.5.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from allowminer.catalog.specs import CommandCatalog, CommandSpec
from allowminer.catalog.unlisted_options import is_listed_option

DEFAULT_PROGRAMS = """grep git head tail sed gh cat python3 ls cut env mise bun wc find sort rg
    pytest sleep dotnet uv conda composer curl go""".split()
TIMEOUT_SECONDS = 30

_OPTION_NAME = re.compile(r"(?<![\w-])--?[A-Za-z0-9][\w.-]*(?<!\.)")
_OPTION_LINE = re.compile(r"\s+(-\S.*?)(?:\s{2,}|\t|$)(.*)")
_PATH_OR_COMMAND = re.compile(
    r"(?i)(?<!pro)file|path|dir(?!ect\b)|folder|command|cmd|prog|exec|(?<!de)script"
)
_GENERIC_VALUE = re.compile(r"(?i)\b(?:string|str|val|value|arg)s?\b")


def run_program(words: list[str], directory: str) -> str:
    """Return the output of `words`, run with `directory` as working and home directory."""
    environment = {
        "RUSTUP_HOME": os.path.expanduser("~/.rustup"),
        **os.environ,
        "HOME": directory,
        "NO_COLOR": "1",
        "COLUMNS": "200",
    }
    try:
        return subprocess.run(
            words,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired:
        print(f"{' '.join(words)}: timed out after {TIMEOUT_SECONDS} seconds")
        return ""


def list_help_commands(name: str) -> list[list[str]]:
    """Return the commands that print the options of the catalog entry `name`."""
    program, *subcommands = name.split()
    if program == "go":
        topics = [["build"], ["testflag"]] if subcommands == ["test"] else []
        return [["go", "help", *topic] for topic in (subcommands, *topics)]
    if program == "git" and subcommands:  # `--help` opens the manual
        return [["git", *subcommands, "-h"]]
    if program == "curl":
        return [["curl", "--help", "all"]]
    return [[program, *subcommands, "--help"]]


def iter_path_options(help_text: str) -> Iterator[tuple[list[str], str]]:
    """Yield the names and the help line of each option that takes a path or a command."""
    for line in help_text.replace("[no-]", "").splitlines():
        if not (match := _OPTION_LINE.fullmatch(line)):
            continue
        usage, description = match.groups()
        placeholder = _OPTION_NAME.sub("", usage)
        if _GENERIC_VALUE.search(placeholder):
            placeholder = f"{usage} {description}"
        if _PATH_OR_COMMAND.search(placeholder) and (names := _OPTION_NAME.findall(usage)):
            yield names, " ".join(line.split())


def list_catalog_options(spec: CommandSpec) -> set[str]:
    """Return the option names in `spec`, without patterns and bundles of short options."""
    names = {*spec.flags, *spec.values, *spec.chdir, *spec.safe_before_path}
    names.update(name for option in spec.risky_options for name in option.names)
    return {
        name
        for name in names
        if _OPTION_NAME.fullmatch(name)
        and (spec.style == "single" or name.startswith("--") or len(name) == 2)
    }


def iter_findings(program: str, catalog: CommandCatalog, directory: str) -> Iterator[str]:
    """Yield the lines of the report for `program`."""
    catalog_options: set[str] = set()
    documented_options: set[str] = set()
    reported_lines: set[str] = set()
    names = [program, *catalog.list_subcommands(program)]
    for spec in dict.fromkeys(filter(None, map(catalog.find_spec, names))):
        is_root = spec is catalog.find_spec(program)
        is_task = bool(spec.manifest and not spec.runs)  # `--help` would go to the project's script
        if not is_root and (not spec.rating.is_safe or is_task or " -" in spec.name):
            continue
        commands = list_help_commands(program if is_root else spec.name)
        help_text = "\n".join(run_program(words, directory) for words in commands)
        documented_options.update(_OPTION_NAME.findall(help_text.replace("[no-]", "")))
        catalog_options |= list_catalog_options(spec)
        # A runner or an inspected program is refused with any option that is not listed.
        if not spec.rating.is_safe or spec.runs or spec.inspect:
            continue
        for option_names, line in iter_path_options(help_text):
            is_listed = all(is_listed_option(name, spec) for name in option_names)
            if not is_listed and line not in reported_lines:
                reported_lines.add(line)
                yield f"  not in the catalog: {spec.name} {line[:120]}"
    if undocumented_options := sorted(catalog_options - documented_options):
        yield f"  not in the help: {' '.join(undocumented_options)}"


def main() -> None:
    catalog = CommandCatalog()
    for program in sys.argv[1:] or DEFAULT_PROGRAMS:
        if not catalog.find_spec(program) or not shutil.which(program):
            print(f"{program}: not installed, or not in the catalog")
            continue
        with tempfile.TemporaryDirectory() as directory:
            version_argument = "version" if program == "go" else "--version"
            version = run_program([program, version_argument], directory).strip().partition("\n")[0]
            print(f"{program}: {version}", *iter_findings(program, catalog, directory), sep="\n")


if __name__ == "__main__":
    main()
