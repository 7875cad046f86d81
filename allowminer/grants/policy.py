"""The hook's policy: a project's grants, and the file that stores them."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.grants.grant import (
    ANY_OPTION,
    EVERY_PROJECT,
    LIMIT_KINDS,
    SAFEGUARD_SUBJECTS,
    SPECS,
    Grant,
    parse_grant,
)
from allowminer.grants.migration import migrate_content
from allowminer.grants.requirements import Refusal, Requirement, Requirements
from allowminer.storage import jsonfile
from allowminer.wildcard import match_wildcard
lazy from allowminer.grants.limit_syntax import (
    InvalidLimit,
    find_invalid_limit,
    find_limit_under_unknown_key,
)

VERSION = 3
TOP_LEVEL_KEYS = ("version", "projects")
TEAM_FILE = ".claude/allowminer-grants.json"
_SAFEGUARD_LINES = [f"ask-before: {subject}" for subject in SAFEGUARD_SUBJECTS]

type PolicyContent = dict[str, Any]  # the decoded JSON of the policy file
type _IndexKey = tuple[str, str | None]  # a grant's kind, and its subject if that must be equal


class Policy:
    """A project's grants and limits, indexed because a replay looks up many requirements.

    `grants` holds every parsed line, so it includes the limits and the safeguards.
    `invalid_limits` are the lines that look like a limit and do not parse.
    """

    def __init__(
        self, grants: tuple[Grant, ...] = (), invalid_limits: tuple[InvalidLimit, ...] = ()
    ) -> None:
        self.grants = grants
        self.invalid_limits = invalid_limits
        self.limits = [grant for grant in grants if grant.is_limit]
        self.vouched_subjects = [
            grant.subject or "" for grant in grants if grant.kind == "vouch-for"
        ]
        self._indexes_by_key: dict[_IndexKey, list[int]] = {}
        for index, grant in enumerate(grants):
            self._indexes_by_key.setdefault(_get_index_key(grant), []).append(index)
        self._is_met_cache: dict[Requirement, bool] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Policy) and self.grants == other.grants

    def __hash__(self) -> int:
        return hash(self.grants)

    def __repr__(self) -> str:
        return f"Policy({self.grants!r})"

    @property
    def safeguards(self) -> frozenset[str]:
        """The subjects of the safeguards that are on. An unknown subject turns on all of them."""
        subjects = frozenset(grant.subject or "" for grant in self.grants if grant.is_safeguard)
        return subjects if subjects <= set(SAFEGUARD_SUBJECTS) else frozenset(SAFEGUARD_SUBJECTS)

    def add_grants(self, grants: Iterable[Grant]) -> Policy:
        """Return a copy of the policy that also has `grants`."""
        return Policy(tuple(dict.fromkeys([*self.grants, *grants])), self.invalid_limits)

    def find_unmet_requirements(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        """Return the unmet `requirements`. The hook approves a command only if there are none."""
        return [requirement for requirement in requirements if not self._is_met(requirement)]

    def can_approve(self, requirements: Requirements | Refusal | None) -> bool:
        """Return whether `requirements` are those of an approvable command, and all are met."""
        return isinstance(requirements, frozenset) and all(map(self._is_met, requirements))

    def find_approving_grants(self, requirements: Requirements | Refusal) -> set[Grant] | None:
        """Return the grants that together meet `requirements`, or None if the policy does not."""
        if isinstance(requirements, Refusal) or self.find_unmet_requirements(requirements):
            return None
        return set(filter(None, map(self.find_grant, requirements)))

    def find_missing_grants(self, requirements: Iterable[Requirement]) -> list[Grant]:
        """Return the grants to offer for the unmet `requirements`."""
        grants = {
            requirement.grant
            for requirement in self.find_unmet_requirements(requirements)
            if requirement.kind not in LIMIT_KINDS and not requirement.is_undecided
        }
        return sorted(grants, key=lambda grant: grant.text)

    def find_grant(self, requirement: Requirement) -> Grant | None:
        """Return the first grant that covers `requirement`, or None."""
        return next(self.iter_covering_grants(requirement), None)

    def iter_covering_grants(self, requirement: Requirement) -> Iterator[Grant]:
        """Yield each grant that covers `requirement`, in the policy's order."""
        keys = _list_candidate_keys(requirement)
        indexes = {index for key in keys for index in self._indexes_by_key.get(key, ())}
        for index in sorted(indexes):
            if _is_covering_grant(self.grants[index], requirement):
                yield self.grants[index]

    def find_limit(self, requirement: Requirement) -> Grant | None:
        """Return the `never-run` or `never-push` limit that blocks `requirement`, or None."""
        for grant in self.limits:
            if grant.subject and _is_blocking_limit(grant.kind, grant.subject, requirement):
                return grant
        return None

    def _is_met(self, requirement: Requirement) -> bool:
        """Return whether a grant covers `requirement` and no limit blocks it."""
        if requirement not in self._is_met_cache:
            is_met = not self.find_limit(requirement) and bool(self.find_grant(requirement))
            self._is_met_cache[requirement] = is_met
        return self._is_met_cache[requirement]


