"""Reviews all changes to a repository's settings files since a git ref."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from allowminer.catalog.risk import RISK_RANK
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.review_diff.comparison import compare_file_versions, parse_old_content
from allowminer.commands.review_diff.findings import FINDING_KINDS, DiffFinding
from allowminer.commands.review_diff.own_calls import ChangedCall, find_changed_calls
from allowminer.commands.review_diff.revisions import FileVersions, read_file_versions
from allowminer.errors import UserError
from allowminer.grants import team_grants
from allowminer.grants.editing import build_policy_change
from allowminer.grants.policy import get_team_grants_path
from allowminer.hook.installation import plan_installation
from allowminer.mining.hook_bypass import HookBypass
from allowminer.redaction import has_secret
from allowminer.rules.team_decisions import TeamDecision
from allowminer.storage.editor import FileChange
from allowminer.team.recording import build_record_changes, check_reason
from allowminer.team.team_file import TeamFile
from allowminer.workspace import Workspace


@dataclass(frozen=True)
class DiffReview:
    workspace: Workspace
    base: str
    files: dict[str, FileVersions]  # by their paths in the repository
    findings: list[DiffFinding]  # the most severe first
    cleanups: list[DiffFinding]  # entries added or removed with no effect
    # Among the team file's rules, if something changed and the team has grants.
    hook_bypasses: list[HookBypass]

    @property
    def has_passed(self) -> bool:
        return not any(finding.is_failure for finding in self.findings)

    def plan_reason_changes(self, reason: str, names: Sequence[str] = ()) -> list[FileChange]:
        """Return the changes that record `reason` for `names`, or else for all failing findings."""
        check_reason(reason, self.workspace.root)
        decisions: dict[str, list[TeamDecision]] = {}
        for finding in self._select_findings(names):
            if finding.requirement == "a fix" or has_secret(finding.name):
                raise UserError(
                    f"No reason can be recorded for {finding.edit.entry} in {finding.file}."
                    f" It {finding.effect}."
                )
            decision = TeamDecision(finding.subject, "accepted", reason, finding.risk)
            decisions.setdefault(self.files[finding.file].directory, []).append(decision)
        changes = []
        for directory, directory_decisions in decisions.items():
            changes += build_record_changes(
                self.workspace.decisions.load_log(directory), directory_decisions
            )
        return changes

    def find_changed_calls(self, calls: Sequence[ToolCall]) -> list[ChangedCall]:
        """Return the `calls` whose verdict changes, which depends on the reviewer's settings.

        The new grants count as adopted, which also installs the hook.
        """
        old_contents = {}
        for file in self.files.values():
            name = os.path.basename(file.path)
            if file.role == "grants":
                old = team_grants.parse_team_grants(file.before, file.path)
                lines = [grant.text for grant in old.entries]
                old_contents[get_team_grants_path(file.directory)] = {
                    "version": team_grants.VERSION,
                    team_grants.LINES_KEY: lines,
                }
            elif file.role != "servers":
                old_contents[os.path.join(file.directory, ".claude", name)] = parse_old_content(
                    file, self.base
                )
        current = self.workspace.assume_trusted()
        previous = current.assume_files(old_contents)
        if grants := [finding.grant for finding in self.findings if finding.grant]:
            changes = [build_policy_change(current.root, grants)]
            current = current.assume_changes([*changes, *plan_installation(current.settings)])
        return find_changed_calls(calls, previous, current)

    def _select_findings(self, names: Sequence[str]) -> list[DiffFinding]:
        if not names:
            return [finding for finding in self.findings if finding.is_failure]
        selected = []
        for name in names:
            matches = [
                finding for finding in self.findings if name in (finding.name, finding.edit.entry)
            ]
            if not matches:
                raise UserError(
                    f"{name} is not part of this change."
                    " --format json gives the name of each finding."
                )
            selected += matches
        return selected


def review_settings_diff(workspace: Workspace, base: str) -> DiffReview:
    """Return the review of the changes between the git ref `base` and the working tree."""
    files = {file.path: file for file in read_file_versions(workspace.session_directory, base)}
    all_findings = []
    for file in files.values():
        all_findings += compare_file_versions(workspace, file, base)
    all_findings.sort(key=_get_severity_key)
    findings = [finding for finding in all_findings if finding.kind != "tidied"]
    cleanups = [finding for finding in all_findings if finding.kind == "tidied"]
    bypasses = []
    if findings and workspace.team_grants.entries:
        bypasses = TeamFile(workspace.assume_directory(workspace.root)).list_hook_bypasses()
    return DiffReview(workspace, base, files, findings, cleanups, bypasses)


def _get_severity_key(finding: DiffFinding) -> tuple[bool, int, int]:
    rank = RISK_RANK[finding.risk or "read"]
    return finding.requirement == "nothing", FINDING_KINDS.index(finding.kind), -rank
