"""Converts what is left of policy versions 1 and 2 to current lines, when the file is loaded.

Version 1 has a list `families`. Release 0.3.0 copied its entries into `run` lines of version 2,
with two forms that no current grant has: a group such as `any node (project)`, and an option
`[NAME=]` for any value of a variable. A converted line never approves more than the original.

Version 3 adds the remote in `push-branches: origin`. A bare `push-branches` keeps its text, and
covers the default remote. Before version 3, a line with a remote was invalid and blocked every
push, so it becomes a limit.

Version 3 also stores shapes. An older `run-program` line now covers only the words in it, a bare
`localhost-requests` only reads, and `pull-requests` changes no label. A line that approved nothing
before version 3, and would now approve something, becomes a comment.

The forms of release 0.3.0 are converted like this:

- `any node (project)` becomes `run-checks: node`, `any git (read)` becomes `read-project: git`, and
  `any docker (read)` becomes `read-with: docker`.
- An option such as `[DB=]` is dropped. `suggest --hook` offers a `set` line for each value.
"""

from collections.abc import Collection
from typing import Any

from allowminer.errors import UserError
from allowminer.grants.grant import ANY_OPTION, EVERY_PROJECT, Grant, parse_grant
lazy from allowminer.catalog import load_catalog
lazy from allowminer.catalog.specs import CommandSpec
lazy from allowminer.grants.commands import get_grant_kind
lazy from allowminer.heuristics.keywords import find_risky_keyword, is_mode_option
lazy from allowminer.storage.splice import Add, JsonPatch, Remove, Replace

type PolicyContent = dict[str, Any]

_FIRST_VERSION_WITH_REMOTES = 3


def migrate_content(content: PolicyContent, path: str) -> PolicyContent:
    """Return `content`, of the file at `path`, with only current keys and lines."""
    replacements = _get_line_replacements(content)
    projects = {
        project: [
            new_line for line in lines for new_line in convert_line(replacements.get(line, line))
        ]
        for project, lines in content.get("projects", {}).items()
    }
    for project, lines in _get_family_lines(content, path).items():
        projects.setdefault(project, []).extend(lines)
    other_keys = {key: value for key, value in content.items() if key != "families"}
    return {**other_keys, "projects": projects}


def build_migration_patches(
    content: PolicyContent, path: str, project: str, grants: Collection[Grant | None]
) -> list[JsonPatch]:
    """Return the patches that store the converted lines of `project` that `grants` do not cover.

    The entries of other projects stay, so that each project's `undo` still finds them.
    """
    key = ("projects", project)
    lines = content.get("projects", {}).get(project, ())
    old_lines = [line for line in lines if convert_line(line) != [line]]
    new_lines = [new_line for line in old_lines for new_line in convert_line(line)]
    for line in _get_family_lines(content, path).get(project, ()):
        wider_grant = _find_wider_grant(parse_grant(line))
        if wider_grant is None or wider_grant not in grants:
            new_lines.append(line)
    entries = [entry for entry in content.get("families", ()) if _get_project(entry) == project]
    return [
        *(Add(key, line) for line in new_lines),
        *(Remove(key, line) for line in old_lines),
        *(Remove(("families",), entry, drop_empty=True) for entry in entries),
    ]


def build_version_patches(content: PolicyContent) -> list[JsonPatch]:
    """Return the patches that keep the meaning of every project's lines when the version rises."""
    replacements = _get_line_replacements(content)
    return [
        Replace(("projects", project), line, replacements[line])
        for project, lines in content.get("projects", {}).items()
        for line in lines
        if line in replacements
    ]


def _get_line_replacements(content: PolicyContent) -> dict[str, str]:
    """Return the replacement of each line that would approve more than in its own version."""
    if content.get("version", _FIRST_VERSION_WITH_REMOTES) >= _FIRST_VERSION_WITH_REMOTES:
        return {}
    comments = {
        line: f"# approved nothing before version 3: {line}"
        for lines in content.get("projects", {}).values()
        for line in lines
        if _is_new_shape(line)
    }
    return comments | _get_push_line_replacements(content)