def _get_index_key(grant: Grant) -> _IndexKey:
    """Return the index key of `grant`, without its subject if it can cover other subjects."""
    if grant.kind in ("run", "run-program") or grant.spec.subject_matcher:
        return grant.kind, None
    return grant.kind, grant.subject


def _list_candidate_keys(requirement: Requirement) -> list[_IndexKey]:
    """Return the index keys of all grants that may cover `requirement`."""
    keys = [("run", None), (requirement.kind, None), (requirement.kind, requirement.subject)]
    if requirement.kind == "read-dependencies":
        keys.append(("read-folder", None))
    if requirement.wider_grant:
        keys.append(_get_index_key(requirement.wider_grant))
    return keys


def _is_covering_grant(grant: Grant, requirement: Requirement) -> bool:
    """Return whether `grant` covers `requirement`. Limits are not considered."""
    if requirement.is_undecided:
        return False
    if grant.kind == "run-program" and requirement.shape:
        return requirement.shape.is_covered_by(grant)
    if grant == requirement.wider_grant:
        return True
    if grant.kind == "run":
        return _is_covering_run_grant(grant, requirement)
    is_wider_kind = (grant.kind, requirement.kind) == ("read-folder", "read-dependencies")
    if grant.kind != requirement.kind and not is_wider_kind:
        return False
    if grant.subject is None and grant.spec.default_subject:
        return requirement.has_default_subject
    if grant.subject is None or requirement.subject is None:
        return grant.subject is None
    if subject_matcher := grant.spec.subject_matcher:
        return subject_matcher(grant.subject, requirement.subject)
    return grant.subject == requirement.subject


def _is_covering_run_grant(grant: Grant, requirement: Requirement) -> bool:
    """Return whether the `run` line `grant` names the command and options of `requirement`."""
    if requirement.options is None:  # the command is not rated safe
        return False
    if grant.subject not in (requirement.grant.subject, requirement.command):
        return False
    return ANY_OPTION in grant.options or requirement.options.issubset(grant.options)


def _is_blocking_limit(kind: str, subject: str, requirement: Requirement) -> bool:
    """Return whether the limit with `kind` and `subject` blocks `requirement`.

    The approver turns each stored limit that a command matches into a requirement of that kind.
    A limit that `suggest` only offers has no such requirement, so it is matched here.
    """
    if requirement.kind in LIMIT_KINDS:
        return (kind, subject) == (requirement.kind, requirement.subject)
    if kind == "never-run":
        return f"{requirement.command} ".startswith(f"{subject} ")
    return requirement.kind == "push-branches" and match_wildcard(
        subject.split("*"), requirement.branch or ""
    )


def describe_refusal(requirements: Requirements | Refusal, policy: Policy) -> str | None:
    """Return why `policy` does not approve a command with `requirements`, or None if it does."""
    if isinstance(requirements, Refusal):
        return requirements.reason
    unmet = policy.find_unmet_requirements(requirements)
    if not unmet:
        return None
    requirement = min(unmet, key=lambda item: (not item.grant.is_limit, item.grant.text))
    if limit := policy.find_limit(requirement):
        return f"the policy says `{limit.text}`"
    return f"the policy lacks `{requirement.grant.text}`"


