"""Which files a call may read or write: working directories, path rules and protected paths."""

import os
import posixpath
import re

from allowminer.claude_code.permissions.decision import (
    BY_MODE,
    FILE_WRITE,
    OUTSIDE_PATH,
    PROTECTED_PATH,
    READ_ONLY,
    Access,
    Cause,
    DecisionPart,
    Permissions,
    make_rule_part,
)
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern, match_path_pattern
from allowminer.claude_code.rules import Rule, Verdict
from allowminer.path_utils import is_subpath, to_posix_path

_PROTECTED_DIRECTORIES = frozenset(
    ".git .vscode .idea .husky .cargo .devcontainer .yarn .mvn .claude".split()
)
_PROTECTED_FILES = frozenset(
    """.gitconfig .gitmodules .bashrc .bash_profile .bash_login .bash_aliases .bash_logout .zshrc
    .zprofile .zshenv .zlogin .zlogout .profile .envrc .npmrc .yarnrc .yarnrc.yml .pnp.cjs
    .pnp.loader.mjs .pnpmfile.cjs bunfig.toml .bunfig.toml .bazelrc .bazelversion .bazeliskrc
    .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml
    gradle-wrapper.properties maven-wrapper.properties .devcontainer.json .ripgreprc
    pyrightconfig.json .mcp.json .claude.json""".split()
)
# The kinds and tools of the rules that can restrict an access, strictest first.
_RESTRICTING_RULES: dict[Access, list[tuple[Verdict, tuple[str, ...]]]] = {
    "read": [("deny", ("Read",)), ("ask", ("Read",))],
    "write": [("deny", ("Read", "Edit")), ("ask", ("Edit",))],
}


def is_protected_path(path: str) -> bool:
    names = path.lower().replace("/.claude/worktrees/", "/").split("/")
    if names[-1] in _PROTECTED_FILES or not _PROTECTED_DIRECTORIES.isdisjoint(names):
        return True
    return "/.config/git/" in path + "/"


