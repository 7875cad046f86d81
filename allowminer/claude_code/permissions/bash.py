"""The client's decision on a Bash command, part by part."""

from allowminer.cache import BoundedCache
from allowminer.claude_code.permissions import constructs, wrappers
from allowminer.claude_code.permissions.bash_paths import BashPathChecker, PathCheckInput
from allowminer.claude_code.permissions.decision import (
    BY_MODE,
    NO_RULE,
    PROTECTED_PATH,
    READ_ONLY,
    DecisionPart,
    make_construct_part,
    make_rule_part,
    select_strictest_rule,
)
from allowminer.claude_code.permissions.exact_only import is_exact_rule_required
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.permissions.read_only import is_read_only
from allowminer.claude_code.rule_index import RuleIndex
from allowminer.claude_code.rules import Rule
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.shell.parser import parse_shell, parse_single_command
from allowminer.shell.syntax import Command, Script, Word

_EDIT_COMMANDS = frozenset("mkdir touch rm rmdir cp sed".split())
_RULE_REQUIRING_WRAPPERS = ("nice", "nohup", "stdbuf")  # even around a read-only command
_NOT_PLAIN_REASON = "is read-only, but needs a rule in a call that is more than plain commands"
_DOUBLE_BRACKET_TEST = compile_lazily(rf"\[(\[{constructs.FILE_TEST}\])\]")
_SED_SIDE_EFFECT = compile_lazily(r"^sed .*[\d$/;'\"][eEwW]\b")


class _CommandAnalysis(NamedTuple):
    """The properties of one command that do not depend on the call that contains it."""

    plain_part: DecisionPart
    non_plain_part: DecisionPart  # where the read-only set does not apply
    problem: DecisionPart | None
    is_plain: bool
    path_check: PathCheckInput


class BashEvaluator:
    def __init__(self, rules: list[Rule], paths: PathChecker) -> None:
        self.paths = BashPathChecker(paths)
        self.accepts_edits = paths.permissions.accepts_edits
        allow_rules = [rule for rule in rules if rule.kind == "allow"]
        self.allow_index = RuleIndex(allow_rules)
        self.restriction_index = RuleIndex(rule for rule in rules if rule.kind != "allow")
        # An allow rule for the whole tool.
        self.whole_tool_rule = next((rule for rule in allow_rules if not rule.content), None)
        self.has_rules = bool(rules)
        self._analysis_cache: dict[str, _CommandAnalysis] = BoundedCache()

    def evaluate_call(
        self, text: str, script: Script, cwd: str, *, leaves_sandbox: bool = False
    ) -> list[DecisionPart]:
        if script.error and "[[" in text and not self.restriction_index.find_matches(text.strip()):
            script = parse_shell(_DOUBLE_BRACKET_TEST.sub(r"\1", text))
        analyses = []
        problem = constructs.check_script_syntax(text, script)
        is_plain = constructs.is_plain_script(script)
        for command in script.commands:
            analysis = self._analysis_cache.get(command.source) or self._analyze_command(command)
            analyses.append(analysis)
            problem = problem or analysis.problem
            is_plain = is_plain and analysis.is_plain
        if not problem and not is_plain and "$" in text:
            problem = constructs.check_variables(script)

        if is_plain or problem:
            parts = [analysis.plain_part for analysis in analyses]
        else:
            parts = [_select_non_plain_part(analysis, cwd) for analysis in analyses]
        if leaves_sandbox:
            parts = [_require_command_rule(part) for part in parts]
        checks = self.paths.check_commands([analysis.path_check for analysis in analyses], cwd)

        if self.has_rules:
            parts += self._check_call_restrictions(text, script)
            rule = self._find_call_allow_rule(text, script, leaves_sandbox=leaves_sandbox)
            if rule:
                return _select_binding_parts(make_rule_part(text, rule), parts, checks)
        if problem:
            parts.append(problem)
        return parts + checks

    def find_allow_rules(self, command: Command) -> list[Rule]:
        if not self.allow_index:
            return []
        rules = []
        for spelling in wrappers.list_allow_spellings(command):
            rules += self.allow_index.find_matches(spelling)
        xargs_words = wrappers.extract_xargs_command(wrappers.extract_match_words(command))
        if xargs_words:
            inner_text = " ".join([word.raw for word in xargs_words])
            rules += [
                rule
                for rule in self.allow_index.find_matches(inner_text)
                if rule.content != inner_text
            ]
        return rules

    def find_restriction(self, command: Command) -> Rule | None:
        """Return the deny rule, or else the ask rule, that matches `command`."""
        if not self.restriction_index:
            return None
        texts = [word.text for word in (*command.assignments, *command.words)]
        if not self.restriction_index.has_first_word_in(" ".join([command.source, *texts])):
            return None
        rules = []
        for spelling in wrappers.list_restricting_spellings(command):
            rules += self.restriction_index.find_matches(spelling)
        return select_strictest_rule(rules)

    def _check_call_restrictions(self, text: str, script: Script) -> list[DecisionPart]:
        rules = []
        if script.error:
            rules = self.restriction_index.find_matches(text.strip())
        elif len(script.commands) > 1:
            rules = self.restriction_index.find_exact(text)
        rule = select_strictest_rule(rules)
        return [make_rule_part(text, rule)] if rule else []

    def _find_call_allow_rule(
        self, text: str, script: Script, *, leaves_sandbox: bool
    ) -> Rule | None:
        if self.whole_tool_rule and not leaves_sandbox:
            return self.whole_tool_rule
        exact_rules = self.allow_index.find_exact(text.strip())
        if not exact_rules or "background" in script.constructs:
            return None
        is_pipeline = any(item.separator == "|" for item in script.body)
        return None if is_pipeline else exact_rules[0]

    def _analyze_command(self, command: Command) -> _CommandAnalysis:
        words = wrappers.strip_wrappers(command.words)
        texts = [word.text for word in words] or [""]
        program = texts[0]
        problem = constructs.check_command_syntax(command)
        if not problem and is_exact_rule_required(texts):
            reason = f"only an exact rule for the whole command allows this use of {program}"
            problem = make_construct_part("", reason)
        plain_part = non_plain_part = self._apply_rules(command, program)
        if plain_part.cause == NO_RULE and words and _is_built_in(command, words):
            reason = "is built in as read-only"
            plain_part = DecisionPart(command.text, "allow", READ_ONLY, reason, None, command)
            non_plain_part = DecisionPart(
                command.text, "ask", NO_RULE, _NOT_PLAIN_REASON, None, command
            )
        path_check = self.paths.prepare_check(command, texts)
        is_plain = constructs.is_plain_command(command)
        analysis = _CommandAnalysis(plain_part, non_plain_part, problem, is_plain, path_check)
        if "<<" not in command.source:  # the source leaves out a here-document's body
            self._analysis_cache[command.source] = analysis
        return analysis

    def _apply_rules(self, command: Command, program: str) -> DecisionPart:
        text = command.text
        if self.has_rules:
            rule = self.find_restriction(command) or next(
                iter(self.find_allow_rules(command)), None
            )
            if rule:
                return make_rule_part(text, rule, command)
        if not command.words:
            return DecisionPart(text, "allow", READ_ONLY, "runs no program", None, command)
        if self.accepts_edits and program in _EDIT_COMMANDS and not _SED_SIDE_EFFECT.search(text):
            return DecisionPart(text, "allow", BY_MODE, "this mode accepts edits", None, command)
        return DecisionPart(text, "ask", NO_RULE, "no rule allows it", None, command)


