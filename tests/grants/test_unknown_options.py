"""The hook's decision on options that the catalog does not list, and on argument files."""

import json

import pytest


@pytest.fixture(autouse=True)
def create_files(tree, get_refusal, write_policy):
    write_policy("read-project", "run-checks", "temporary-files")
    (tree / "tests").mkdir(exist_ok=True)
    for name in ("notes.md", "options.txt", "tests/test_cart.py", "tsconfig.json"):
        (tree / name).write_text("{}\n")
    scripts = {"test": "pytest", "lint": "mypy --new-summary=notes.md"}
    (tree / "package.json").write_text(json.dumps({"scripts": scripts}))


@pytest.mark.parametrize(
    "command",
    [
        "go build -debug-trace=notes.md ./...",
        "go build --debug-trace notes.md ./...",
        "go build -gcflags=-cpuprofile=notes.md ./...",
        "go build -gcflags '-N -cpuprofile notes.md' ./...",
        "pytest --new-log notes.md",
        "pytest --new-log=xml:notes.md",
        "pytest --new-directory=.",
        "pytest -qZnotes.md",
        "pytest -qZ tests",
        "cd tests && timeout 9 pytest --new-log=test_cart.py",
        'for name in new.md notes.md; do pytest --new-log "$name"; done',
        "cargo clippy -- --emit=link=notes.md",
        "npm test -- --new-log=notes.md",
        "npm run lint",
        "hexyl --new-log=/opt/missing.txt notes.md",
    ],
)
def test_unlisted_option_with_a_path_is_refused(get_refusal, command):
    assert "is not known" in get_refusal(command)


@pytest.mark.parametrize(
    "command",
    [
        "pytest @options.txt",
        "npm test -- @options.txt",
        "echo --basetemp=tests > /tmp/missing-options.txt; mypy @/tmp/missing-options.txt",
        "pytest -o addopts=--basetemp=tests",
        "pytest -oaddopts=@options.txt",
        "pytest --override-ini='addopts=-q --basetemp=tests'",
        "pytest -o cache_dir=tests --cache-clear",
    ],
)
def test_injected_options_are_refused(get_refusal, command):
    assert "more options" in get_refusal(command)


@pytest.mark.parametrize(
    "command",
    [
        "pytest -xvs tests/test_cart.py --cov=tests --new-flag --new-count 3",
        "pytest --new-log=missing.md",
        "pytest -o addopts= tests",
        "mypy --strict --config-file notes.md tests",
        "ruff check --new-flag .",
        "tsc -p tsconfig.json",
        "go build -ldflags '-X main.version=1' ./...",
        "rg -n @notes.md notes.md",
        "git diff --stat notes.md",
    ],
)
def test_common_options_are_approved(get_refusal, command):
    assert get_refusal(command) is None
