"""Finds the project's default branches, and the rules that push to one."""

from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.evidence.errors import GitError
from allowminer.evidence.repository import Repository
from allowminer.git.default_branches import COMMON_DEFAULT_BRANCHES
from allowminer.shell.parser import parse_shell
from allowminer.workspace import Workspace


def list_default_branches(workspace: Workspace) -> list[str]:
    """Return the remotes' default branches, else the common ones that exist, else all of those."""
    try:
        names = Repository(workspace.root).get_default_branches()
    except GitError:
        names = set()
    return sorted(names or COMMON_DEFAULT_BRANCHES)


def is_default_branch_push(workspace: Workspace, rule: Rule) -> bool:
    """Return whether the Bash `rule` names a push to a default branch, with any options."""
    if rule.tool != "Bash" or "push" not in rule.content:
        return False
    branches = {*list_default_branches(workspace), *COMMON_DEFAULT_BRANCHES}
    for command in parse_shell(parse_pattern(rule.content).head).commands:
        invocation = workspace.analyzer.resolve_command(command)
        if invocation.spec and invocation.spec.name == "git push":
            targets = [word.text.rpartition(":")[2] for word in command.words]
            if any(target.removeprefix("refs/heads/") in branches for target in targets):
                return True
    return False
