"""What the client's sandbox changes about a Bash call."""

from allowminer.claude_code.permissions import wrappers
from allowminer.claude_code.permissions.decision import Permissions, SandboxSettings
from allowminer.claude_code.permissions.exact_only import is_exact_rule_required
from allowminer.claude_code.permissions.tools import match_domain
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.shell.syntax import ASSIGNMENT, Command, Script
from allowminer.wildcard import match_wildcard

_RETRY_PARAMETER = "dangerouslyDisableSandbox:"
# When the sandbox stops a command, Claude may try it again outside. An allow rule would approve
# that retry too, and this ask rule restores its prompt.
RETRY_GUARD = make_rule("Bash", f"{_RETRY_PARAMETER}true", "ask")


def is_retry_restriction(rule: Rule) -> bool:
    """Return whether `rule` is an ask or deny rule for calls with `dangerouslyDisableSandbox`."""
    if rule.tool != "Bash" or rule.kind == "allow" or not rule.content.startswith(_RETRY_PARAMETER):
        return False
    return match_wildcard(rule.content.removeprefix(_RETRY_PARAMETER).split("*"), "true")


def is_retry_unguarded(permissions: Permissions) -> bool:
    """Return whether a Bash allow rule would also approve its command outside the sandbox."""
    if not permissions.sandbox or not permissions.sandbox.allows_retry:
        return False
    return not any(map(is_retry_restriction, permissions.rules))


def can_reach_host(host: str, permissions: Permissions) -> bool:
    """Return whether a sandboxed command reaches `host` without a prompt. WebFetch rules count."""
    sandbox = permissions.sandbox
    if not sandbox:
        return True
    allowed, denied = list(sandbox.allowed_domains), list(sandbox.denied_domains)
    for rule in permissions.rules:
        if rule.tool != "WebFetch" or not rule.content.startswith("domain:"):
            continue
        domain = rule.content.removeprefix("domain:")
        is_effective = rule.source.scope == "managed" or not sandbox.managed_domains_only
        if rule.kind == "deny":
            denied.append(domain)
        elif rule.kind == "allow" and is_effective:
            allowed.append(domain)
    host = host.lower().rstrip(".")
    if any(match_domain(domain, host) for domain in denied):
        return False
    return any(match_domain(domain, host) for domain in allowed)


def is_excluded(script: Script, sandbox: SandboxSettings) -> bool:
    """Return whether `excludedCommands` lists every command of `script`, so it runs unsandboxed."""
    patterns = [parse_pattern(entry) for entry in sandbox.excluded_commands]
    for command in script.commands:
        if any(redirect.access for redirect in command.redirects):
            return False
        spellings = wrappers.list_allow_spellings(command)
        if not any(pattern.matches(text) for pattern in patterns for text in spellings):
            return False
    return bool(patterns)


def can_auto_allow(text: str, script: Script) -> bool:
    """Return whether auto-allow covers a sandboxed call. Any other is evaluated normally."""
    if script.error or "\\ " in text or "/dev/tcp/" in text or "/dev/udp/" in text:
        return False
    if "/proc/" in text and "/environ" in text:
        return False
    if any(block.kind in ("for", "group") for block in script.blocks):
        return False
    unwrapped_commands = (wrappers.strip_wrappers(command.words) for command in script.commands)
    has_cd = any(words[0].text == "cd" for words in unwrapped_commands if words)
    return all(_can_auto_allow_command(command, has_cd=has_cd) for command in script.commands)


def _can_auto_allow_command(command: Command, *, has_cd: bool) -> bool:
    words = wrappers.strip_wrappers(command.words)
    if not words or words[0].has_expansion or wrappers.strip_safe_assignments(command):
        return False
    texts = [word.text for word in words]
    if is_exact_rule_required(texts):
        return False
    for text in texts:
        if ASSIGNMENT.match(text) and text.partition("=")[0] not in wrappers.SAFE_VARIABLES:
            return False
    if texts[0] == "find":
        return not any(word.is_glob for word in words)
    if texts[0] in ("rm", "rmdir"):
        return not has_cd and not any(word.has_expansion or word.raw == "*" for word in words)
    return True
