"""The grant `install-listed`: installing what a manifest or lock file lists, and nothing new."""

import posixpath
from collections.abc import Iterable
from typing import Literal

from allowminer.analysis import filesystem
from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext, ExecutedCommand
from allowminer.catalog.options import ParsedArguments
from allowminer.evidence.call import get_command_name, get_effective_cwd, has_leading_options
from allowminer.grants.requirements import (
    ApprovalRefusedError,
    Requirement,
    make_out_of_bounds_error,
)
from allowminer.heuristics.install_scripts import INSTALL_SCRIPTS, is_git_hook_setup
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.task_runners.files import ManifestError, read_text

_NEW_PACKAGE = "installing a package by name"
_COMMON_OPTIONS = "-q --quiet -s --silent -v --verbose --no-progress --no-color --offline"
_NODE_OPTIONS = """--frozen-lockfile --no-frozen-lockfile --immutable --ignore-scripts
    --prefer-offline --no-audit --no-fund --legacy-peer-deps --lockfile-only --package-lock-only
    --omit --include --production --filter -F -w --workspace --workspaces -r --recursive --loglevel
    --reporter"""
_NO_SCRIPTS_OPTIONS = ("--ignore-scripts", "--no-scripts")
_PIP_OPTIONS = "-r --requirement -e --editable --no-deps --no-cache-dir --disable-pip-version-check"
_GROUP_OPTIONS = """--dev --no-dev -d -E --extra --extras --all-extras -G --group --all-groups
    --with --without --only --no-root -n --no-interaction"""

# The options allowed for each command, in addition to `_COMMON_OPTIONS`.
ALLOWED_OPTIONS = {
    **dict.fromkeys(("npm ci", "npm clean-install", "npm install", "npm i"), _NODE_OPTIONS),
    **dict.fromkeys(
        ("pnpm install", "pnpm i", "yarn install", "bun install", "bun i"), _NODE_OPTIONS
    ),
    **dict.fromkeys(("pip install", "uv pip install"), _PIP_OPTIONS),
    "uv sync": f"{_GROUP_OPTIONS} --frozen --locked --package --all-packages --inexact",
    **dict.fromkeys(("poetry install", "pdm install", "pdm sync"), _GROUP_OPTIONS),
    **dict.fromkeys(("pipenv install", "pipenv sync"), "--dev -d --deploy --ignore-pipfile"),
    "bundle install": "--local --without -j --jobs --frozen",
    "composer install": "--no-dev -n --no-interaction --prefer-dist --no-scripts",
    "dotnet restore": "--locked-mode --nologo",
    "cargo fetch": "--locked",
    **dict.fromkeys(("dotnet tool restore", "go mod tidy", "go mod download", "mix deps.get"), ""),
    **dict.fromkeys(("pod install", "dart pub get", "flutter pub get", "deno install"), ""),
}

_REQUIREMENTS_FILE = compile_lazily(
    r"(?:\./)?(?:\w[\w-]*/)*(?:[\w-]*requirements[\w.-]*|requirements/[\w-]+)\.(?:txt|in)"
)
_INCLUDE_OPTION = compile_lazily(r"(?:--requirement|--constraint|-r|-c)[=\s]*(\S+)")
# These leave the source of the packages as it is, which an index or a link option would change.
_REQUIREMENT_OPTION = compile_lazily(
    r"-e|--(?:editable|hash|pre|no-binary|only-binary|prefer-binary|require-hashes|no-index)\b"
)
_LOCAL_PACKAGE = compile_lazily(r"\.(?:/\w[\w/-]*)?(?:\[[\w,-]+\])?")
_DOTNET_PROJECT = compile_lazily(r"[\w./-]+\.(?:slnx?|[cf]sproj)")


def is_install(command: ExecutedCommand) -> bool:
    if get_command_name(command) not in ALLOWED_OPTIONS or has_leading_options(command):
        return False
    return command.residual_risk.risk != "dangerous"


