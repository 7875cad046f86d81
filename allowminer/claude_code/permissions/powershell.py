"""The client's decision on a PowerShell call, part by part."""

from collections.abc import Iterable

from allowminer.claude_code.permissions.decision import (
    BY_MODE,
    NO_RULE,
    READ_ONLY,
    Construct,
    DecisionPart,
    make_construct_part,
    make_rule_part,
    select_strictest_rule,
)
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.permissions.powershell_commands import (
    ACCEPTED_EDITS,
    ALWAYS_PROMPT,
    EXTRACTORS,
    LOCATION_CMDLETS,
    is_read_only_powershell,
)
from allowminer.claude_code.permissions.powershell_paths import check_powershell_paths
from allowminer.claude_code.rule_index import RuleIndex
from allowminer.claude_code.rules import Rule, collapse_whitespace
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.powershell import (
    PowerShellFeature,
    PowerShellScript,
    parse_powershell,
    resolve_cmdlet_name,
    strip_executable_extension,
)
from allowminer.shell.syntax import Command, get_program_name

_FEATURES: dict[PowerShellFeature, tuple[str, Construct]] = {
    "syntax error": ("it cannot be read as PowerShell", "other"),
    "chain": ("`&&` and `||` prompt in PowerShell whatever the rules are; `;` does not", "other"),
    "background": ("`&` starts a background job", "background"),
    "assignment": ("it sets a variable", "variable"),
    "script block": ("it holds a script block or hash table", "other"),
    "subexpression": ("it holds an expression in parentheses", "substitution"),
    "expression": ("it holds a statement that is not a command", "other"),
    "splatting": ("it takes arguments from a variable", "variable"),
    "stop-parsing": ("`--%` hides the arguments after it", "other"),
    "requires": ("`#Requires` can load modules", "other"),
}
_SIMPLE_VARIABLE = compile_lazily(r"\$\w+")
_MODULE = compile_lazily(r"^\w[\w.]*\\")
_GIT_OPTIONS = compile_lazily(r"^git(?: -c \S+| --[\w-]+(?:=\S+)?)+")


