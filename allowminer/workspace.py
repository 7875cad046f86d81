"""The composition root: everything in force for the sessions that start in one directory.

Every command and the hook get their settings, their model of the client and their analyzer from
here. Each component is built on first use, because the hook needs only a few.
"""

import os
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, partial
from typing import Any, Literal

from allowminer.claude_code.permissions.decision import PROTECTED_PATH, Mode, Permissions
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule
from allowminer.claude_code.settings.files import (
    Settings,
    SettingsFile,
    locate_settings_file,
    read_settings,
)
from allowminer.claude_code.settings.trust import drop_untrusted
from allowminer.config_paths import get_programs_dir
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.git.default_branches import read_default_branch_files
from allowminer.grants.policy import (
    TEAM_FILE,
    Policy,
    get_policy_path,
    get_team_grants_path,
    read_policy,
)
from allowminer.named_tuple import NamedTuple
from allowminer.storage import jsonfile
lazy from allowminer.analysis.analyzer import Analyzer
lazy from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
lazy from allowminer.claude_code.permissions.operands import PATH_CHECKED_PROGRAMS
lazy from allowminer.evidence.file_status import is_task_output
lazy from allowminer.grants.approver import Approver
lazy from allowminer.grants.team_grants import (
    TeamGrants,
    add_team_restrictions,
    build_unreadable_grants,
    parse_committed_team_grants,
    read_committed_team_grants,
    read_team_grants,
)
lazy from allowminer.registration.state import HookState, get_hook_state
lazy from allowminer.rules.risk import RuleRater
lazy from allowminer.rules.shell_rules import BashRuleRater
lazy from allowminer.rules.team_decisions import TeamDecisions
lazy from allowminer.safeguards.checker import SafeguardChecker
lazy from allowminer.storage.editor import FileChange, preview_changes

type JsonContent = dict[str, Any]  # the top-level object of a file

# In the team file `~` is anyone's home, and CI may have none.
PLACEHOLDER_HOME = "/home/teammate"


class SettingsOverrides(NamedTuple):
    """The differences between a workspace and the state on disk."""

    contents: Mapping[str, JsonContent] = {}  # of files, by their real paths
    mode: Mode | None = None
    trusted: bool = False  # the user has accepted the client's trust dialog
    prompts_enabled: bool = False  # no setting turns prompts into denials
    audience: Literal["user", "teammate", "team"] = "user"


