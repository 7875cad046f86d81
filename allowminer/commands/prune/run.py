"""`allowminer prune`: finds the removable entries in the settings files of one scope."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from allowminer.claude_code.rules import SHELL_TOOLS, Rule, Scope
from allowminer.claude_code.settings.entries import list_file_entries
from allowminer.claude_code.settings.files import SettingsFile
from allowminer.claude_code.settings.portability import find_personal_path
from allowminer.claude_code.transcripts.calls import History, ToolCall
from allowminer.cleanup.built_in_rules import is_built_in
from allowminer.cleanup.covered import CoveredRules, RetainedRule
from allowminer.cleanup.findings import (
    Finding,
    assign_source,
    collect_removed_rules,
    make_secret_finding,
    sort_findings,
)
from allowminer.cleanup.guards import find_orphaned_guards
from allowminer.cleanup.one_offs import find_one_offs, has_identifier
from allowminer.cleanup.repairs import find_repairs, find_unmatched_scripts
from allowminer.cleanup.session_directories import (
    LoadedFile,
    SessionDirectories,
    activate_allow_rules,
)
from allowminer.commands.prune.dead_rules import find_dead_entries
from allowminer.commands.prune.unused import find_repeated_windows_paths, find_unused_rules
from allowminer.mining.widening import suggest_wildcards
from allowminer.parallel import ProgressCallback
from allowminer.redaction import has_secret
from allowminer.replay.rule_matches import group_calls_by_rule
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.workspace import Workspace


class PruneOptions(NamedTuple):
    history: History = History([], 0, 0)
    scope: Scope = "local"
    # The user's file serves every project, so its rules can be called unused only with these.
    other_projects: Sequence[History] | None = None
    progress: ProgressCallback | None = None  # of replaying the history


class PrunedFile(NamedTuple):
    file: SettingsFile
    findings: list[Finding]  # none for a file that the client skips
    retained_rules: list[RetainedRule]

    @property
    def entry_count(self) -> int:
        return len(list_file_entries(self.file))

    @property
    def removable_count(self) -> int:
        """The number of entries that the preselected findings remove."""
        copies = Counter(list_file_entries(self.file))
        total = 0
        for finding in self.findings:
            if finding.selected:
                total += sum(copies[rule] - finding.keeps_first for rule in finding.removes)
        return total


def prune_project(workspace: Workspace, options: PruneOptions) -> list[PrunedFile]:
    """Return the findings for the workspace's file, then for its subdirectories. Writes nothing."""
    directories = SessionDirectories.from_history(workspace, options.history)
    calls = list(options.history.calls)
    for history in options.other_projects or ():
        calls += history.calls
    has_full_history = options.scope != "user" or options.other_projects is not None

    pruned = []
    removed_rules: set[Rule] = set()
    for loaded in directories.list_files():
        if loaded.file.source.scope != options.scope:
            continue
        if loaded.file.invalid_key:
            pruned.append(PrunedFile(loaded.file, [], []))
            continue
        result = _prune_file(
            directories,
            loaded,
            calls,
            has_full_history=has_full_history,
            removed_rules=removed_rules,
            progress=options.progress,
        )
        removed_rules |= collect_removed_rules(
            finding for finding in result.findings if finding.selected
        )
        pruned.append(result)
    return pruned


def prune_projects(
    histories: Mapping[Workspace, History],
    scope: Scope,
    progress: ProgressCallback | None,
    *,
    all_projects: bool,
) -> list[tuple[Workspace, list[PrunedFile]]]:
    """Return the findings by project. With `all_projects`, the user file is pruned only once."""
    if scope == "user" and all_projects:
        (workspace, history), *others = histories.items()
        options = PruneOptions(history, scope, [history for _, history in others], progress)
        return [(workspace, prune_project(workspace, options))]
    base_options = PruneOptions(scope=scope, progress=progress)
    return [
        (project, prune_project(project, base_options._replace(history=history)))
        for project, history in histories.items()
    ]


def _prune_file(
    directories: SessionDirectories,
    loaded: LoadedFile,
    calls: Sequence[ToolCall],
    *,
    has_full_history: bool,
    removed_rules: set[Rule],
    progress: ProgressCallback | None,
) -> PrunedFile:
    workspace = activate_allow_rules(loaded.workspace)
    entries = list_file_entries(loaded.file)
    accepted = set(filter(AcceptedRisks(workspace.root).get_reason, entries))
    allows = [rule for rule in dict.fromkeys(entries) if rule.kind == "allow" and rule.tool]
    allows = [rule for rule in allows if rule not in accepted]
    matches = group_calls_by_rule(workspace, allows, calls, progress)
    commands = Counter(call.subject.strip() for call in calls if call.tool in SHELL_TOOLS)
    repeated = {rule for rule in allows if len(matches.get(rule, ())) > 1}
    repeated |= {rule for rule in allows if commands[rule.content] > 1}

    findings = find_dead_entries(entries)
    findings += find_one_offs(_drop_removed(allows, findings), repeated)
    covered = CoveredRules(directories, loaded, removed_rules | collect_removed_rules(findings))
    findings += [
        item
        for item in covered.find_redundant_rules()
        if item.keeps_first or item.rule not in accepted
    ]
    findings += find_repairs(workspace, entries)
    findings += find_unmatched_scripts(workspace, _drop_removed(allows, findings), commands)
    findings += [
        make_secret_finding(rule)
        for rule in _drop_removed(allows, findings)
        if has_secret(rule.text)
    ]
    findings += find_repeated_windows_paths(_drop_removed(allows, findings))
    # Several one-offs such as `gh issue view 187` show a use that one wider rule would keep.
    numbered = [
        finding.rule
        for finding in findings
        if finding.kind == "one-off" and has_identifier(finding.rule)
    ]
    findings += _find_foldable_rules(workspace, [*_drop_removed(allows, findings), *numbered])
    findings += find_unused_rules(
        workspace,
        _drop_removed(allows, findings),
        matches,
        has_full_history=bool(calls) and has_full_history,
    )
    rules = directories.list_rules()
    findings = [_add_orphaned_guards(workspace, finding, rules) for finding in findings]
    return PrunedFile(loaded.file, sort_findings(findings), covered.retained_rules)


def _drop_removed(rules: Sequence[Rule], findings: Sequence[Finding]) -> list[Rule]:
    removed = collect_removed_rules(findings)
    return [rule for rule in rules if rule not in removed]


def _find_foldable_rules(workspace: Workspace, rules: Sequence[Rule]) -> list[Finding]:
    """Return a finding for each group of exact `rules` that one wildcard rule can replace."""
    findings = []
    for offer in suggest_wildcards(
        workspace, [rule for rule in rules if not is_built_in(workspace, rule)]
    ):
        source = offer.replaces[0].source
        is_personal = find_personal_path(offer.rule.content, workspace.permissions.home)
        if offer.rating.risk == "dangerous" or (is_personal and source.scope == "project"):
            continue
        adds = assign_source([offer.rule, *offer.guards], source)
        reason = (
            f"replaces {len(offer.replaces)} rules, "
            f"and allows the same with any arguments (risk: {offer.rating.risk})"
        )
        findings.append(
            Finding("fold", adds[0], reason, removes=offer.replaces, adds=adds, widens=True)
        )
    return findings


def _add_orphaned_guards(workspace: Workspace, finding: Finding, rules: Sequence[Rule]) -> Finding:
    """Return `finding`, extended to its rule's guards if it is an unselected removal."""
    rule = finding.rule
    if finding.selected or finding.removes != (rule,):
        return finding
    return finding._replace(removes=(rule, *find_orphaned_guards(workspace, [rule], rules)))
