"""The allowlist of values that a rule or a grant may contain in a committed file.

A password such as `hunter2` cannot be recognised, so this asks the opposite question: each value
must be a known command word, an option, a small number, a task or a path in the project.
"""

import os
import re
from functools import lru_cache

from allowminer.analysis.analyzer import Analyzer
from allowminer.catalog.specs import CommandCatalog
from allowminer.claude_code.coverage import PATH_TOOLS
from allowminer.claude_code.rules import DIRECTORY_KEY, SHELL_TOOLS, Rule, make_rule, parse_pattern
from allowminer.grants.grant import ANY_OPTION, Grant
from allowminer.shell.parser import parse_single_command
from allowminer.task_runners import FORMATS

UNKNOWN_VALUE_REASON = (
    "it contains a value that is not known to be harmless, and could be a password"
)
PLACEHOLDER = "<value>"

# The only words that a variable may be set to.
_VARIABLE_VALUES = frozenset(
    """true false yes no on off none all auto always never full short long test testing dev
    development prod production staging local ci debug release info warn warning error trace quiet
    verbose c posix utc utf utf8 en us dumb xterm cat less linux darwin windows amd64 arm64 cpu
    json yaml text html xml strict""".split()
)
_ARGUMENT_WORDS = _VARIABLE_VALUES | frozenset(
    """origin upstream main master develop head src lib app apps api web server client backend
    frontend packages crates cmd pkg internal tests spec unit integration e2e docs scripts tools
    bin dist build out target vendor node modules venv tmp public readme manage artisan gradlew
    mvnw health healthz ready ping status metrics version index localhost null race count cover
    bench name type maxdepth mindepth path print oneline line py js ts tsx md sh rb rs go php toml
    yml txt""".split()
)
_BRANCH_WORDS = _ARGUMENT_WORDS | frozenset(
    "team feature hotfix releases stable trunk deploy gh pages refs heads".split()
)
# The subjects of these grants are hosts, or names from allowminer's own lists.
_KINDS_WITHOUT_VALUES = ("read-project", "run-checks", "read-with", "fetch-from", "ask-before")
# A command that holds the subject of each of these grants.
_COMMAND_BY_KIND = {
    **dict.fromkeys(("run", "run-script", "run-program", "never-run"), "{}"),
    "set": "{} true",
    "localhost-page": "curl {}",
}
# Subcommands of some program, which are also common passwords.
_PASSWORD_WORDS = frozenset("admin root pass passwd password secret token login postgres".split())

_NUMBER = r"v?\d{1,2}[smh]?|[1-9]\d?0{1,4}"
_OPTION = r"--(?:[A-Za-z]++\d?(?:-[a-z\d]++)*+)?|-[A-Za-z]{0,3}|-[A-Za-z]?\d{1,2}"
_CLEARED_VARIABLE = r"[A-Z_]++="
_HOST = r"(?:https?://(?:[a-z\d-]++\.)++[a-z]++|(?:https?://)?(?:localhost|127\.0\.0\.1))"
# The text before a value that names a port, a package or a service.
_BEFORE_PORT = r"(?i:port)[ =]$"
_BEFORE_NAME = (
    r"(?: --(?:filter|workspace|package|project|group|extra|features|with)[ =]"
    r"|\b(?:yarn workspace|pnpm -F|npm .*-w|cargo .*-p) "
    r"|(?:compose (?:exec|run)|docker exec)(?: -(?:[iTt]++|-rm|-no-deps))*+ )$"
)


def has_unknown_value(rule: Rule | Grant, analyzer: Analyzer) -> bool:
    """Return whether `rule` contains a value that is not on the allowlist."""
    return redact_unknown_values(rule, analyzer) != rule.text


def redact_unknown_values(rule: Rule | Grant, analyzer: Analyzer) -> str:
    """Return the text of `rule`, with `PLACEHOLDER` for each value that is not on the allowlist."""
    if isinstance(rule, Grant):
        is_known = _has_only_known_values(rule, analyzer)
        return rule.text if is_known else f"{rule.kind}: {PLACEHOLDER}"
    if not rule.content or rule.tool in (*PATH_TOOLS, DIRECTORY_KEY):
        return rule.text
    if rule.tool in SHELL_TOOLS:
        content = _redact_command(rule, analyzer)
    elif rule.tool in ("WebFetch", "Skill", "Agent", "Task"):
        content = re.sub(r"(?s)(?<=[\s/?@]).*[^*].*", PLACEHOLDER, rule.content)
    else:
        content = PLACEHOLDER
    return rule.text if content == rule.content else f"{rule.tool}({content})"