def check_install(command: ExecutedCommand, analyzer: Analyzer) -> list[Requirement]:
    """Return the requirement of the install `command`. Raise if it adds a package or is risky."""
    name, cwd = get_command_name(command) or "", get_effective_cwd(command)
    arguments = command.invocation.arguments
    is_pip = name.endswith("pip install")
    for option, value in arguments.option_pairs:
        if option not in f"{_COMMON_OPTIONS} {ALLOWED_OPTIONS[name]}".split():
            raise make_out_of_bounds_error(f"`{name}` with {option}")
        if is_pip and value:
            _check_pip_value(option, value, cwd)
    for operand in arguments.operands:
        is_local_package = is_pip and _LOCAL_PACKAGE.fullmatch(operand)
        is_local_project = name == "dotnet restore" and _DOTNET_PROJECT.fullmatch(operand)
        if not is_local_package and not is_local_project:
            raise make_out_of_bounds_error(_NEW_PACKAGE)
    _check_script_commands(name, command.children)  # the commands of an alias
    if not _skips_install_scripts(arguments):
        if ALLOWED_OPTIONS[name] == _NODE_OPTIONS:
            _check_install_scripts("npm", cwd, analyzer)
        if name == "composer install":
            _check_install_scripts("composer", cwd, analyzer)
    return [Requirement("install-listed", command=name)]


def _check_pip_value(option: str, value: str, cwd: str) -> None:
    """Raise unless the `value` of pip's `option` is a requirements file or a local package."""
    is_file = option in ("-r", "--requirement")
    if not (_REQUIREMENTS_FILE if is_file else _LOCAL_PACKAGE).fullmatch(value):
        raise make_out_of_bounds_error(_NEW_PACKAGE)
    if is_file:
        _check_requirements_file(value, cwd, set())


def _skips_install_scripts(arguments: ParsedArguments) -> bool:
    """Return whether an option turns off the install scripts, unlike `--ignore-scripts=false`."""
    values = {value for name, value in arguments.option_pairs if name in _NO_SCRIPTS_OPTIONS}
    return bool(values) and values <= {None, "true"}


def _check_install_scripts(
    runner: Literal["npm", "composer"], directory: str, analyzer: Analyzer
) -> None:
    """Raise if a lifecycle script of the manifest in `directory` runs a risky command."""
    for script in analyzer.manifests.list_task_names(runner, directory):
        if script in INSTALL_SCRIPTS:
            for run_command in analyzer.analyze(
                f"{runner} run {script}", AnalysisContext(directory)
            ).commands:
                if run_command.residual_risk.confidence == "not understood":
                    raise ApprovalRefusedError("not understood", run_command.residual_risk.reason)
                _check_script_commands(script, run_command.children)


def _check_script_commands(script: str, commands: Iterable[ExecutedCommand]) -> None:
    for command in commands:
        rating = command.invocation.rating
        is_risky = (
            rating.risk in ("external", "dangerous")
            and get_command_name(command) not in ALLOWED_OPTIONS
        )
        if is_risky and not is_git_hook_setup(command.words):
            raise ApprovalRefusedError(
                "out of bounds", f"it runs `{script}`, which {rating.reason}"
            )


def _check_requirements_file(name: str, directory: str, visited: set[str]) -> None:
    """Raise if the requirements file `name`, or one that it includes, has an unknown option."""
    path = filesystem.resolve_real_path(name, directory)
    if path in visited or ("://" not in name and not filesystem.exists(path)):
        return
    visited.add(path)
    try:
        lines = read_text(filesystem.to_native_path(path)).splitlines()
    except ManifestError as error:
        raise ApprovalRefusedError(
            "not understood", "a requirements file cannot be read"
        ) from error
    for line in map(str.strip, lines):
        if include := _INCLUDE_OPTION.match(line):
            _check_requirements_file(include[1], posixpath.dirname(path), visited)
        elif line.startswith("-") and not _REQUIREMENT_OPTION.match(line):
            raise ApprovalRefusedError(
                "not understood", f"{posixpath.basename(path)} has an option that is not known"
            )
