"""Equivalence and subsumption of rules: one rule covers another if it matches all its calls.

Where that is uncertain, a rule is not covered.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import cache, lru_cache
from itertools import chain, product

from allowminer.claude_code.permissions import constructs, powershell, sandbox, wrappers
from allowminer.claude_code.permissions.exact_only import is_exact_rule_required
from allowminer.claude_code.permissions.path_patterns import (
    anchor_path_pattern,
    has_glob_syntax,
    match_path_pattern,
)
from allowminer.claude_code.permissions.tools import match_domain
from allowminer.claude_code.rules import (
    SHELL_TOOLS,
    Rule,
    RulePattern,
    is_limited_to_working_directories,
    is_mcp_server_rule,
    match_tool_name,
    parse_pattern,
    parse_skill_pattern,
)
from allowminer.shell.parser import parse_shell, parse_single_command
from allowminer.shell.powershell import parse_powershell

PATH_TOOLS = ("Read", "Edit")

_PLACEHOLDER = "\0"  # replaces a wildcard, so that only another wildcard can match it
_WORD = re.compile(r"[a-z0-9]+")
_WHOLE_WORD = re.compile(r"(?<![a-z0-9*?])[a-z0-9]++(?![*?])")
_PLAIN_WORDS = re.compile(r"[\w ./:-]+")


def canonicalize_rule(rule: Rule, root: str, home: str) -> Hashable:
    """Return a key that is equal for equivalent spellings of `rule`.

    The rule's kind and source file affect the key only through the anchor of a path pattern.
    """
    tool = _normalize_tool(rule)
    if not rule.content:
        return tool, None, is_limited_to_working_directories(rule)
    if tool in SHELL_TOOLS:
        return tool, _parse_content(rule), _is_also_exact(rule)
    if tool in PATH_TOOLS:
        return tool, anchor_path_pattern(rule, root, home), is_negated(rule)
    if tool == "WebFetch" and rule.content.startswith("domain:"):
        return tool, rule.content.lower().rstrip(".")
    if tool == "Skill":
        return tool, _parse_content(rule)
    return tool, (rule.content,)


def is_negated(rule: Rule) -> bool:
    return rule.tool in PATH_TOOLS and rule.content.startswith("!")


class CoverageIndex:
    """An inverted index that finds the rules covering a rule without comparing every pair.

    A rule that can match more than itself is keyed by the rarest word that all its matches contain.
    """

    def __init__(self, rules: Iterable[Rule], root: str, home: str) -> None:
        self._root = root
        self._home = home
        self._index_by_rule = {rule: index for index, rule in enumerate(dict.fromkeys(rules))}
        self._canonicalize = cache(lambda rule: canonicalize_rule(rule, root, home))
        self._lists_with_exemptions = {
            (rule.source, rule.kind) for rule in self._index_by_rule if is_negated(rule)
        }
        self._equivalent_rules: dict[Hashable, list[Rule]] = defaultdict(list)
        required_words = {}
        for rule in self._index_by_rule:
            self._equivalent_rules[self._canonicalize(rule)].append(rule)
            if _can_match_other_rules(rule):
                required_words[rule] = self._find_required_words(rule)

        frequency = Counter(word for words in required_words.values() for word in words)
        self._rules_by_word: dict[str, list[tuple[frozenset[str], Rule]]] = defaultdict(list)
        for rule, words in required_words.items():
            rarest = min(words, key=frequency.__getitem__, default="")
            self._rules_by_word[rarest].append((words, rule))

    def find_covering(self, rule: Rule) -> list[Rule]:
        """Return the other rules that match every call that `rule` matches, in input order."""
        matches = set(self._equivalent_rules.get(self._canonicalize(rule), ()))
        words = frozenset(["", *_WORD.findall(self._build_search_text(rule).lower())])
        for word in words:
            for required_words, other in self._rules_by_word.get(word, ()):
                if required_words <= words and other != rule and self._is_covering(other, rule):
                    matches.add(other)
        others = [other for other in matches if other != rule and not self._has_exemptions(other)]
        return sorted(others, key=self._index_by_rule.__getitem__)

    def _anchor_pattern(self, rule: Rule) -> str:
        return anchor_path_pattern(rule, self._root, self._home)

    def _find_required_words(self, rule: Rule) -> frozenset[str]:
        text = rule.content
        if not rule.content:
            text = _normalize_tool(rule)
        elif rule.tool in PATH_TOOLS:
            text = self._anchor_pattern(rule)
        elif rule.tool == "Skill":
            text = "*".join(parse_skill_pattern(rule).chunks)
        return frozenset(_WHOLE_WORD.findall(text.lower()))

    def _build_search_text(self, rule: Rule) -> str:
        text = f"{_normalize_tool(rule)} {rule.content}"
        if rule.tool in PATH_TOOLS:
            return f"{text} {self._anchor_pattern(rule)}"
        return text

    def _has_exemptions(self, rule: Rule) -> bool:
        return rule.tool in PATH_TOOLS and (rule.source, rule.kind) in self._lists_with_exemptions

    def _is_covering(self, broad: Rule, rule: Rule) -> bool:
        if not broad.content:
            return _is_covered_by_bare_tool(broad, rule)
        if not rule.content or is_negated(rule) or sandbox.is_retry_restriction(rule):
            return False
        read_deny_stops_edit = (broad.tool, broad.kind, rule.tool) == ("Read", "deny", "Edit")
        if broad.tool != rule.tool and not read_deny_stops_edit:
            return False
        if broad.tool in PATH_TOOLS:
            return _is_path_covered(self._anchor_pattern(broad), self._anchor_pattern(rule))
        if rule.tool == "WebFetch":
            return _is_domain_covered(broad.content, rule.content)
        if rule.tool in SHELL_TOOLS and _parse_content(rule).is_exact:
            return _is_command_covered(broad, _parse_content(rule).head)
        if broad.kind == "allow" and _is_also_exact(rule):
            return False
        return _is_pattern_covered(_parse_content(broad), _parse_content(rule))


def _normalize_tool(rule: Rule) -> str:
    if is_mcp_server_rule(rule) and "*" not in rule.tool:
        return f"{rule.tool}__*"
    if rule.tool == "Task":
        return "Agent"
    return rule.tool


def _parse_content(rule: Rule) -> RulePattern:
    if rule.tool == "Skill":
        return parse_skill_pattern(rule)
    if rule.tool == "PowerShell":
        return parse_pattern(rule.content.lower())
    return parse_pattern(rule.content)


def _can_match_other_rules(rule: Rule) -> bool:
    if _PLACEHOLDER in rule.content or is_negated(rule):
        return False
    if not rule.content or rule.tool in PATH_TOOLS:
        return True
    if rule.tool in SHELL_TOOLS and rule.kind != "allow":
        return True
    return "*" in rule.content and rule.tool in (*SHELL_TOOLS, "WebFetch", "Skill")


def _is_also_exact(rule: Rule) -> bool:
    """Return whether `rule` is `x:*` and no wildcard rule allows `x`.

    `x:*` is also the exact rule for `x`, which matters only in that case.
    """
    if rule.tool != "Bash" or not rule.content.endswith(":*"):
        return False
    head = rule.content.removesuffix(":*")
    if _PLAIN_WORDS.fullmatch(head) or _list_wildcard_spellings(head):
        return False
    return not parse_shell(head).error


@lru_cache(maxsize=1 << 15)
def _list_wildcard_spellings(text: str) -> list[str]:
    """Return the texts that wildcard allow rules are tried on: none if an exact rule is needed."""
    command = parse_single_command(text)
    if not command or not command.words or constructs.check_script_syntax(text, parse_shell(text)):
        return []
    if constructs.check_command_syntax(command) or any(
        word.has_expansion for word in command.words
    ):
        return []
    if any(redirect.access or redirect.operator.startswith("<<") for redirect in command.redirects):
        return []
    texts = [word.text for word in wrappers.strip_wrappers(command.words)]
    if not texts or is_exact_rule_required(texts):
        return []
    return wrappers.list_allow_spellings(command)


@lru_cache(maxsize=1 << 15)
def _list_restricting_spellings(text: str) -> list[str]:
    return list(
        chain.from_iterable(map(wrappers.list_restricting_spellings, parse_shell(text).commands))
    )


def _is_covered_by_bare_tool(broad: Rule, rule: Rule) -> bool:
    if rule.tool in PATH_TOOLS and rule.content:
        return False  # a path rule also applies to shell commands, and the bare tool does not
    if is_limited_to_working_directories(broad):
        return False
    return match_tool_name(
        broad._replace(tool=_normalize_tool(broad)),
        _normalize_tool(rule).replace("*", _PLACEHOLDER),
    )


def _is_command_covered(broad: Rule, text: str) -> bool:
    """Return whether the shell rule `broad` matches `text`, the content of an exact rule."""
    if broad.tool == "PowerShell":
        spellings = _list_powershell_spellings(broad, text)
    elif broad.kind == "allow":
        spellings = _list_wildcard_spellings(text)
    else:
        spellings = _list_restricting_spellings(text)
    return any(map(_parse_content(broad).matches, spellings))


def _list_powershell_spellings(broad: Rule, text: str) -> list[str]:
    script = parse_powershell(text)
    if broad.kind != "allow":
        return [command.text for command in script.commands]
    if (
        len(script.commands) != 1
        or script.features
        or powershell.check_wildcard_eligibility(script)
    ):
        return []
    return [script.commands[0].text]


def _is_pattern_covered(broad: RulePattern, narrow: RulePattern) -> bool:
    if narrow.is_prefix and not broad.matches(narrow.head):
        return False
    return broad.matches(_PLACEHOLDER.join(narrow.chunks))


def _is_domain_covered(broad: str, narrow: str) -> bool:
    if not broad.startswith("domain:") or not narrow.startswith("domain:"):
        return False
    hosts = [narrow.removeprefix("domain:").lower().rstrip(".").replace("*", _PLACEHOLDER)]
    if hosts[0].partition(".")[0] == _PLACEHOLDER:
        hosts.append(f"{_PLACEHOLDER}.{hosts[0]}")  # a leading `*` stands for any depth
    return all(match_domain(broad.removeprefix("domain:"), host) for host in hosts)


def _is_path_covered(broad: str, narrow: str) -> bool:
    """Return whether `broad` matches `narrow` with each `**` as 0, 1 or many directories."""
    names = [name for name in narrow.split("/") if name]
    if has_glob_syntax(broad) or broad.endswith("/") or ".." in names or names.count("**") > 3:
        return False
    max_depth = broad.count("/") + 1
    choices = []
    for name in names:
        if name == "**":
            choices.append([[_PLACEHOLDER] * depth for depth in (0, 1, max_depth)])
        elif has_glob_syntax(name):
            choices.append([[_PLACEHOLDER]])
        else:
            choices.append([[name.replace("*", _PLACEHOLDER)]])
    for expansions in product(*choices):
        if not match_path_pattern(
            broad, "/".join(name for expansion in expansions for name in expansion)
        ):
            return False
    return True