def get_policy_path() -> str:
    """Return the policy's path, beside the user's settings, where no repository can supply it."""
    return os.path.join(config_paths.get_config_dir(), "allowminer", "hook-policy.json")


def get_team_grants_path(root: str) -> str:
    """Return the path of the team's grants file in the checkout at `root`."""
    return os.path.join(root, *TEAM_FILE.split("/"))


def load_stored_content() -> PolicyContent:
    """Return the content of the policy file, before any migration."""
    path = get_policy_path()
    content = jsonfile.load_versioned(path, VERSION)
    if data := jsonfile.read_bytes(path):
        reject_duplicate_keys(data, path)
    return content


def reject_duplicate_keys(data: bytes, path: str) -> None:
    """Raise UserError if the JSON `data` repeats a key, whose first value may hold a limit."""

    def check_pairs(pairs: list[tuple[str, object]]) -> None:
        seen_keys = set()
        for key, _ in pairs:
            if key in seen_keys:
                name = json.dumps(key[:200], ensure_ascii=not key.isprintable())
                raise UserError(f"{path}: the key {name} occurs twice. Merge its values.")
            seen_keys.add(key)

    json.loads(data, object_pairs_hook=check_pairs, parse_int=str)


def load_policy_content(content: PolicyContent | None = None) -> PolicyContent:
    """Return `content`, or else that of the policy file, validated and in the current format."""
    if content is None:
        content = load_stored_content()
    projects = content.get("projects", {})
    if not isinstance(projects, dict) or not all(map(is_string_list, projects.values())):
        raise UserError(
            f'{get_policy_path()}: "projects" must give each project a list of strings, such as '
            '["push-branches", "never-push: team/*"]. Until then the hook approves nothing.'
        )
    return migrate_content(content, get_policy_path())


def read_policy(root: str, content: PolicyContent | None = None) -> Policy:
    """Return the policy of the project at `root`, from `content` or else from the policy file."""
    content = load_policy_content(content)
    grants = []
    invalid_limits = []
    for line in _list_project_lines(content["projects"], worktrees.get_project_key(root)):
        # The lines that are certainly no limit need not import the parser of limits.
        may_be_limit = line not in _SAFEGUARD_LINES and not is_grant_line(line)
        if may_be_limit and (invalid_limit := find_invalid_limit(line)):
            invalid_limits.append(invalid_limit)
        elif grant := parse_grant(line):
            grants.append(grant)
    for key, value in content.items():
        if key in TOP_LEVEL_KEYS:
            continue
        if invalid_limit := find_limit_under_unknown_key(key, value):
            invalid_limits.append(invalid_limit)
    return Policy(invalid_limits=tuple(invalid_limits)).add_grants(grants)


def _list_project_lines(lines_by_key: dict[str, list[str]], project_key: str) -> list[str]:
    """Return the lines for `project_key` and for every project.

    A key that may be a misspelling of `project_key` adds its limits and safeguards, but no grant.
    """
    lines = [*lines_by_key.get(project_key, ()), *lines_by_key.get(EVERY_PROJECT, ())]
    for key, other_lines in lines_by_key.items():
        if key not in (project_key, EVERY_PROJECT):
            restrictions = [line for line in other_lines if not is_grant_line(line)]
            if restrictions and _may_name_project(key, project_key):
                lines += restrictions
    return lines


def is_grant_line(line: str) -> bool:
    """Return whether `line` is a valid grant, and neither a safeguard nor a possible limit."""
    if line.startswith("ask-before"):
        return False
    return "never-" not in line and line.partition(":")[0] in SPECS and bool(parse_grant(line))


def _may_name_project(key: str, project_key: str) -> bool:
    """Return whether `key` is relative, or a glob or another path that matches `project_key`."""
    path = os.path.expanduser(key)
    if not os.path.isabs(path):
        return True
    is_glob_match = match_wildcard(path.rstrip("/").lower().split("*"), project_key.lower())
    return is_glob_match or worktrees.get_project_key(path) == project_key


def is_string_list(value: object) -> bool:
    """Return whether the decoded JSON `value` is a list that holds only strings."""
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
