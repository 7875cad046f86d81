import json
import os
import shlex
import textwrap

import pytest

from allowminer.task_runners import Manifests
from allowminer.task_runners.tasks import TaskRequest


class ScratchProject:
    """A project in which a test writes manifests and expands task runner invocations."""

    def __init__(self, path):
        self.path = path

    def write_files(self, files):
        for name, content in files.items():
            if not isinstance(content, str):
                content = json.dumps(content)
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(textwrap.dedent(content).lstrip("\n"), newline="")

    def expand_invocation(self, invocation, directory=".", **options):
        runner, *words = shlex.split(invocation)
        request = TaskRequest(runner, tuple(words), **options)
        return Manifests(str(self.path)).expand_request(
            request, os.path.normpath(self.path / directory)
        )

    def list_commands(self, invocation, directory=".", **options):
        """Return each command as `directory: NAME=value text`. Nothing may be unresolved."""
        expansion = self.expand_invocation(invocation, directory, **options)
        assert expansion.unresolved == ()
        assert expansion.is_defined
        return [self.format_command(command) for command in expansion.commands]

    def collect_unresolved_kinds(self, invocation, directory=".", **options):
        return {
            item.kind
            for item in self.expand_invocation(invocation, directory, **options).unresolved
        }

    def format_command(self, command):
        words = [f"{name}={value}" for name, value in command.environment]
        if command.directory != str(self.path):
            words.insert(0, os.path.relpath(command.directory, self.path) + ":")
        return " ".join([*words, command.text]).replace(str(self.path), "ROOT")


@pytest.fixture
def app(tmp_path):
    (tmp_path / "app").mkdir()
    return ScratchProject(tmp_path / "app")