class PowerShellRuleIndex:
    """A case-insensitive rule index in which a rule for an alias also matches its cmdlet."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._original_rules: dict[Rule, Rule] = {}
        for rule in rules:
            name, space, arguments = rule.content.partition(" ")
            if name == get_program_name(name):
                name = resolve_cmdlet_name(strip_executable_extension(name))
            resolved = name + space + arguments
            self._original_rules[rule] = self._original_rules[rule._replace(content=resolved)] = (
                rule
            )
        self._index = RuleIndex(self._original_rules, fold_case=True)

    def find_matches(self, spellings: Iterable[str]) -> list[Rule]:
        matches = [rule for text in spellings for rule in self._index.find_matches(text)]
        return list(dict.fromkeys(self._original_rules[rule] for rule in matches))

    def find_exact(self, text: str) -> list[Rule]:
        return [self._original_rules[rule] for rule in self._index.find_exact(text.strip())]


class PowerShellEvaluator:
    def __init__(self, rules: list[Rule], paths: PathChecker) -> None:
        self.paths = paths
        allow_rules = [rule for rule in rules if rule.kind == "allow"]
        self.allow_index = PowerShellRuleIndex(allow_rules)
        self.restriction_index = PowerShellRuleIndex(rule for rule in rules if rule.kind != "allow")
        # An allow rule for the whole tool.
        self.whole_tool_rule = next((rule for rule in allow_rules if not rule.content), None)

    def evaluate_call(self, text: str, cwd: str) -> list[DecisionPart]:
        script = parse_powershell(text)
        parts = [self._evaluate_command(command) for command in script.commands]
        checks = [*_check_syntax(script), *self._check_paths(script, cwd)]
        call_restriction = select_strictest_rule(
            self.restriction_index.find_matches([text.strip()])
        )
        if call_restriction and all(part.rule != call_restriction for part in parts):
            parts.append(make_rule_part(text, call_restriction))
        restricted = [part for part in parts if part.rule and part.verdict != "allow"]

        if self.whole_tool_rule:
            binding_checks = [part for part in checks if part.rule or part.verdict == "deny"]
            return [make_rule_part(text, self.whole_tool_rule), *restricted, *binding_checks]
        exact_rules = self.allow_index.find_exact(text)
        if exact_rules:
            return [make_rule_part(text, exact_rules[0]), *restricted, *checks]
        if problem := check_wildcard_eligibility(script):
            checks.append(problem)
        return parts + checks

    def find_allow_rules(self, command: Command) -> list[Rule]:
        return self.allow_index.find_matches(list_allow_spellings(command))

    def find_restriction(self, command: Command) -> Rule | None:
        """Return the deny rule, or else the ask rule, that matches `command`."""
        return select_strictest_rule(
            self.restriction_index.find_matches(list_restricting_spellings(command))
        )

    def _evaluate_command(self, command: Command) -> DecisionPart:
        text = command.text
        rule = self.find_restriction(command) or next(iter(self.find_allow_rules(command)), None)
        if rule:
            return make_rule_part(text, rule, command)
        name = resolve_cmdlet_name(command.words[0].raw)
        if is_read_only_powershell(name, command.words[1:]):
            return DecisionPart(text, "allow", READ_ONLY, "is built in as read-only", None, command)
        if self.paths.permissions.accepts_edits and name in ACCEPTED_EDITS:
            return DecisionPart(text, "allow", BY_MODE, "this mode accepts edits", None, command)
        return DecisionPart(text, "ask", NO_RULE, "no rule allows it", None, command)

    def _check_paths(self, script: PowerShellScript, cwd: str) -> list[DecisionPart]:
        parts = []
        for pipeline in script.pipelines:
            for piped_from, command in zip([None, *pipeline], pipeline, strict=False):
                parts += check_powershell_paths(command, piped_from, cwd, self.paths)
        return parts


def list_allow_spellings(command: Command) -> list[str]:
    name = command.words[0].raw
    with_cmdlet = resolve_cmdlet_name(name) + command.text.removeprefix(name)
    return [command.text, collapse_whitespace(command.text), collapse_whitespace(with_cmdlet)]


def list_restricting_spellings(command: Command) -> list[str]:
    """Return the texts that ask and deny rules are tried on.

    These rules also ignore quotes, `&`, `.exe`, a module prefix and git's options.
    """
    name = _MODULE.sub("", command.words[0].text)
    arguments = [word.text for word in command.words[1:]]
    normalized = " ".join(
        [resolve_cmdlet_name(strip_executable_extension(name)), *arguments]
    ).lower()
    return [*list_allow_spellings(command), normalized, _GIT_OPTIONS.sub("git", normalized)]


def check_wildcard_eligibility(script: PowerShellScript) -> DecisionPart | None:
    """Return the prompt that only an exact rule for the whole call prevents, or None."""
    if "call operator" in script.features:
        return make_construct_part("", "it runs a command with `&` or `.`")
    for command in script.commands:
        for word in command.words:
            if _SIMPLE_VARIABLE.fullmatch(word.raw):
                return make_construct_part("", f"the value of {word.raw} is not known", "variable")
    return None


def _check_syntax(script: PowerShellScript) -> list[DecisionPart]:
    """Return the first part, if any, that prompts even under an exact rule."""
    for feature, (reason, kind) in _FEATURES.items():
        if feature in script.features:
            return [make_construct_part("", reason, kind)]
    commands = script.commands
    if not commands:
        return [make_construct_part("", "it holds no command")]
    for command in commands:
        name = strip_executable_extension(
            resolve_cmdlet_name(get_program_name(command.words[0].text))
        )
        if name in LOCATION_CMDLETS and len(commands) > 1:
            return [make_construct_part("", "it changes directory and runs another command", "cd")]
        if name in EXTRACTORS and len(commands) > 1:
            return [make_construct_part("", "it unpacks an archive and runs another command")]
        if name in ALWAYS_PROMPT or _is_shell_launch(name, command):
            return [make_construct_part("", f"no rule allows this use of {command.words[0].text}")]
        for word in command.words:
            if word.has_expansion and not _SIMPLE_VARIABLE.fullmatch(word.raw):
                return [make_construct_part("", "it holds a value that is not known", "variable")]
    return []


def _is_shell_launch(name: str, command: Command) -> bool:
    text = command.text.lower()
    return name == "start-process" and any(
        keyword in text for keyword in ("runas", "pwsh", "powershell")
    )
