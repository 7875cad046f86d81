"""The locations and the kinds of the files that development tools regenerate."""

import os
import re
from collections.abc import Iterable
from functools import cache

# Only a tool writes to these directories, so their files may be of any kind.
PRIVATE_DIRECTORIES = frozenset(
    """node_modules site-packages __pycache__ .mypy_cache .ruff_cache .pytest_cache .hypothesis
    .tox .nox .next .nuxt .turbo .svelte-kit .parcel-cache .vite .astro .docusaurus .nyc_output
    .gradle .dart_tool .zig-cache htmlcov XCBuildData DerivedData CMakeFiles
    playwright-report storybook-static""".split()
)
# These are private only inside a default output directory.
_NESTED_PRIVATE_DIRECTORIES = ("intermediates", "jacoco")
# These are private only directly inside the directory that their first component names.
_PRIVATE_SUBDIRECTORIES = frozenset(
    """target/classes target/test-classes target/doc target/generated-sources target/maven-status
    target/generated-test-sources target/surefire-reports target/streams build/classes
    build/generated build/kotlin build/test-results .build/checkouts .build/repositories""".split()
)
_CARGO_PROFILE_DIRECTORIES = ("deps", "incremental", "build", ".fingerprint")
# A tool marks the root of its output with one of these files.
MARKER_FILES = ("CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg", "build.ninja", ".rustc_info.json")
# Default output directories, in which people also store files.
SHARED_DIRECTORIES = frozenset(
    "dist build out target coverage .cache .output _build _site bin obj test-results".split()
)
# Without one of these manifests, `out` is no tool's default.
OUT_MANIFESTS = ("package.json", "build.gradle", "build.gradle.kts", "foundry.toml")

_ARTIFACT_NAMES = frozenset(
    """.coverage .eslintcache .stylelintcache .DS_Store coverage.xml coverage.json coverage.html
    coverage.txt coverage.out cover.out junit.xml lcov.info a.out""".split()
)
_ARTIFACT_SUFFIXES = (".pyc", ".pyo", ".o", ".class", ".tsbuildinfo", ".gcda", ".gcno")
_LOG_SUFFIXES = (".log", ".out", ".junitxml", ".prof", ".cov", ".coverprofile", ".lcov", ".pid")
_OUTPUT_SUFFIXES = tuple(
    """.js .mjs .cjs .map .d.ts .d.mts .d.cts .css .html .json .xml .wasm .a .so .dylib .dll .lib
    .exe .pdb .obj .d .rlib .rmeta .jar .war .whl .tar.gz .tgz .js.gz .css.gz .br .beam .app
    .woff .woff2 .ttf .eot .svg .ico .png .webp .webmanifest .info .lst .properties .cache .tap
    .sarif .stamp .tmp .doctree .inv .cmake .ninja .LICENSE.txt""".split()
)
# People save files of these kinds beside a build's own, in a directory with one of these names.
_ASSET_SUFFIXES = (".json", ".xml", ".html", ".svg", ".png", ".webp")
_BUILD_DIRECTORIES = ("dist", "build", "out", "target", "bin")
_BUILT_ASSET_NAME = r"^index\.html$|(?:^|[.-])(?=\d*[a-f])[\da-f]{8,}\."  # or has a content hash
_BUILD_SECONDS = 60  # the most by which the times of one build's files are taken to differ
_COMPILED_SUFFIXES = (".d.ts", ".d.mts", ".d.cts", ".map", ".tap", ".sarif", ".stamp")
_GENERATOR_NOTICES = (b"DO NOT EDIT", b"@generated")
_CONTENT_SIGNATURES = (
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",  # Mach-O
    b"\xca\xfe\xba\xbe",  # universal Mach-O
    b"MZ\x90\x00",  # PE
    *(b"mode: set\n", b"mode: count\n", b"mode: atomic\n"),  # a Go coverage profile
)
_REPORT_MARKERS = (
    *(b"<testsuite", b"<coverage", b"<checkstyle", b"<TestRun", b"<BugCollection", b"//JACOCO//"),
    *(b'name="generator"', b"Code coverage report", b'id="head-title"', b"sarif"),
    *(b'"numFailedTestSuites"', b'"numTotalTestSuites"', b'"filePath"', b'"branch_coverage"'),
    *(b'"exitcode"', b'"statementMap"', b'"machine_info"', b'"generated_at"'),
    b'","Action":"start"',  # `go test -json`
)
_DATA_DIRECTORIES = frozenset(
    """state data db database storage store wal journal archive archives backup backups audit
    records recordings captures measurements experiments""".split()
)
_GENERATOR_NAMES = frozenset(["gen", "generated", "__generated__", "cjs", "esm"])


