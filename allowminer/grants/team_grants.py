"""Reads the team's grants file, which is committed and therefore untrusted.

Its limits and safeguards are in force at once. Its grants never are: `grants adopt` copies them to
the user's policy. A file that cannot be read may hold a limit, so the hook approves nothing.
"""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress

from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.grants.grant import Grant, is_comment, parse_grant
from allowminer.grants.limit_syntax import (
    InvalidLimit,
    find_invalid_limit,
    find_limit_under_unknown_key,
)
from allowminer.grants.migration import convert_line
from allowminer.grants.policy import (
    TEAM_FILE,
    Policy,
    PolicyContent,
    get_team_grants_path,
    is_string_list,
    reject_duplicate_keys,
)
from allowminer.named_tuple import NamedTuple
from allowminer.storage import jsonfile
lazy from allowminer.git import runner
lazy from allowminer.redaction import mask_secrets

VERSION = 1
LINES_KEY = "grants"
# These bound the hook's time: a timeout would also switch off the user's own safeguards.
MAX_BYTES = 64 * 1024
MAX_LINE_COUNT = 500
MAX_LINE_LENGTH = 300
MAX_LIMIT_CHARACTERS = 2000
GIT_TIMEOUT_SECONDS = 1.5


class TeamGrants(NamedTuple):
    """The content of one team file."""

    path: str
    lines: tuple[str, ...] = ()  # as stored, with comments and invalid lines
    entries: tuple[Grant, ...] = ()  # the valid grants, limits and safeguards
    invalid_limits: tuple[InvalidLimit, ...] = ()  # their text is safe to print
    error: str | None = None  # why the file is unreadable. `entries` then has only restrictions

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @property
    def restrictions(self) -> list[Grant]:
        """The limits and safeguards, which are in force without adoption."""
        return [grant for grant in self.entries if is_restriction(grant)]


def is_restriction(grant: Grant) -> bool:
    return grant.is_limit or grant.is_safeguard


def read_team_grants(root: str, contents: Mapping[str, PolicyContent] | None = None) -> TeamGrants:
    """Return the team file of the checkout at `root`, empty if missing. It raises no UserError.

    `contents` replaces files, by their real paths.
    """
    path = get_team_grants_path(root)
    if contents and (content := contents.get(os.path.realpath(path))) is not None:
        return parse_team_grants(json.dumps(content).encode(), path)
    if not os.path.lexists(path):
        return TeamGrants(path)
    try:
        check_location(root)
        return parse_team_grants(jsonfile.read_bytes(path), path)
    except UserError as error:
        return build_unreadable_grants(path, b"", str(error))


def read_committed_team_grants(root: str) -> TeamGrants:
    """Return the valid lines of the team file in the last commit of the checkout at `root`."""
    path = get_team_grants_path(root)
    result = runner.run_git(
        root, "cat-file", "blob", f"HEAD:{TEAM_FILE}", timeout=GIT_TIMEOUT_SECONDS
    )
    if result.exit_code is None:
        return build_unreadable_grants(
            path, b"", f"Cannot read the committed {path}: {result.error}."
        )
    return parse_committed_team_grants(result.stdout, path)


def parse_committed_team_grants(data: bytes, path: str) -> TeamGrants:
    """Return the valid lines in `data`. An invalid one must not block once it is corrected."""
    return TeamGrants(path, entries=parse_team_grants(data or None, path).entries)


def parse_team_grants(data: bytes | None, path: str) -> TeamGrants:
    """Return the team file whose content is `data`, which is None for a missing file."""
    if data is None:
        return TeamGrants(path)
    try:
        if len(data) > MAX_BYTES:
            raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 10} KB.")
        content = jsonfile.parse_versioned(data, path, VERSION)
        reject_duplicate_keys(data, path)
        return _parse_content(content, path)
    except UserError as error:
        return build_unreadable_grants(path, data[:MAX_BYTES], str(error))
    except RecursionError:
        return build_unreadable_grants(path, data, f"{path}: the nesting is too deep.")


