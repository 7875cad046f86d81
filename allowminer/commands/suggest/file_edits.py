"""The prompts for edits to the project's own files, and the two ways to remove them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from allowminer.claude_code.permissions.decision import FILE_WRITE
from allowminer.claude_code.permissions.tools import FILE_ACCESS
from allowminer.claude_code.rules import Rule, make_rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.path_utils import to_posix_path
from allowminer.redaction import has_secret
from allowminer.replay.prompts import CallGroup, UncoveredCalls
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, Set
from allowminer.workspace import Workspace

MIN_EDITS = 2
MAX_RULES = 12

# No flag makes this choice: only the user, when asked.
EditChoice = Literal["keep asking", "accept edits", "edit rules"]

_SPECIAL_CHARACTERS = frozenset("*?[]\\$")


@dataclass(frozen=True)
class FileEdits:
    prompt_count: int
    rules: dict[Rule, int]  # an Edit rule for each directory in use, with the prompts it removes

    def count_removed_prompts(self, choice: EditChoice) -> int:
        if choice == "accept edits":
            return self.prompt_count
        if choice == "edit rules":
            return sum(self.rules.values())
        return 0

    def plan_changes(self, workspace: Workspace, choice: EditChoice) -> list[FileChange]:
        path = workspace.settings.get_file("local").source.path
        if choice == "accept edits":
            return [FileChange(path, (Set(("permissions", "defaultMode"), "acceptEdits"),))]
        if choice == "edit rules":
            return [
                FileChange(path, (Add(("permissions", "allow"), rule.text),)) for rule in self.rules
            ]
        return []


def find_file_edits(uncovered: UncoveredCalls) -> FileEdits:
    groups = filter(is_file_edit, uncovered.groups)
    edits = [call for group in groups for call in group.ran if call.tool in FILE_ACCESS]
    return FileEdits(len(edits), _suggest_edit_rules(uncovered.workspace, edits))


def is_file_edit(group: CallGroup) -> bool:
    """Return whether the calls of `group` prompt only because they write a file in the project."""
    causes = {blocker.cause for blocker in group.result.blockers}
    return group.result.supervision == "manual" and causes == {FILE_WRITE} and not group.missing


def _suggest_edit_rules(workspace: Workspace, edits: Sequence[ToolCall]) -> dict[Rule, int]:
    counts: Counter[str] = Counter()
    for call in edits:
        directory = to_posix_path(call.session_directory or workspace.session_directory)
        name, slash, _ = to_posix_path(call.subject).removeprefix(f"{directory}/").partition("/")
        if _is_eligible_name(name):
            counts[f"/{name}/**" if slash else f"/{name}"] += 1
    rules = {}
    for pattern in sorted(counts, key=lambda pattern: (-counts[pattern], pattern)):
        rule = make_rule("Edit", pattern)
        if counts[pattern] >= MIN_EDITS and workspace.rater.rate_saved_rule(rule).is_safe:
            rules[rule] = counts[pattern]
    return dict(list(rules.items())[:MAX_RULES])


def _is_eligible_name(name: str) -> bool:
    """Return whether `name` may get an Edit rule. Dotfiles are configuration, such as CI's."""
    if not name or name.startswith(".") or has_secret(name):
        return False
    return name.isprintable() and _SPECIAL_CHARACTERS.isdisjoint(name)
