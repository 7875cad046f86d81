"""Installation directories of language toolchains. Selecting one changes only a version."""

import os

from allowminer import config_paths
from allowminer.git import worktrees
from allowminer.heuristics.directories import ProjectPaths
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import is_subpath, to_posix_path

_HOME = r"(?:~|/root|/home/[\w.-]+|(?:/[a-z])?/Users/[\w.-]+)"
_HOME_TOOLCHAINS = (
    r"\.(?:cargo|rustup|bun|deno|dotnet|nvm|volta|pyenv|rbenv|sdkman|asdf|jdks|local/bin)"
    r"|\.local/share/(?:mise|fnm|pnpm)|go/bin|Library/(?:Java|Android|pnpm)"
    r"|(?:mini|ana)(?:conda|forge)3?|micromamba|\.conda/envs|\.(?:venvs?|virtualenvs|pixi/bin)"
    r"|\.local/share/(?:virtualenvs|uv)|(?:\.cache|Library/Caches)/pypoetry/virtualenvs"
    r"|\.(?:rvm|ghcup|elan|swiftly|TinyTeX)|\.(?:config/)?composer/vendor/bin|flutter/bin"
)
_SYSTEM_TOOLCHAINS = r"/bin|/sbin|/usr|/opt/(?:homebrew|conda|venv)|/Library/(?:Java|TeX|Developer)"
_TOOLCHAIN_DIRECTORY = compile_lazily(
    rf"(?:{_HOME}/(?:{_HOME_TOOLCHAINS})|{_SYSTEM_TOOLCHAINS})(?:/[\w.@+-]+)*/?"
)
_SETUP_SCRIPTS = (
    "/.cargo/env",
    "/.nvm/nvm.sh",
    "/etc/profile.d/conda.sh",
    "/.sdkman/bin/sdkman-init.sh",
    "/.asdf/asdf.sh",
    "/.local/bin/env",
)
_PROGRAM_DIRECTORY = compile_lazily(r".*/(?:bin(?:/[\w-]+)?|shims|texbin|\.dotnet(?:/tools)?)")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_DEPENDENCY_SOURCE = compile_lazily(
    r"/(?:\.cargo/(?:registry|git/checkouts)|go/pkg/mod|\.rustup/toolchains|\.nuget/packages"
    r"|\.m2/repository|\.gradle/caches/modules-2|\.pub-cache/hosted|SourcePackages/checkouts"
    r"|lib/(?:python3[.\dt]*|node_modules|ruby/gems)|texmf-dist)(?:/|$)"
    r"|^/(?:usr|usr/local|opt/homebrew)/(?:include|go/src)(?:/|$)"
)


def is_toolchain_directory(path: str) -> bool:
    home = to_posix_path(config_paths.get_home_dir())
    if is_subpath(path, home):
        path = "~" + path.removeprefix(home)
    return ".." not in path and bool(_TOOLCHAIN_DIRECTORY.fullmatch(path))


def is_installation_directory(directory: str, cwd: str, project: ProjectPaths) -> bool:
    """Return whether `directory` holds the programs of a toolchain or of a Python environment.

    An environment does not count in a checkout, or among temporary or downloaded files.
    """
    path = project.resolve_path(directory, cwd)
    if not _PROGRAM_DIRECTORY.fullmatch(path) or project.contains_path(path, cwd):
        return False
    if ".." not in directory and is_toolchain_directory(path):
        return True
    root = os.path.dirname(os.path.realpath(os.path.join(cwd, directory)))
    if not any(os.path.exists(os.path.join(root, name)) for name in _ENVIRONMENT_MARKERS):
        return False
    is_transient = project.get_temporary_entry(to_posix_path(root)) or "/downloads/" in path.lower()
    return not is_transient and not worktrees.find_checkout_root(root)


def is_dependency_source(path: str) -> bool:
    """Return whether `path` is where a package manager or toolchain installs published code."""
    return bool(_DEPENDENCY_SOURCE.search(path))


def is_toolchain_setup_script(path: str) -> bool:
    """Return whether `path` is a script that a toolchain's installer tells its user to source."""
    return path.endswith(_SETUP_SCRIPTS) and is_toolchain_directory(path)