def _is_built_in(command: Command, words: tuple[Word, ...]) -> bool:
    """Return whether `command`, which is `words` without its wrappers, needs no rule."""
    if words[0].raw == "[":
        return constructs.is_file_test(command) and "*" not in command.text
    return command.words[0].raw not in _RULE_REQUIRING_WRAPPERS and is_read_only(words)


def is_read_only_text(text: str) -> bool:
    """Return whether `text` is one plain command that the client allows without a rule."""
    command = parse_single_command(text)
    if command is None or not constructs.is_plain_command(command):
        return False
    return _is_built_in(command, command.words)


def _select_non_plain_part(analysis: _CommandAnalysis, cwd: str) -> DecisionPart:
    """Return the part for a non-plain call. The client drops `cd` to `cwd`, so it needs no rule."""
    if analysis.plain_part.text in (f"cd {cwd}", f'cd "{cwd}"'):
        return analysis.plain_part
    return analysis.non_plain_part


def _require_command_rule(part: DecisionPart) -> DecisionPart:
    """Return `part` for an unsandboxed call, which only a rule that names the command allows."""
    if part.verdict != "allow" or (part.rule and part.rule.content):
        return part
    reason = "needs a rule of its own to run outside the sandbox"
    return DecisionPart(part.text, "ask", NO_RULE, reason, None, part.command)


def _select_binding_parts(
    allow_part: DecisionPart, parts: list[DecisionPart], checks: list[DecisionPart]
) -> list[DecisionPart]:
    """Return `allow_part`, which allows the whole call, and the parts that still apply."""
    restricted = [part for part in parts if part.rule and part.verdict != "allow"]
    is_whole_tool = allow_part.rule and not allow_part.rule.content
    if is_whole_tool:
        checks = [part for part in checks if part.rule or part.cause == PROTECTED_PATH]
    return [allow_part, *restricted, *checks]
