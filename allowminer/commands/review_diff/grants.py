"""Reviews changes to the team's grants file, ignoring order and spelling."""

from collections.abc import Iterator
from functools import partial

from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding, ReviewRequirement
from allowminer.commands.review_diff.revisions import FileVersions
from allowminer.errors import UserError
from allowminer.grants.grant import Grant, is_comment
from allowminer.grants.team_grants import (
    LINES_KEY,
    TeamGrants,
    check_location,
    is_restriction,
    make_printable,
    parse_lines,
    parse_team_grants,
)
from allowminer.redaction import has_secret
from allowminer.storage import jsonfile
from allowminer.team.entries import get_entry_type, is_covering_line, rate_grant
from allowminer.team.privacy import find_privacy_problem
from allowminer.team.team_file import TeamFile

_SECRET_EFFECT = "holds a secret: remove the line, and replace the secret"


def review_grant_changes(file: FileVersions, team: TeamFile) -> Iterator[DiffFinding]:
    """Yield a finding for each line that the grants file `file` gains or loses."""
    old = parse_team_grants(file.before, file.path)
    new = parse_team_grants(file.after, file.path)
    if error := new.error or _find_location_error(file):
        edit = DiffEdit("invalid", file.path, ())
        effect = f"cannot be read, so the hook approves nothing: {error.removesuffix('.')}"
        yield DiffFinding(edit, "invalid", effect, "a fix")
        return
    yield from _review_comments(file)
    yield from _GrantDiff(old, new, team).iter_findings()


def _find_location_error(file: FileVersions) -> str | None:
    try:
        check_location(file.directory)
    except UserError as error:
        return str(error)
    return None


def _review_comments(file: FileVersions) -> Iterator[DiffFinding]:
    """Yield a finding for each other key of `file` that holds a secret. Such a key is a comment."""
    for key, value in jsonfile.parse_bytes(file.after or b"", file.path).items():
        if isinstance(value, str) and has_secret(f"{key}={value}"):
            edit = DiffEdit("set", make_printable(key), (key,))
            yield DiffFinding(edit, "secret", _SECRET_EFFECT, "a fix")


class _GrantDiff:
    def __init__(self, old: TeamGrants, new: TeamGrants, team: TeamFile) -> None:
        self._old = old
        self._new = new
        self._team = team

    def iter_findings(self) -> Iterator[DiffFinding]:
        for index, line in enumerate(self._new.lines):
            if line not in self._old.lines and self._new.lines.index(line) == index:
                yield from self._review_line(line, index)
        new_keys = set(map(self._team.get_entry_key, self._new.entries))
        for grant in self._old.entries:
            if self._team.get_entry_key(grant) not in new_keys:
                yield self._review_removal(grant)
        for line in dict.fromkeys(self._old.lines):
            if line not in self._new.lines and not parse_lines([line])[0]:
                yield self._review_invalid_removal(line)

    def _review_line(self, line: str, index: int) -> Iterator[DiffFinding]:
        """Yield the findings for the new `line`, which is at `index` in the list."""
        build_edit = partial(DiffEdit, key=(LINES_KEY,), index=index)
        edit = build_edit("add line", make_printable(line))
        grants, invalid_limits = parse_lines([line])
        if has_secret(line):
            yield DiffFinding(edit, "secret", _SECRET_EFFECT, "a fix")
        elif problem := find_privacy_problem(line, self._team.directory):
            yield DiffFinding(
                edit, "invalid", f"{problem}: keep the line in your own policy", "a fix"
            )
        elif invalid_limits:
            blocked = "no push" if invalid_limits[0].is_push_only else "nothing"
            problem = self._team.find_line_problem(edit.entry) or "is not a valid line"
            yield DiffFinding(
                edit, "invalid", f"{problem}, so the hook approves {blocked}", "a fix"
            )
        elif grants:
            for grant in grants:
                yield self._review_addition(
                    grant, build_edit(f"add {get_entry_type(grant)}", grant.text)
                )
        elif is_comment(line):
            yield DiffFinding(edit, "tidied", "is a comment")
        else:
            yield DiffFinding(edit, "dead", self._team.find_line_problem(line) or "is not a grant")

    def _review_addition(self, grant: Grant, edit: DiffEdit) -> DiffFinding:
        if wider := _find_covering_line(self._old, grant):
            if is_covering_line(grant, wider):
                return DiffFinding(edit, "tidied", "means the same as before")
            if wider in self._new.entries:
                return DiffFinding(edit, "redundant", f"is covered by {wider.text}")
            return DiffFinding(edit, "narrowed", f"was covered by {wider.text} before")
        rating = rate_grant(grant)
        problem = self._team.find_line_problem(grant.text)
        # A risky line needs its reason regardless: it may take effect on another machine, or later.
        if problem and rating.is_safe:
            return DiffFinding(edit, "dead", problem)
        if is_restriction(grant):
            return DiffFinding(edit, "tightened", rating.reason)
        remarks = filter(None, [problem, self._team.find_decline_reason(grant)])
        effect = "; it ".join([rating.reason, *remarks])
        requirement: ReviewRequirement = "nothing" if rating.is_safe else "a reason"
        return DiffFinding(edit, "allowed", effect, requirement, rating.risk, grant=grant)

    def _review_removal(self, grant: Grant) -> DiffFinding:
        edit = DiffEdit(f"remove {get_entry_type(grant)}", grant.text, (LINES_KEY,))
        if wider := _find_covering_line(self._new, grant):
            return DiffFinding(edit, "changed", f"is covered by {wider.text}")
        if is_restriction(grant):
            effect = f"no longer {rate_grant(grant).reason}"
            if grant.is_limit:
                effect = "no longer keeps the hook from approving such calls"
            return DiffFinding(edit, "weakened", effect, "a reason")
        return DiffFinding(edit, "tightened", "is no longer a grant of the team")

    def _review_invalid_removal(self, line: str) -> DiffFinding:
        """Return the finding for a removed `line` that was a comment or was not valid."""
        edit = DiffEdit("remove line", make_printable(line), (LINES_KEY,))
        if not parse_lines([line])[1]:
            return DiffFinding(edit, "tidied", "did nothing")
        if set(self._new.restrictions) - set(self._old.restrictions):
            return DiffFinding(edit, "changed", "was not valid, and the change adds a valid limit")
        effect = "may have been meant as a limit, and stopped the hook's approvals"
        return DiffFinding(edit, "weakened", effect, "a reason")


def _find_covering_line(team: TeamGrants, grant: Grant) -> Grant | None:
    return next((line for line in team.entries if is_covering_line(line, grant)), None)