def is_private_directory(directory: str) -> bool:
    *parents, name = directory.split(os.sep)
    if name in _NESTED_PRIVATE_DIRECTORIES:
        return not SHARED_DIRECTORIES.isdisjoint(parents[-2:])
    if name in _CARGO_PROFILE_DIRECTORIES and "target" in parents[-3:-1]:
        return parents[-1] in ("debug", "release")
    if parents[-1:] == ["build"] and (name == "lib" or name.startswith(("lib.", "bdist."))):
        return os.path.isfile(os.sep.join([*parents[:-1], "setup.py"]))  # setuptools writes these
    if "/".join([*parents[-1:], name]) in _PRIVATE_SUBDIRECTORIES:
        return True
    return name in PRIVATE_DIRECTORIES or name.endswith(".egg-info")


def is_artifact(path: str) -> bool:
    """Return whether `path` has a name that only a tool uses, in whichever directory."""
    name = os.path.basename(path)
    return name in _ARTIFACT_NAMES or name.endswith(_ARTIFACT_SUFFIXES)


def is_log(path: str) -> bool:
    return path.endswith(_LOG_SUFFIXES)


def is_application_log(path: str) -> bool:
    """Return whether `path` is where a running application keeps the record of past events."""
    return os.path.basename(os.path.dirname(path)) in ("log", "logs")


def is_stored_log(path: str, checkout: str | None) -> bool:
    """Return whether `path` is a log in a directory of persistent data inside `checkout`."""
    if not checkout or not path.endswith(".log"):
        return False
    directories = os.path.relpath(path, checkout).lower().split(os.sep)[:-1]
    is_diagnostic = not {"log", "logs", "tmp", *SHARED_DIRECTORIES}.isdisjoint(directories)
    return not is_diagnostic and not _DATA_DIRECTORIES.isdisjoint(directories)


def is_bookkeeping_file(path: str) -> bool:
    """Return whether `path` is named like a tool's own record at the root of its output."""
    name = os.path.basename(path)
    return name in (*MARKER_FILES, "Makefile") or name.startswith(".")


def has_output_suffix(path: str) -> bool:
    """Return whether builds write files with the suffix of `path`. People may do so too."""
    return path.endswith(_OUTPUT_SUFFIXES)


def find_foreign_assets(paths: Iterable[str]) -> set[str]:
    """Return those of `paths` that are assets at the root of a build's output, but not from it.

    A build writes its assets together with other entries, such as its bundle or `index.html`.
    """
    list_build_times = cache(_list_build_times)
    foreign_paths = set()
    for path in filter(lambda path: path.endswith(_ASSET_SUFFIXES), paths):
        directory, name = os.path.split(path)
        if os.path.basename(directory) not in _BUILD_DIRECTORIES or not _is_plain_asset(name):
            continue
        try:
            modified_time, build_times = os.path.getmtime(path), list_build_times(directory)
            is_built = any(abs(time - modified_time) <= _BUILD_SECONDS for time in build_times)
        except OSError:
            is_built = False
        if not is_built and not is_tool_written(path):
            foreign_paths.add(path)
    return foreign_paths


def _list_build_times(directory: str) -> set[int]:
    """Return the modification times, in seconds, of the entries of `directory` but its assets."""
    with os.scandir(directory) as entries:
        return {
            int(entry.stat(follow_symlinks=False).st_mtime)
            for entry in entries
            if not _is_plain_asset(entry.name) and entry.name != ".DS_Store"
        }


def _is_plain_asset(name: str) -> bool:
    """Return whether `name` is that of an asset, and does not show that a build wrote it."""
    return name.endswith(_ASSET_SUFFIXES) and not re.search(_BUILT_ASSET_NAME, name)


def is_generator_path(path: str) -> bool:
    """Return whether the project-relative `path` is where code generators write by default."""
    return not _GENERATOR_NAMES.isdisjoint(
        os.path.splitext(path)[0].replace(".", os.sep).split(os.sep)
    )


def is_vendored(path: str) -> bool:
    """Return whether `path` is unchanged since `go mod vendor`, which writes modules.txt last."""
    project, separator, _ = path.rpartition(f"{os.sep}vendor{os.sep}")
    try:
        module_list = f"{project}{separator}modules.txt"
        return bool(separator) and os.path.getmtime(path) <= os.path.getmtime(module_list)
    except OSError:
        return False


def is_tool_written(path: str) -> bool:
    """Return whether the name or the first bytes of `path` show that a tool wrote it."""
    if is_artifact(path) or is_log(path) or path.endswith(_COMPILED_SUFFIXES):
        return True
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            header = file.read(512)
    except OSError:
        return False
    is_report = header.startswith((b"<", b"{", b"[")) and any(
        marker in header for marker in _REPORT_MARKERS
    )
    has_notice = any(notice in header for notice in _GENERATOR_NOTICES)
    return is_report or has_notice or header.startswith(_CONTENT_SIGNATURES)
