"""Describes the risk of a variable in `env`, which reaches the client and every command."""

from allowminer.analysis.environment import can_select_code
from allowminer.lazy_regex import compile_lazily

_SAFE_NAME = compile_lazily(
    r"(?:BASH|MCP|API|MAX|TASK|CLAUDE)_\w*(?:TIMEOUT|_MS|TOKENS|LENGTH|RETRIES|PCT_OVERRIDE)"
    r"|ANTHROPIC_(?:DEFAULT_\w+_|SMALL_FAST_)?MODEL|CLAUDE_CODE_(?:SUBAGENT_MODEL|EFFORT_LEVEL)"
    r"|CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR|CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS"
    r"|CLAUDE_CODE_DISABLE_(?:NONESSENTIAL_TRAFFIC|FEEDBACK_SURVEY|TERMINAL_TITLE|AUTO_MEMORY)"
    r"|DISABLE_(?:TELEMETRY|ERROR_REPORTING|COST_WARNINGS|AUTOUPDATER|AUTO_COMPACT)"
    r"|DISABLE_NON_ESSENTIAL_MODEL_CALLS|DISABLE_PROMPT_CACHING\w*|ENABLE_(?:TOOL_SEARCH|LSP_TOOL)"
    r"|DO_NOT_TRACK|\w+_TELEMETRY_(?:DISABLED|OPTOUT)|CI|DEBUG|NO_COLOR|FORCE_COLOR|TERM|COLUMNS"
    r"|TZ|LANG|LC_[A-Z]+|(?:\w+_)?LOG_LEVEL|RUST_(?:LOG|BACKTRACE)|CARGO_TERM_COLOR"
    r"|PYTHON(?:UNBUFFERED|DONTWRITEBYTECODE|UTF8|IOENCODING|HASHSEED)"
)
_PLAIN_VALUE = compile_lazily(r"[\w.,:*/\[\]-]{0,64}")
_STAGE_NAME = compile_lazily(r"(?:NODE|RAILS|RACK|MIX|APP|FLASK)_ENV")
_LOCAL_STAGES = ("test", "dev", "development", "local")

_REDIRECTING_NAME = compile_lazily(
    r"(?i)\w*(?:PROXY|URL|URI|HOST|ENDPOINT|REGISTRY|INDEX|_CERTS?|CERT_FILE|CA_BUNDLE|HEADERS)"
    r"|NODE_TLS_\w+|OTEL_\w+|CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY)"
)
_PROTECTIVE_NAME = compile_lazily(
    r"(?i)CLAUDE_CODE_(?:SUBPROCESS_ENV_SCRUB|MCP_ALLOWLIST_ENV|SCRIPT_CAPS|SAFE_MODE)"
)


def describe_assignment_risk(name: str, value: object) -> str | None:
    """Return the risk of setting `name` to `value`, or None if that is known to be safe."""
    text = str(value)
    if _SAFE_NAME.fullmatch(name) and _PLAIN_VALUE.fullmatch(text):
        return None
    if _STAGE_NAME.fullmatch(name) and text in _LOCAL_STAGES:
        return None
    if _REDIRECTING_NAME.fullmatch(name):
        return "can send the traffic of Claude Code, or of its commands, to another server"
    if can_select_code(name) or name.upper().endswith("PATH"):
        return "can make commands load or run other code"
    return "is set for every command, and is not known to be harmless"


def describe_removal_risk(name: str) -> str | None:
    if _PROTECTIVE_NAME.fullmatch(name):
        return "no longer limits what commands can see or do"
    if _REDIRECTING_NAME.fullmatch(name):
        return "lets traffic go to another server than the team chose"
    return None