class PathChecker:
    """The client's path checks under one set of permissions.

    `follow_links` reads the filesystem, which is valid only for a call that is about to run.
    """

    def __init__(self, permissions: Permissions, *, follow_links: bool) -> None:
        self.permissions = permissions
        self.follow_links = follow_links
        self.home = to_posix_path(permissions.home)
        self.root = to_posix_path(permissions.root)
        self.on_windows = self.root != permissions.root
        self._temp_directory = to_posix_path(permissions.temp_directory)
        self._transcript_directory = to_posix_path(permissions.transcript_directory)
        self._config_directory = posixpath.dirname(posixpath.dirname(self._transcript_directory))

        self.directories: list[str] = []  # the working directories, which `resolve` reads
        for directory in (permissions.root, *permissions.directories):
            variants = self.list_variants(self.resolve(directory, self.root))
            self.directories += [variant for variant in variants if variant not in self.directories]
        self._directory_prefixes = tuple(
            directory.rstrip("/") + "/" for directory in self.directories
        )
        self._client_prefixes = self._build_client_prefixes()

        self.rules: list[tuple[str, Rule]] = []
        for rule in permissions.rules:
            if rule.tool in ("Read", "Edit") and rule.content:
                self.rules.append((anchor_path_pattern(rule, self.root, self.home), rule))

    def resolve(self, path: str, cwd: str) -> str:
        """Return `path` absolute and normalized."""
        if self.on_windows:
            return self._resolve_on_windows(path, cwd)
        return self._resolve(to_posix_path(path), cwd)

    def list_variants(self, path: str) -> list[str]:
        """Return `path` and, with `follow_links`, its real path if that differs."""
        if not self.follow_links or os.sep != "/" or "\0" in path:
            return [path]
        real_path = os.path.realpath(path)
        if real_path == path:
            return [path]
        return [path, real_path]

    def is_inside(self, path: str) -> bool:
        if not self.follow_links:
            return f"{path}/".startswith(self._directory_prefixes)
        return all(
            f"{variant}/".startswith(self._directory_prefixes)
            for variant in self.list_variants(path)
        )

    def is_critical(self, path: str) -> bool:
        """Return whether no rule can approve removing `path`."""
        return path.count("/") < 2 or is_subpath(self.root, path) or path == self.home

    def is_plan_or_scratch_file(self, path: str) -> bool:
        """Return whether `path` is a plan or scratchpad file of any session.

        A session uses its own without a prompt, but a path does not identify the session.
        """
        directory, name = posixpath.split(path)
        if self._config_directory and directory == f"{self._config_directory}/plans":
            return name.endswith(".md")
        if not self._temp_directory or not is_subpath(path, self._temp_directory):
            return False
        return path.removeprefix(self._temp_directory).split("/")[2:3] == ["scratchpad"]

    def select_replay_cwd(self, cwd: str) -> str:
        """Return `cwd` if it is inside a working directory, otherwise the root."""
        if cwd and self.is_inside(self.resolve(cwd, "/")):
            return cwd
        return self.permissions.root

    def check_access(
        self, path: str, access: Access, *, by_command: bool = False, by_tool: bool = False
    ) -> DecisionPart:
        """Return the verdict on `access` to the resolved `path`.

        `by_command` is for an operand of `mkdir` or the like, whose own rule decides. `by_tool` is
        for the input of a file tool, for which an Edit rule allows reading too.
        """
        variants = self.list_variants(path)
        if self.rules and (rule := self._find_restriction(variants, access)):
            return make_rule_part(path, rule)._replace(path=path, access=access)
        if self._is_client_path(variants, access):
            return DecisionPart(
                path, "allow", READ_ONLY, "is a place that Claude Code keeps for itself"
            )
        if access == "write" and any(map(is_protected_path, variants)):
            return _make_ask_part(
                path, access, PROTECTED_PATH, "is a protected path, which no rule opens"
            )

        is_inside = self.is_inside(path)
        if not is_inside and (
            blocking_part := self._check_outside_block(path, access, by_tool=by_tool)
        ):
            return blocking_part
        if is_inside and (access == "read" or by_command):
            return DecisionPart(path, "allow", READ_ONLY, "is in a working directory")
        if rule := self._find_allow_rule(variants, access, by_tool=by_tool):
            return make_rule_part(path, rule)
        if not is_inside:
            return _make_ask_part(path, access, OUTSIDE_PATH, "is outside the working directories")
        if self.permissions.accepts_edits:
            return DecisionPart(path, "allow", BY_MODE, "this mode accepts edits in the project")
        return _make_ask_part(path, access, FILE_WRITE, "writing a file needs an Edit rule")

    def has_read_restriction(self, directory: str) -> bool:
        """Return whether a Read deny or ask rule could apply to a path in `directory`."""
        for pattern, rule in self.rules:
            if rule.tool != "Read" or rule.kind == "allow":
                continue
            literal_prefix = re.split(r"/[^/]*[*?\[]", pattern)[0]
            if is_subpath(literal_prefix, directory) or is_subpath(directory, literal_prefix):
                return True
        return False

    def _resolve(self, path: str, cwd: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = self.home + path[1:]
        if not path.startswith("/"):
            path = f"{cwd}/{path}"
        if "/." not in path and "//" not in path and path[-1] != "/":
            return path
        return "/" + posixpath.normpath(path).lstrip("/")

    def _resolve_on_windows(self, path: str, cwd: str) -> str:
        """Resolve `path` with backslashes as separators, matching known directories caselessly."""
        path = path.replace("\\", "/")
        if path.startswith("//"):
            return path  # on another machine
        if path[1:2] == ":":
            path = to_posix_path(f"{path[:2]}/{path[2:]}")  # `D:x` could be anywhere on that drive
        path = self._resolve(path, cwd)
        known_directories = (
            *self.directories,
            self.root,
            self._temp_directory,
            self._transcript_directory,
            self.home,
        )
        for directory in known_directories:
            if directory and is_subpath(path.lower(), directory.lower()):
                return directory + path[len(directory) :]
        return path

    def _build_client_prefixes(self) -> dict[Access, tuple[str, ...]]:
        """Return the paths that the client accesses without a prompt, with trailing slashes."""
        project = f"{self.root}/.claude"
        writable = [f"{project}/{name}/" for name in ("agent-memory", "agent-memory-local")]
        writable.append(f"{project}/launch.json/")
        readable = []
        if self._transcript_directory:
            writable += [
                f"{self._transcript_directory}/memory/",
                f"{self._config_directory}/agent-memory/",
            ]
            readable += [
                f"{self._transcript_directory}/",
                f"{self._config_directory}/tasks/",
                f"{self._config_directory}/teams/",
            ]
        if self._temp_directory:
            readable.append(f"{self._temp_directory}/")
        return {"read": (*readable, *writable), "write": tuple(writable)}

    def _is_client_path(self, variants: list[str], access: Access) -> bool:
        for variant in variants:
            if not f"{variant}/".startswith(self._client_prefixes[access]):
                return False
        return variants[0] != self._temp_directory

    def _check_outside_block(
        self, path: str, access: Access, *, by_tool: bool
    ) -> DecisionPart | None:
        if f"block{access.title()}sOutsideWorkingDirectories" not in self.permissions.switches:
            return None
        reason = f"settings block {access}s outside the working directories"
        if by_tool:
            return DecisionPart(path, "deny", OUTSIDE_PATH, reason)
        if access == "read":
            return _make_ask_part(path, access, PROTECTED_PATH, reason)
        return None  # a shell command's writes are not blocked

    def _find_allow_rule(
        self, variants: list[str], access: Access, *, by_tool: bool
    ) -> Rule | None:
        """Return the allow rule for the first of `variants`, provided that each of them has one."""
        tools: tuple[str, ...] = ("Read",)
        if access == "write":
            tools = ("Edit",)
        elif by_tool:
            tools = ("Read", "Edit")
        rules = [self._find_rule(variant, "allow", tools) for variant in variants]
        if all(rules):
            return rules[0]
        return None

    def _find_restriction(self, variants: list[str], access: Access) -> Rule | None:
        for kind, tools in _RESTRICTING_RULES[access]:
            for variant in variants:
                if rule := self._find_rule(variant, kind, tools):
                    return rule
        return None

    def _find_rule(self, path: str, kind: Verdict, tools: tuple[str, ...]) -> Rule | None:
        """Return the first rule that matches `path` and that no later `!` rule exempts it from."""
        ignores_case = kind != "allow" or self.on_windows
        if ignores_case:
            path = path.lower()
        matches: list[Rule] = []
        for pattern, rule in self.rules:
            if rule.kind != kind or rule.tool not in tools:
                continue
            if ignores_case:
                pattern = pattern.lower()
            if not match_path_pattern(pattern, path):
                continue
            if rule.content.startswith("!"):
                matches = [
                    earlier for earlier in matches if not self._is_exempted(rule, earlier, path)
                ]
            else:
                matches.append(rule)
        return next(iter(matches), None)

    def _is_exempted(self, exemption: Rule, earlier: Rule, path: str) -> bool:
        if earlier.content[0] in "/~":
            return False
        if (earlier.source, earlier.tool) != (exemption.source, exemption.tool):
            return False
        # As in gitignore, nothing inside an excluded directory can be included again.
        pattern = anchor_path_pattern(earlier, self.root, self.home)
        return not match_path_pattern(pattern.lower(), posixpath.dirname(path).lower())


def _make_ask_part(path: str, access: Access, cause: Cause, reason: str) -> DecisionPart:
    return DecisionPart(path, "ask", cause, reason, path=path, access=access)