class Workspace:
    def __init__(
        self,
        session_directory: str,
        *,
        check_filesystem: bool = False,
        overrides: SettingsOverrides | None = None,
    ) -> None:
        """`check_filesystem` resolves symlinks, which is valid only for a call about to run."""
        self.session_directory = session_directory
        self.check_filesystem = check_filesystem
        self.overrides = overrides or SettingsOverrides()
        self._base = self  # owns the components that no override affects
        self._bases_by_directory: dict[str, Workspace] = {}

    def __reduce__(self) -> tuple[partial[Workspace], tuple[str]]:
        """Pickle only the constructor arguments: a worker process builds its own components."""
        constructor = partial(
            Workspace, check_filesystem=self.check_filesystem, overrides=self.overrides
        )
        return constructor, (self.session_directory,)

    @cached_property
    def root(self) -> str:
        """The root of the checkout that contains `session_directory`."""
        return worktrees.find_project_root(self.session_directory)

    @cached_property
    def settings(self) -> Settings:
        """Every settings file that the client reads, whether or not it is in force."""
        if self.overrides.audience == "team":
            return self._read_team_settings()
        settings = read_settings(self.session_directory, self._load_file)
        if self.overrides.audience == "teammate":
            return settings._replace(files=list(map(_strip_personal_allows, settings.files)))
        return settings

    @cached_property
    def permissions(self) -> Permissions:
        """The permissions in force."""
        return self._build_permissions(self.settings)

    def _build_permissions(self, settings: Settings) -> Permissions:
        if not self.overrides.trusted:
            settings = drop_untrusted(settings)
        permissions = settings.build_permissions()
        if self.overrides.audience == "team":
            permissions = permissions._replace(home=PLACEHOLDER_HOME)
        if self.overrides.prompts_enabled:
            switches = permissions.switches - {"denyInsteadOfPrompting"}
            permissions = permissions._replace(switches=switches)
        return permissions._replace(mode=self.overrides.mode or permissions.mode)

    @cached_property
    def client(self) -> PermissionEvaluator:
        return PermissionEvaluator(self.permissions, follow_links=self.check_filesystem)

    @cached_property
    def analyzer(self) -> Analyzer:
        if self._base is not self:
            return self._base.analyzer
        checkouts = worktrees.list_checkouts(self.root)
        return Analyzer(
            self.session_directory,
            checkouts=checkouts,
            # Each lambda defers an import that most calls of the hook do not need.
            get_confined_commands=lambda: PATH_CHECKED_PROGRAMS | {"git diff"},
            is_task_output=cache(lambda path, **options: is_task_output(path, **options)),
        )

    @cached_property
    def rater(self) -> RuleRater:
        return RuleRater(self.client, self._base.bash_rater)

    @cached_property
    def bash_rater(self) -> BashRuleRater:
        """The part of `rater` that no setting affects."""
        return BashRuleRater(self.analyzer)

    @cached_property
    def approver(self) -> Approver:
        policy = self.stored_policy if self.overrides.audience == "user" else None
        permissions = self._build_permissions(self.settings.include_invalid_restrictions())
        return Approver(
            permissions, self.analyzer, check_filesystem=self.check_filesystem, policy=policy
        )

    @cached_property
    def safeguard_checker(self) -> SafeguardChecker:
        return SafeguardChecker(
            self.approver, self.stored_policy, check_filesystem=self.check_filesystem
        )

    @cached_property
    def stored_policy(self) -> Policy:
        """The hook's policy here, with the team's restrictions, even if it is not installed."""
        policy = self.personal_policy
        for team in self.team_files:
            policy = add_team_restrictions(policy, team)
        return policy

    @cached_property
    def team_files(self) -> list[TeamGrants]:
        """Each version of the team's grants file whose limits and safeguards are in force.

        With those of the main checkout and the default branch, an older branch does not lose them.
        With that of the last commit, an edit alone does not drop them.
        """
        versions = []
        contents = self.overrides.contents
        for checkout in dict.fromkeys([self.root, worktrees.find_main_checkout(self.root)]):
            path = get_team_grants_path(checkout)
            if os.path.lexists(path) or (contents and os.path.realpath(path) in contents):
                versions.append(read_team_grants(checkout, contents))
            if worktrees.may_differ_from_index(checkout, TEAM_FILE):
                versions.append(read_committed_team_grants(checkout))
        return [*versions, *self._base._default_branch_team_files]

    @cached_property
    def _default_branch_team_files(self) -> list[TeamGrants]:
        path = get_team_grants_path(self.root)
        try:
            contents = read_default_branch_files(
                self.root, TEAM_FILE, get_programs_dir(), updates_cache=self.check_filesystem
            )
        except UserError as error:
            return [build_unreadable_grants(path, b"", str(error))]
        return [parse_committed_team_grants(content, path) for content in contents]

    @cached_property
    def personal_policy(self) -> Policy:
        """The lines of the user and project scopes, without the team's limits and safeguards."""
        override = self.overrides.contents.get(os.path.realpath(get_policy_path()))
        return read_policy(self.root, override)

    @cached_property
    def team_grants(self) -> TeamGrants:
        """The team's grants file in this checkout. Its grants are not in force until adopted."""
        return read_team_grants(self.root, self.overrides.contents)

    @cached_property
    def policy(self) -> Policy | None:
        """The hook's policy, if the client would call the hook."""
        if self.overrides.audience != "user" or not self.hook_state.is_working:
            return None
        return self.stored_policy

    @cached_property
    def hook_state(self) -> HookState:
        return get_hook_state(self.settings)

    @cached_property
    def decisions(self) -> TeamDecisions:
        return TeamDecisions(self.root)

    def assume_directory(self, directory: str) -> Workspace:
        """Return the workspace of a session that starts in `directory`, with the same overrides."""
        if not directory or directory == self.session_directory:
            return self
        bases = self._base._bases_by_directory
        if directory not in bases:
            bases[directory] = Workspace(directory, check_filesystem=self.check_filesystem)
        return bases[directory]._add_overrides(**self.overrides._asdict())

    def is_hook_ask_ignored(self, command: str, cwd: str) -> bool:
        """Return whether the client would run `command` although a hook answers `ask`.

        Its own prompt for a write to a protected path replaces that answer, and bypass mode skips
        that prompt. It never skips the one for the removal of a critical path, such as `~`.
        """
        if self.permissions.mode != "bypassPermissions":
            return False
        parts = self.assume_mode("default").client.evaluate_call("Bash", command, cwd).parts
        return any(part.cause == PROTECTED_PATH and part.access != "remove" for part in parts)

    def assume_mode(self, mode: Mode) -> Workspace:
        return self._add_overrides(mode=mode)

    def enable_prompts(self) -> Workspace:
        return self._add_overrides(prompts_enabled=True)

    def assume_trusted(self) -> Workspace:
        return self._add_overrides(trusted=True)

    def select_team_settings(self) -> Workspace:
        """Return a workspace with only the team file, so all reviewers and CI get one result."""
        return self._add_overrides(audience="team", trusted=True, mode="default")

    def drop_personal_allows(self) -> Workspace:
        """Return a workspace without the user's personal allow rules and hook grants."""
        return self._add_overrides(audience="teammate", trusted=True)

    def assume_files(self, contents: Mapping[str, JsonContent]) -> Workspace:
        """Return a workspace in which each path in `contents` has the given content."""
        by_real_path = {os.path.realpath(path): content for path, content in contents.items()}
        return self._add_overrides(contents={**self.overrides.contents, **by_real_path})

    def assume_rules(self, added: Iterable[Rule] = (), removed: Iterable[Rule] = ()) -> Workspace:
        """Return a workspace with the rules `added` to and `removed` from their source files."""
        contents: dict[str, JsonContent] = {}

        def get_entry_list(rule: Rule) -> list[object]:
            path = rule.source.path or self.settings.get_file(rule.source.scope).source.path
            path = os.path.realpath(path)
            if path not in contents:
                contents[path] = _copy_rule_lists(self._load_file(path))
            key = DIRECTORY_KEY if rule.tool == DIRECTORY_KEY else rule.kind
            entries: list[object] = contents[path]["permissions"].setdefault(key, [])
            return entries

        for rule in removed:
            entries = get_entry_list(rule)
            entries[:] = [entry for entry in entries if entry != rule.entry]
        for rule in added:
            get_entry_list(rule).append(rule.entry)
        return self.assume_files(contents)

    def assume_changes(self, changes: Iterable[FileChange]) -> Workspace:
        """Return the workspace that `changes` would produce, without writing them."""
        edits = preview_changes(changes)
        return self.assume_files(
            {edit.path: jsonfile.parse_bytes(edit.after or b"", edit.path) for edit in edits}
        )

    def _add_overrides(self, **fields: Any) -> Workspace:
        derived = Workspace(
            self.session_directory,
            check_filesystem=self.check_filesystem,
            overrides=self.overrides._replace(**fields),
        )
        derived._base = self._base
        return derived

    def _read_team_settings(self) -> Settings:
        """Read only the team file, so that an invalid personal file cannot fail a review."""
        team_path = locate_settings_file("project", self.session_directory).path

        def load(path: str) -> JsonContent:
            return self._load_file(path) if path == team_path else {}

        settings = read_settings(self.session_directory, load)
        return settings._replace(files=[settings.get_file("project")])

    def _load_file(self, path: str) -> JsonContent:
        contents = self.overrides.contents
        if contents and (real_path := os.path.realpath(path)) in contents:
            return contents[real_path]
        return jsonfile.load_object(path)


def _strip_personal_allows(file: SettingsFile) -> SettingsFile:
    if file.source.scope in ("project", "managed"):
        return file
    restrictions = {kind: file.get_entries(kind) for kind in ("deny", "ask")}
    return file._replace(data={"permissions": restrictions})


def _copy_rule_lists(content: JsonContent) -> JsonContent:
    """Return a copy of `content` whose rule lists can be mutated without affecting it."""
    permissions = content.get("permissions")
    if not isinstance(permissions, dict):
        permissions = {}
    lists = {key: list(value) for key, value in permissions.items() if isinstance(value, list)}
    return {**content, "permissions": {**permissions, **lists}}
