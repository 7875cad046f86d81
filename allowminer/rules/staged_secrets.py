"""Rates a `git add` rule by the secrets that it would stage in the project's present state."""

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext
from allowminer.catalog.risk import Rating
from allowminer.claude_code.rules import parse_pattern
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.evidence.errors import GitError, UnsafePathError
from allowminer.evidence.repository import Repository
from allowminer.evidence.secret_content import iter_published_secrets
from allowminer.git import worktrees

_STAGING_COMMANDS = ("git add", "git stage")


def rate_staged_secrets(content: str, analyzer: Analyzer) -> Rating | None:
    """Return the rating of the Bash rule `content` if it would stage a secret, or else None."""
    directory = analyzer.project.session_directory
    if not any(name in content for name in (" add", " stage")) or "git" not in content:
        return None
    if not (root := worktrees.find_checkout_root(directory)):
        return None
    pattern = parse_pattern(content)
    text = content
    if not pattern.is_exact and (pattern.is_prefix or pattern.head.endswith((" ", "add"))):
        text = f"{pattern.head.strip()} :/"
    analysis = analyzer.analyze(text, AnalysisContext(directory, check_filesystem=True))
    call = BashCall(
        analysis, directory, check_filesystem=True, checkouts=[root], get_repository=Repository
    )
    for command in analysis.commands:
        if get_command_name(command) in _STAGING_COMMANDS:
            try:
                phrase = next(iter_published_secrets(command, call), None)
            except GitError, UnsafePathError:
                return Rating("unknown", "stages files that could not be checked for secrets")
            if phrase:
                return Rating("dangerous", f"{phrase}, which git does not ignore")
    return None
