"""Rates any allow rule by the riskiest call that it allows."""

import re

from allowminer import config_paths
from allowminer.catalog.risk import Rating, get_highest_risk
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, make_rule
from allowminer.heuristics.file_types import (
    is_agent_configuration,
    is_credential_directory,
    is_secret_file,
)
from allowminer.heuristics.keywords import rate_name
from allowminer.heuristics.toolchains import is_dependency_source
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import is_subpath, to_posix_path
from allowminer.rules.powershell import PowerShellRuleRater
from allowminer.rules.shell_rules import BashRuleRater, GuardedRating
from allowminer.shell.parser import parse_shell

# The client reads only its current one without asking. A history can name an older one, or one on
# another machine.
CLIENT_TEMP_PATH = compile_lazily(r"(?:/private)?/tmp/claude(?:-\d+)?/([^/]+)")

_SYSTEM_DIRECTORY = compile_lazily(
    r"/(?:|var|usr|private|root|(?:etc|proc|dev)(?:/.*)?|mnt|(?:mnt/)?[a-z]"
    r"|(?:(?:mnt/)?[a-z]/)?(?:home|Users)(?:/[^/]+)?)"
)
_UNTRUSTED_HOST = compile_lazily(
    r"(?:.*\.)?(?:github(?:usercontent)?\.com|gitlab\.com|pastebin\.com|webhook\.site"
    r"|ngrok[\w.-]*|amazonaws\.com|vercel\.app|workers\.dev|google\.com|local|internal|localhost)"
    r"|[\d.:]+|[^.]*"
)
_READ_VERBS = frozenset("get list search read find fetch show describe view lookup resolve".split())
_READ_ONLY_TOOLS = frozenset("WebSearch Glob LS TodoRead TodoWrite BashOutput NotebookRead".split())


class RuleRater:
    def __init__(self, client: PermissionEvaluator, shell: BashRuleRater) -> None:
        self.client = client
        self.analyzer = shell.analyzer
        self.shell = shell
        self.powershell = PowerShellRuleRater(self.shell, client)

    def rate_proposed_rule(self, rule: Rule) -> GuardedRating:
        """Return the rating of `rule` with the guards that would be written beside it."""
        if rule.tool == "Bash":
            guarded = self.shell.rate_with_guards(rule.content)
            rating = get_highest_risk(guarded.rating, self.shell.rate_staged_secrets(rule.content))
            return guarded._replace(rating=rating)
        if rule.tool == "PowerShell":
            return self.powershell.rate_with_guards(rule.content)
        return GuardedRating(self.rate_saved_rule(rule))

    def build_guards(self, rule: Rule) -> list[Rule]:
        return [
            make_rule(rule.tool, content, "ask", rule.source)
            for content in self.rate_proposed_rule(rule).guards
        ]

    def rate_saved_rule(self, rule: Rule) -> Rating:
        """Return the rating of `rule` under the client's existing ask and deny rules."""
        if rule.tool in ("Bash", "Monitor"):
            rating = self.shell.rate_saved_rule(rule.content, self._is_restricted)
            staged = self.shell.rate_staged_secrets(rule.content)
            if staged and staged.risk == rating.risk:
                return staged  # it names the file
            return get_highest_risk(rating, staged)
        if rule.tool == "PowerShell":
            return self.powershell.rate_saved_rule(rule.content)
        is_bare_path_tool = rule.tool in ("Write", "Grep") and not rule.content
        if rule.tool in ("Read", "Edit", DIRECTORY_KEY) or is_bare_path_tool:
            return self._rate_path_rule(rule)
        if rule.tool == "WebFetch":
            return _rate_domain(rule.content.removeprefix("domain:"))
        if rule.tool.startswith("mcp__"):
            return _rate_mcp_tool(rule.tool)
        if rule.tool == "Skill":
            return get_highest_risk(
                Rating("unknown", "a skill can bring its own commands and allowed tools"),
                rate_name(rule.content),
            )
        if rule.tool in _READ_ONLY_TOOLS:
            return Rating("read", "only reads")
        return Rating("unknown", "is a tool with no entry")

    def _is_restricted(self, text: str) -> bool:
        return bool(self.client.bash.restriction_index) and any(
            map(self.client.bash.find_restriction, parse_shell(text).commands)
        )

    def _rate_path_rule(self, rule: Rule) -> Rating:
        paths, is_read_only = self.client.paths, rule.tool in ("Read", "Grep")
        if rule.tool == DIRECTORY_KEY:
            pattern = paths.resolve(rule.content.replace("\\", "/"), paths.root)
        else:
            pattern = anchor_path_pattern(rule, paths.root, paths.home) if rule.content else "/**"
        directory = paths.resolve(re.split(r"/[^/]*[*?]", pattern)[0] or "/", "/")
        verb = "reads" if is_read_only else "reads and changes"
        if is_secret_file(pattern):
            return Rating("dangerous", f"{verb} a file of secrets", pattern)
        root = to_posix_path(paths.root)
        if rule.tool == "Edit" and is_agent_configuration(pattern.removeprefix(root)):
            return Rating("dangerous", "changes the configuration of a coding agent", pattern)
        if is_subpath(directory, root):
            return Rating("read" if is_read_only else "project", f"{verb} the project's own files")
        if is_subpath(paths.home, directory) or _SYSTEM_DIRECTORY.fullmatch(directory):
            return Rating(
                "dangerous",
                f"{verb} a whole home, drive or system folder",
                f"{directory.rstrip('/')}/…",
            )
        is_dotfile = re.fullmatch(
            rf"{re.escape(paths.home)}/(?:\.[^/]+|\.local/(?:share|bin)|Library|AppData)", directory
        )
        if is_credential_directory(directory) or is_dotfile:
            return Rating("dangerous", f"{verb} a place where credentials are kept", directory)
        if is_read_only and is_dependency_source(directory):
            return Rating("read", "reads the published source of dependencies")
        temp_match = CLIENT_TEMP_PATH.match(directory)
        is_own_temp = temp_match and temp_match[1] == config_paths.encode_project_path(paths.root)
        if is_read_only and is_own_temp:
            return Rating(
                "read", "reads the output of this project's background tasks, and its scratch files"
            )
        return Rating(
            "unknown",
            f"{verb} whatever is kept there, and lets commands start there",
            f"{directory}/…",
        )


def _rate_domain(domain: str) -> Rating:
    sandbox_note = "; also opens the sandbox's network list to it"
    if domain in ("", "*"):
        return Rating(
            "external",
            "fetches any address, and an address can carry data out",
            "https://any.example/?data",
        )
    if "*" in domain or _UNTRUSTED_HOST.fullmatch(domain.lower()):
        return Rating(
            "unknown", f"fetches from a private host, or one that anyone can post to{sandbox_note}"
        )
    return Rating("read", f"fetches pages from one host{sandbox_note}")


def _rate_mcp_tool(name: str) -> Rating:
    tool = name.partition("__")[2].partition("__")[2]
    if not tool or "*" in tool:
        return Rating(
            "external",
            "admits many of a server's tools, whatever they do",
            f"{name.rstrip('_*')}__delete_all",
        )
    first_word = (re.findall(r"[A-Z]?[a-z]+", tool) or [""])[0].lower()
    if first_word in _READ_VERBS:
        return Rating("unknown", "its name hints that it only reads, which nothing checks")
    write_verb = re.search(
        r"(?i)create|update|delete|remove|send|post|write|merge|exec|run|drop|push|deploy", tool
    )
    if write_verb:
        return Rating("external", "its name hints that it changes things")
    return Rating("unknown", "its name gives no hint of what it does")
