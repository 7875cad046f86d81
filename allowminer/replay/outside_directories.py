"""Groups the paths that calls use outside the project by their deepest common directory."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, make_rule
from allowminer.path_utils import is_subpath, to_posix_path
from allowminer.replay.missing_rules import MissingRule
from allowminer.rules.risk import CLIENT_TEMP_PATH
from allowminer.workspace import Workspace

_INSIDE_CHECKOUT_REASON = "is in this project, but outside the folder that the session started in"
_CONTAINS_CHECKOUT_REASON = "is a folder that also holds this project"


def generalize_paths(
    workspace: Workspace, missing_rules: Iterable[MissingRule], checkouts: Sequence[str] = ()
) -> dict[MissingRule, MissingRule]:
    """Map each missing Read or Edit rule to the rule for its group of paths.

    `checkouts` are the current and former directories of the project.
    """
    home = workspace.client.paths.home
    roots = {to_posix_path(directory) for directory in (workspace.root, *checkouts)}
    root_prefixes = tuple(f"{root.rstrip('/')}/" for root in roots)
    infer_parent = cache(_infer_directory)
    contains_root = cache(lambda directory: any(is_subpath(root, directory) for root in roots))
    generalized: dict[MissingRule, MissingRule] = {}
    groups: dict[tuple[str, str], list[MissingRule]] = defaultdict(list)
    for missing in missing_rules:
        if missing.tool not in ("Read", "Edit"):
            continue
        path = missing.example
        if f"{path}/".startswith(root_prefixes):
            action = f"{missing.tool} in another folder of this project"
            generalized[missing] = missing._replace(
                content=None, reason=_INSIDE_CHECKOUT_REASON, action=action
            )
        else:
            group_root = _find_group_root(infer_parent(path), home, contains_root)
            groups[missing.tool, group_root].append(missing)

    for (tool, group_root), group in groups.items():
        paths = {missing.example for missing in group}
        directory = posixpath.commonpath([infer_parent(path) for path in paths])
        if CLIENT_TEMP_PATH.fullmatch(group_root):
            directory = group_root  # its subdirectories last for one session
        is_read_and_written = ("Edit", group_root) in groups and ("Read", group_root) in groups
        if is_read_and_written and os.path.exists(os.path.join(group_root, ".git")):
            rule = make_rule(DIRECTORY_KEY, group_root)
        else:
            rule = make_rule(tool, _anchor_path(_build_path_pattern(paths, directory), home))
        shared = _build_missing_rule(workspace, rule, f"{tool} {_abbreviate_home(directory, home)}")
        if shared.content and shared.content.endswith("/**") and contains_root(directory):
            shared = shared._replace(content=None, reason=_CONTAINS_CHECKOUT_REASON)
        for missing in group:
            generalized[missing] = shared._replace(example=missing.example)
    return generalized


def compile_transient_paths(
    workspace: Workspace, checkouts: Sequence[str]
) -> re.Pattern[str] | None:
    """Return a regex for the checkout paths that no rule should contain: worktrees are transient.

    Calls from a deleted checkout are replayed with the project root substituted for it. So if there
    is such a checkout, the root may never have been typed, and it matches too.
    """
    directories = set(checkouts) - {workspace.root}
    if not all(map(os.path.isdir, directories)):
        directories.add(workspace.root)
    if not directories:
        return None
    return re.compile(rf"(?:{'|'.join(map(re.escape, sorted(directories)))})(?![\w.-])")


def _build_missing_rule(workspace: Workspace, rule: Rule, action: str) -> MissingRule:
    rating = workspace.rater.rate_saved_rule(rule)
    missing = MissingRule(rule.tool, rule.content, rating.risk, rating.reason, "", action)
    has_wildcard = re.search(r"[*?\[\\$]", rule.content.removesuffix("/**"))
    if has_wildcard or not rule.content.isprintable() or rating.risk == "dangerous":
        return missing._replace(content=None)
    return missing


def _find_group_root(directory: str, home: str, contains_root: Callable[[str], bool]) -> str:
    """Return the ancestor of `directory` below which paths share a rule, such as ~/code/lib.

    It is no directory for which `contains_root` is true.
    """
    if temporary := CLIENT_TEMP_PATH.match(directory):
        return temporary[0]
    names = directory.split("/")
    depth = 2
    if is_subpath(directory, home):
        depth += home.count("/")
    while depth < len(names) and contains_root("/".join(names[: depth + 1])):
        depth += 1
    return "/".join(names[: depth + 1])


def _build_path_pattern(paths: set[str], directory: str) -> str:
    """Return the only file in `paths`, or else a pattern for all of `directory`."""
    path = min(paths)
    if len(paths) == 1 and path != directory and not CLIENT_TEMP_PATH.fullmatch(directory):
        return path
    return f"{directory}/**"


def _infer_directory(path: str) -> str:
    before_wildcard = re.split(r"/[^/]*[*?\[$]", path)[0] or "/"
    if before_wildcard != path:
        return before_wildcard
    has_extension = "." in posixpath.basename(path)[1:]
    if has_extension or os.path.isfile(path):
        return posixpath.dirname(path)
    return path


def _abbreviate_home(directory: str, home: str) -> str:
    if is_subpath(directory, home):
        return "~" + directory[len(home) :]
    return directory


def _anchor_path(path: str, home: str) -> str:
    """Return `path` anchored with `~/` or `//`. Unlike `/`, they mean the same in every file."""
    if path.startswith(home + "/"):
        return "~" + path[len(home) :]
    return "/" + path
