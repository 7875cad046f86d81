"""Large and deep manifests: the work is linear in their size, and messages stay readable."""

import cProfile
import json
import pstats

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.task_runners import Manifests
from allowminer.task_runners.files import ManifestError, ManifestFiles
from allowminer.task_runners.tasks import TaskRequest

# By runner: the file's name, its header, and the text for each dependency of `test`.
TEMPLATES = {
    "poe": ("pyproject.toml", "[tool.poe.tasks]\ntest = LIST\n", 'NAME = "echo NAME"\n'),
    "pdm": ("pyproject.toml", "[tool.pdm.scripts]\ntest.composite = LIST\n", 'NAME = "echo"\n'),
    "mise": ("mise.toml", "[tasks]\ntest.depends = LIST\n", 'NAME = "echo NAME"\n'),
    "pixi": ("pixi.toml", "[tasks]\ntest.depends-on = LIST\n", 'NAME = "echo NAME"\n'),
    "make": ("Makefile", "test: WORDS\n", "vNAME = 1\nNAME: X = 1\nNAME:\n\techo NAME\n"),
    "just": ("justfile", "test: WORDS\n", "vNAME := '1'\nNAME:\n\techo NAME\n"),
    "task": ("Taskfile.yml", "tasks:\n  test: {deps: LIST}\n", "  NAME: echo NAME\n"),
}


def build_manifests(runner, names):
    if runner in TEMPLATES:
        file_name, header, task_template = TEMPLATES[runner]
        header = header.replace("LIST", json.dumps(names)).replace("WORDS", " ".join(names))
        return {file_name: header + "".join(task_template.replace("NAME", name) for name in names)}
    tasks = json.dumps({"test": {"dependsOn": names}} | {name: {} for name in names})
    return {
        "package.json": '{"workspaces": ["."], "scripts": '
        + json.dumps(dict.fromkeys(["test", *names], "echo"))
        + "}",
        "turbo.json": f'// A comment\n{{"tasks": {tasks},}}',
        "nx.json": f'{{"targetDefaults": {tasks}}}',
    }


def count_calls(directory, runner, task_count):
    directory.mkdir()
    names = [f"task{index}" for index in range(task_count)]
    for file_name, text in build_manifests(runner, names).items():
        (directory / file_name).write_text(text)
    profile = cProfile.Profile()
    manifests = Manifests(str(directory))
    plan = profile.runcall(manifests.expand_request, TaskRequest(runner, ("test",)), str(directory))
    assert len(plan.commands) >= task_count
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("runner", [*TEMPLATES, "turbo", "nx"])
def test_work_is_linear_in_the_task_count(tmp_path, runner):
    count_calls(tmp_path / "imports", runner, 1)
    small, large = (count_calls(tmp_path / str(count), runner, count) for count in (100, 400))
    assert large < 4.4 * small


def test_a_nested_table_is_built_once(tmp_path):
    (tmp_path / "a.json").write_text('{"tool": {"tasks": {"a": {}}}}')
    table = ManifestFiles().read_json(str(tmp_path / "a.json"))
    assert table.get_table("tool", "tasks") is table.get_table("tool").get_long_form("tasks", "run")


@pytest.mark.parametrize("padding", ["", "// " + "x" * 300_000], ids=["small", "large"])
def test_json_comments_end_where_they_should(tmp_path, padding):
    path = tmp_path / "a.json"
    path.write_text(padding + '\n{/* " */ "a": "\\"//,]/*", // "\n "b": [1, /**/ ], }')
    assert ManifestFiles().read_jsonc(str(path)).content == {"a": '"//,]/*', "b": [1]}
    path.write_text(padding + '\n{"a": 1} /* not closed')
    with pytest.raises(ManifestError):
        ManifestFiles().read_jsonc(str(path))


DEPTH = 3000


@pytest.mark.parametrize(
    ("command", "file_name", "text", "expected"),
    [
        (
            "make test",
            "Makefile",
            "LINT := $(shell go env GOPATH)/bin/lint\ntest: $(LINT)\n$(LINT):\n\tgit push\n",
            "runs `$(go env GOPATH)/bin/lint`, which",
        ),
        (
            "make test",
            "Makefile",
            "LINT := $(realpath $(ROOT))/lint\ntest: $(LINT)\n$(LINT):\n\tgit push\n",
            "runs `…/lint`, which",
        ),
        (
            "make test",
            "Makefile",
            "test: t0\n" + "".join(f"t{index}: t{index + 1}\n" for index in range(DEPTH)),
            "from Makefile, which",
        ),
        ("npm test", "package.json", "[" * 200_000, "from package.json, which"),
        ("task test", "Taskfile.yml", "a: " + "[" * DEPTH, "from Taskfile.yml, which"),
        ("just test", "justfile", "a := " + "(" * DEPTH, "from justfile, which"),
        ("poe test", "pyproject.toml", "a = " + "[" * DEPTH, "from pyproject.toml, which"),
        ("tox -e test", "tox.ini", "[testenv]\ncommands={[testenv]commands}", "from tox.ini,"),
    ],
    ids=lambda value: value[:20],
)
def test_messages_have_readable_names(project, command, file_name, text, expected):
    (project / file_name).write_text(text)
    assert expected in Analyzer(str(project)).rate_text(command).reason
