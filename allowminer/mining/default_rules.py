"""Rules for the default commands: `suggest` offers them, and `audit --fix` narrows to them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.redaction import has_secret
from allowminer.replay.replayer import Replayer, ReplayKey
from allowminer.rules.default_commands import (
    DefaultCommand,
    iter_default_commands,
    load_default_commands,
)
from allowminer.rules.project_files import filter_by_name, has_mention, list_project_files
from allowminer.workspace import Workspace

MIN_DAILY_USE_CALLS = 10
MAX_MANIFEST_DIRECTORIES = 20


class DefaultRules:
    def __init__(self, workspace: Workspace) -> None:
        """A command that `workspace` already allows gets no rule."""
        self._workspace = workspace
        self._replayer = Replayer(workspace)

    def suggest_for_manifests(self) -> list[SuggestedRule]:
        """Return the rules for the default commands of the project's manifests."""
        return self._suggest_rules(self._project_commands)

    def suggest_for_tools(self, used_rules: Sequence[SuggestedRule]) -> list[SuggestedRule]:
        """Return the rules for the other default commands of each tool that is in daily use.

        With `cargo test` and `cargo build` in `used_rules`, that includes `cargo clippy`.
        """
        calls_by_program: dict[str, list[int]] = defaultdict(list)
        for used in used_rules:
            calls_by_program[used.rule.content.partition(" ")[0]].append(used.evidence.calls)
        table = load_default_commands()
        default_commands = []
        for commands in (*table["by_file"].values(), table["everyday"]):
            for command in commands:
                program = command.split()[0]
                calls = calls_by_program[program]
                if len(calls) > 1 and sum(calls) >= MIN_DAILY_USE_CALLS:
                    default_commands.append(DefaultCommand(command, f"your use of {program}"))
        return self._suggest_rules(default_commands)

    def find_rules_within(self, wide_rule: Rule, *, include_generic: bool) -> list[Rule]:
        """Return the safe rules that `wide_rule` covers for the checks that the manifests show.

        `include_generic` adds the everyday commands of the tools that the project has.
        """
        if wide_rule.tool != "Bash":
            return []
        head = parse_pattern(wide_rule.content or "*").head
        table = load_default_commands()["audit"]
        commands = list(self._all_project_commands if head else self._root_commands)
        if head in table["script_runners"]:  # even if the project prefers another runner
            checks = {command.rpartition(" ")[2] for command in commands}
            scripts = self._workspace.analyzer.manifests.list_task_names("npm")
            commands += [f"{head} {script}" for script in scripts if script in checks]
        if include_generic:
            commands += table["in_any_project"]
        for row in table["by_program"] if include_generic and head else ():
            matching = [command for command in row["commands"] if command.startswith(head)]
            # The user file also serves other projects.
            if matching and (wide_rule.source.scope == "user" or self._has_tool(row)):
                commands += matching
        coverage = CoverageIndex(
            [wide_rule], self._workspace.session_directory, self._workspace.permissions.home
        )
        return [
            rule
            for command in dict.fromkeys(commands)
            if command.startswith(head)
            for rule in self._find_safe_rules(command)
            if coverage.find_covering(rule)
        ]

    @cached_property
    def _project_commands(self) -> list[DefaultCommand]:
        return list(iter_default_commands(self._workspace.root, self._workspace.session_directory))

    @property
    def _root_commands(self) -> list[str]:
        return [default.command for default in self._project_commands]

    @cached_property
    def _all_project_commands(self) -> list[str]:
        """The default commands of the session directory, then those of its subdirectories."""
        table = load_default_commands()
        names = [*table["task_runners"], *table["by_file"], *table["by_mention"]]
        directories = dict.fromkeys(map(os.path.dirname, filter_by_name(self._files, names)))
        commands = self._root_commands
        for directory in list(filter(None, directories))[:MAX_MANIFEST_DIRECTORIES]:
            path = os.path.join(self._workspace.session_directory, directory)
            commands += [item.command for item in iter_default_commands(self._workspace.root, path)]
        return commands

    @cached_property
    def _files(self) -> list[str]:
        return list_project_files(self._workspace.session_directory)

    def _has_tool(self, row: Mapping[str, Any]) -> bool:
        """Return whether the project has the files that a `row` of `by_program` requires."""
        if "files" not in row:
            return True
        paths = filter_by_name(self._files, row["files"])
        return has_mention(self._workspace.session_directory, paths, row.get("mention", ""))

    def _suggest_rules(self, commands: Iterable[DefaultCommand]) -> list[SuggestedRule]:
        suggestions: dict[Rule, SuggestedRule] = {}
        for command, source in commands:
            for rule in self._find_safe_rules(command):
                if rule not in suggestions:
                    suggestions[rule] = replace(
                        build_suggestion(self._workspace, rule),
                        origin="usual command",
                        default_source=source,
                        examples=(command,),
                    )
        return list(suggestions.values())

    def _find_safe_rules(self, command: str) -> list[Rule]:
        """Return the safe Bash rules that `command` lacks, replayed and rated like a mined one."""
        result = self._replayer.evaluate_call(ReplayKey("Bash", command, detail="rules"))
        rules = [
            make_rule("Bash", missing.content)
            for missing in result.missing
            if missing.tool == "Bash" and missing.content and not has_secret(missing.rule)
        ]
        return [
            rule for rule in rules if self._workspace.rater.rate_proposed_rule(rule).rating.is_safe
        ]
