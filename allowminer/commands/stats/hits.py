"""Counts the calls that each rule decides, and the rules in each file."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

lazy import pandas as pd

from allowminer.claude_code.rules import Rule, Scope, SettingsSource, Verdict
from allowminer.claude_code.settings.files import SettingsFile
from allowminer.claude_code.settings.repository import find_settings_directories
from allowminer.git import worktrees
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.replayer import ReplayResult

_KIND_ORDER = ("deny", "allow", "ask")  # most ask rules are guards, which are meant to have no hits

_RuleKey = tuple[str, Verdict, str]  # the path of its file, its list and its text


class RuleHits(NamedTuple):
    rule: Rule
    hits: int  # calls in which it decides a part
    last_used: float | None
    results: Sequence[ReplayResult]  # the distinct results of those calls


class FileCounts(NamedTuple):
    path: str
    scope: Scope
    allow: int
    ask: int
    deny: int
    unused_count: int
    invalid_key: str | None  # the key that makes the client skip the file


def count_hits(
    frame: pd.DataFrame, projects: Sequence[UncoveredCalls]
) -> tuple[list[RuleHits], list[FileCounts]]:
    """Return every rule, most hits first, and the counts of every file that has rules.

    A rule that a file repeats, or that projects share, is listed once.
    """
    hits: Counter[_RuleKey] = Counter()
    last_used: dict[_RuleKey, float] = {}
    results: dict[_RuleKey, list[ReplayResult]] = defaultdict(list)
    roots = {
        uncovered.workspace.session_directory: uncovered.workspace.root for uncovered in projects
    }
    times = frame.groupby(["project", "judgement"], observed=True)["time"].agg(["size", "max"])
    resolve_path = cache(_map_to_project_root)
    for (project, result), call_count, last_time in times.itertuples():
        root = roots[project]
        for key in {
            (resolve_path(rule.source, root), rule.kind, rule.text) for rule in result.rules
        }:
            hits[key] += call_count
            results[key].append(result)
            last_used[key] = max(last_time, last_used.get(key, 0))

    files = _list_settings_files(projects)
    rules = {_get_rule_key(rule): rule for file in files for rule in file.rules}
    rule_hits = [
        RuleHits(rule, hits[key], last_used.get(key), results[key]) for key, rule in rules.items()
    ]
    rule_hits.sort(key=lambda row: (-row.hits, _KIND_ORDER.index(row.rule.kind)))
    return rule_hits, [_count_file_rules(file, hits) for file in files if file.rules]


def _map_to_project_root(source: SettingsSource, root: str) -> str:
    """Return the path of `source` under `root`, so worktree copies of a team file share hits."""
    if source.scope != "project":
        return source.path
    checkout = worktrees.find_project_root(source.anchor)
    return os.path.join(root, os.path.relpath(source.path, checkout))


def _list_settings_files(projects: Sequence[UncoveredCalls]) -> list[SettingsFile]:
    file_by_path: dict[str, SettingsFile] = {}
    for uncovered in projects:
        workspace = uncovered.workspace
        for directory in [
            workspace.session_directory,
            *find_settings_directories(workspace.root, include_worktrees=False),
        ]:
            for file in workspace.assume_directory(directory).settings.files:
                file_by_path.setdefault(file.source.path, file)
    return list(file_by_path.values())


def _count_file_rules(file: SettingsFile, hits: Counter[_RuleKey]) -> FileCounts:
    kinds = Counter(rule.kind for rule in file.rules)
    return FileCounts(
        path=file.source.path,
        scope=file.source.scope,
        allow=kinds["allow"],
        ask=kinds["ask"],
        deny=kinds["deny"],
        unused_count=sum(not hits[_get_rule_key(rule)] for rule in file.rules),
        invalid_key=file.invalid_key,
    )


def _get_rule_key(rule: Rule) -> _RuleKey:
    return rule.source.path, rule.kind, rule.text