def _has_only_known_values(grant: Grant, analyzer: Analyzer) -> bool:
    if grant.subject is None or grant.kind in _KINDS_WITHOUT_VALUES:
        return True
    if grant.kind in ("never-push", "push-branches"):
        return _has_only_known_words(grant.subject, _BRANCH_WORDS)
    if grant.kind not in _COMMAND_BY_KIND:
        return False
    words = [grant.subject, *(option for option in grant.options if option != ANY_OPTION)]
    command = _COMMAND_BY_KIND[grant.kind].format(" ".join(words))
    return not has_unknown_value(make_rule("Bash", command), analyzer)


def _redact_command(rule: Rule, analyzer: Analyzer) -> str:
    """Return the content of the shell rule `rule` with its unknown values replaced."""
    command_words = _get_command_words(rule, analyzer)

    def redact_word(match: re.Match[str]) -> str:
        name, value = match["name"] or "", re.sub(r"""["']|:?\*+$""", "", match["value"])
        before = rule.content[: match.start("value")]
        if name and not name.startswith("-"):
            is_known = _has_only_known_words(value, _VARIABLE_VALUES)
        else:
            is_option = not name and bool(re.fullmatch(f"{_OPTION}|{_CLEARED_VARIABLE}", value))
            is_known = (
                is_option or value in command_words or _is_known_argument(value, before, analyzer)
            )
        is_port = re.search(_BEFORE_PORT, before) and re.fullmatch(r"\d{1,5}", value)
        if is_known or is_port or _is_project_path(value, analyzer):
            return match[0]
        return name + PLACEHOLDER

    word_pattern = r"""(?P<name>[\w.-]++=(?=[^\s=]))?(?P<value>(?:"[^"]*+"|'[^']*+'|\S)++)"""
    return re.sub(word_pattern, redact_word, rule.content)


def _is_known_argument(value: str, before: str, analyzer: Analyzer) -> bool:
    """Return whether `value`, after the text `before`, is a program, a name or known words."""
    is_program = not before and re.fullmatch(r"[\w./\\-]++", value)
    is_name = re.search(_BEFORE_NAME, before) and re.fullmatch(r"@?[\w./,-]++", value)
    path = re.sub(rf"^{_HOST}(?::\d++)?(?=/|$)", "", value)
    if is_program or is_name or _has_only_known_words(path, _get_vocabulary(analyzer.catalog)):
        return True
    return value in _get_task_names(analyzer)


def _get_command_words(rule: Rule, analyzer: Analyzer) -> set[str]:
    """Return the program names, subcommands and options that are known for the command."""
    command = parse_single_command(parse_pattern(rule.content).head.strip())
    if rule.tool != "Bash" or not command or not command.words:
        return set()
    invocation = analyzer.resolve_command(command)
    names = [command.words[0].text, *invocation.runners]
    if spec := invocation.spec:
        names += [spec.name, *spec.flags, *spec.values]
    if invocation.rating.is_safe:  # an action that the analyzer could not find is rated unknown
        names += invocation.actions
    return set(" ".join(names).split())


@lru_cache(maxsize=1)
def _get_vocabulary(catalog: CommandCatalog) -> frozenset[str]:
    """Return the words that are safe as an argument of any program."""
    words = re.findall(r"[a-z]{2,}+", " ".join(catalog.list_names()))
    return (_ARGUMENT_WORDS | frozenset(words)) - _PASSWORD_WORDS


def _has_only_known_words(value: str, vocabulary: frozenset[str]) -> bool:
    """Return whether `value` has only `vocabulary` words, variables and one small number."""
    words = re.findall(r"[^\s/\\.,:*_~-]++", re.sub(r"\$\{?[A-Z_]++\}?", "", value).lower())
    unknown_words = [word for word in words if word not in vocabulary]
    return len(unknown_words) <= 1 and all(re.fullmatch(_NUMBER, word) for word in unknown_words)


@lru_cache(maxsize=1)
def _get_task_names(analyzer: Analyzer) -> frozenset[str]:
    return frozenset(
        name for runner in FORMATS for name in analyzer.manifests.list_task_names(runner)
    )


def _is_project_path(value: str, analyzer: Analyzer) -> bool:
    path = value.removesuffix("/...")
    return not os.path.isabs(path) and os.path.lexists(
        os.path.join(analyzer.project.session_directory, path)
    )