def check_location(root: str) -> None:
    """Raise UserError if the team file of `root` is a link, or is outside the repository.

    `.claude` may link to a directory in any checkout, as worktrees that share it do.
    """
    path = get_team_grants_path(root)
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise UserError(f"{path} must be a regular file, and not a link.")
    if os.path.islink(os.path.dirname(path)) and not any(
        os.path.realpath(path).startswith(os.path.join(os.path.realpath(checkout), ""))
        for checkout in worktrees.list_checkouts(root)
    ):
        raise UserError(f"{path} is outside the repository, because `.claude` is a link.")


def add_team_restrictions(policy: Policy, team: TeamGrants) -> Policy:
    """Return `policy` with the limits and safeguards of `team`, and none of its grants."""
    invalid_limits = tuple(dict.fromkeys([*policy.invalid_limits, *team.invalid_limits]))
    return Policy(policy.grants, invalid_limits).add_grants(team.restrictions)


def make_printable(text: str) -> str:
    """Return the start of the untrusted `text`, without secrets and control characters."""
    masked = mask_secrets(text[: 2 * MAX_LINE_LENGTH])[:MAX_LINE_LENGTH]
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in masked)


def _parse_content(content: PolicyContent, path: str) -> TeamGrants:
    lines = content.get(LINES_KEY, [])
    if not is_string_list(lines):
        raise UserError(
            f'{path}: "{LINES_KEY}" must be a list of strings, such as '
            '["run-checks", "never-push: release/*"].'
        )
    if len(lines) > MAX_LINE_COUNT:
        raise UserError(f"{path} has more than the limit of {MAX_LINE_COUNT} lines.")
    for key, value in content.items():
        if key not in ("version", LINES_KEY) and (
            not isinstance(value, str)
            or find_limit_under_unknown_key(key, value)
            or "ask-before" in key + value
        ):
            raise UserError(
                f'{path}: the key "{make_printable(key)}" is unknown. Lines go in "{LINES_KEY}".'
            )
    entries, invalid_limits = parse_lines(lines)
    if sum(len(grant.subject or "") for grant in entries if grant.is_limit) > MAX_LIMIT_CHARACTERS:
        raise UserError(f"{path}: its limits exceed {MAX_LIMIT_CHARACTERS} characters in total.")
    return TeamGrants(path, tuple(lines), tuple(entries), tuple(invalid_limits))


def parse_lines(lines: list[str]) -> tuple[list[Grant], list[InvalidLimit]]:
    """Return the valid entries in `lines`, and the lines that may be limits and are invalid."""
    entries: list[Grant] = []
    invalid_limits = []
    for line in dict.fromkeys(lines):
        if is_comment(line):
            continue
        if len(line) > MAX_LINE_LENGTH or not line.strip().isprintable():
            invalid_limits.append(InvalidLimit(make_printable(line), is_push_only=False))
        elif invalid_limit := find_invalid_limit(line):
            invalid_limits.append(invalid_limit._replace(line=make_printable(line)))
        else:
            entries += filter(None, map(parse_grant, convert_line(line)))
    return list(dict.fromkeys(entries)), invalid_limits


def build_unreadable_grants(path: str, data: bytes, error: str) -> TeamGrants:
    """Return a team file that blocks all approvals, with the restrictions that `data` shows.

    A merge conflict thus does not switch off the team's safeguards.
    """
    lines = []
    for literal in re.findall(rb'"(?:ask-before|never-)[^"\n]{0,200}"', data):
        with suppress(ValueError):
            lines.append(json.loads(literal))
    entries = parse_lines(list(filter(parse_grant, lines)))[0]
    safeguards = [grant for grant in entries if grant.is_safeguard]
    limits = [grant for grant in entries if grant.is_limit]
    if sum(len(limit.subject or "") for limit in limits) > MAX_LIMIT_CHARACTERS:
        limits = []
    invalid_limits = (InvalidLimit(TEAM_FILE, is_push_only=False),)
    return TeamGrants(path, (), (*limits, *safeguards), invalid_limits, error)