def _is_new_shape(line: str) -> bool:
    """Return whether `line` has a shape that no command could match before version 3."""
    grant = parse_grant(line)
    if not grant or not grant.subject or "never-" in line:  # an invalid limit keeps blocking
        return False
    if grant.kind == "localhost-page":
        return bool(find_risky_keyword(grant.subject.partition("/")[2]))
    if grant.kind != "run-program":
        return grant.kind in ("localhost-write", "pull-request-label")
    words = grant.subject.split()
    if grant.options or not {"NUMBER", "PATH", "TEXT"}.isdisjoint(words):
        return True
    has_other_option = words[-1].startswith("-") and not is_mode_option(words[-1])
    return has_other_option or bool(find_risky_keyword(grant.subject.rpartition("/")[2]))


def _get_push_line_replacements(content: PolicyContent) -> dict[str, str]:
    """Return a limit for each `push-branches: REMOTE` line that is invalid in its version."""
    return {
        line: f"never-push: * # replaces the invalid line {line}"
        for lines in content.get("projects", {}).values()
        for line in lines
        if "push-branches" in line
        and (grant := parse_grant(line))
        and grant.kind == "push-branches"
        and grant.subject
    }


def _get_family_lines(content: PolicyContent, path: str) -> dict[str, list[str]]:
    """Return the converted lines of the entries in `families`, by project."""
    entries = content.get("families", [])
    if not isinstance(entries, list) or not all(map(_is_family, entries)):
        raise UserError(f'{path}: each of "families" needs a "command" and a list of "options".')
    options: dict[tuple[str, str], set[str]] = {}
    for entry in entries:
        key = _get_project(entry), entry["command"]
        options.setdefault(key, set()).update(entry.get("options", ()))
    lines: dict[str, list[str]] = {}
    for (project, command), names in options.items():
        line = Grant("run", command, tuple(sorted(names))).text
        lines.setdefault(project, []).extend(convert_line(line))
    return lines


def _get_project(entry: PolicyContent) -> str:
    return str(entry.get("project", EVERY_PROJECT))


def _is_family(entry: object) -> bool:
    if not isinstance(entry, dict) or not isinstance(entry.get("command"), str):
        return False
    options = entry.get("options", [])
    return isinstance(options, list) and all(isinstance(option, str) for option in options)


def convert_line(line: str) -> list[str]:
    """Return the current lines for `line`. Each value of a variable needs a `set` line."""
    grant = parse_grant(line) if "=]" in line or "any " in line else None
    if not grant or grant.kind != "run":
        return [line]
    options = tuple(name for name in grant.options if name[:1] == "-" or name[-1:] != "=")
    match (grant.subject or "").split():
        case ["any", category, "(project)"] if ANY_OPTION in options:
            return [f"run-checks: {category}"]
        case ["any", "unix", "(read)"] if ANY_OPTION in options:
            return ["read-project: unix", "run: curl"]
        case ["any", "git" | "forge" as category, "(read)"] if ANY_OPTION in options:
            return [f"read-project: {category}"]
        case ["any", program, "(read)"] if ANY_OPTION in options:
            return [f"read-with: {program}"]
    return [line if options == grant.options else grant._replace(options=options).text]


def _find_wider_grant(grant: Grant | None) -> Grant | None:
    """Return the grant that covers all that the converted `grant` does, if there is one."""
    if not grant or grant.kind == "read-with" or "--no-verify" in grant.options:
        return None
    if grant.kind != "run":
        return Grant(grant.kind)
    program, *words = (grant.subject or "").split()
    catalog = load_catalog()
    spec = catalog.find_spec(grant.subject or "") or catalog.find_spec(program)
    if not spec or program == "curl" or _is_task(spec, words):
        return None
    if program in ("mkdir", "touch"):
        return Grant("shell-edits")
    is_read_only = spec.rating.risk == "read" or bool(spec.inspect)
    if kind := get_grant_kind(spec.category, is_read_only=is_read_only):
        return Grant(kind)
    return Grant("read-with", program) if is_read_only else None


def _is_task(spec: CommandSpec, words: list[str]) -> bool:
    """Return whether `words` may name a partly readable task, which `run-checks` does not cover."""
    if spec.runs or spec.manifest:
        return bool(words)
    return " " not in spec.name and words[:1] == ["run"]
