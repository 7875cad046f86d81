"""Classification of files and directories by name: secrets, agents' settings and tests."""

from collections.abc import Sequence

from allowminer.heuristics.keywords import has_production_keyword
from allowminer.wildcard import match_wildcard

_SECRET_NAMES = frozenset(
    """.env .envrc .npmrc .pypirc .netrc .pgpass .dev.vars .git-credentials .htpasswd .vault-token
    kubeconfig id_rsa id_ed25519 id_ecdsa id_dsa""".split()
)
_SECRET_SUFFIXES = tuple(
    """.pem .key .p8 .p12 .pfx .keystore .jks .tfvars .tfvars.json .tfstate
    .tfstate.backup""".split()
)
_SECRET_PREFIXES = ("serviceaccount", "service-account", "service_account", "client_secret")
_SAMPLE_PREFIXES = ("example", "sample", "template", "dist")
_SAMPLE_SUFFIXES = (".example", ".sample", ".template")
_CREDENTIAL_DIRECTORIES = frozenset(
    """.ssh .aws .gnupg .kube .docker .azure .gcloud gcloud .password-store keychains keyrings
    .claude .config .terraform.d secrets .secrets credentials .mozilla .pki""".split()
)
# Directories and files that configure other coding agents: their permissions, hooks and servers.
_AGENT_CONFIGURATION = frozenset(
    """.codex .gemini .opencode .cursor .windsurf .codeium .continue .cline .roo .kilocode .kiro
    .qwen .amazonq .copilot .augment .factory .junie .trae .zed .goose .crush .amp .agents
    .openhands .vibe opencode.json opencode.jsonc .opencode.json crush.json .crush.json
    .aider.conf.yml .roomodes""".split()
)
_XDG_AGENT_DIRECTORIES = frozenset("opencode goose amp crush zed github-copilot".split())


def is_production_env_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return ".env" in name and is_secret_file(name) and has_production_keyword(name)


def is_test_file(path: str, patterns: Sequence[str]) -> bool:
    path = path.removeprefix("./")
    return ".." not in path and any(
        match_wildcard(pattern.split("*"), path) for pattern in patterns
    )


def is_secret_file(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    if name in _SECRET_NAMES or (name.endswith(_SECRET_SUFFIXES) and name not in _SECRET_SUFFIXES):
        return True
    if name.startswith((".env.", ".env_", ".env-")):
        is_sample = name[5:].startswith(_SAMPLE_PREFIXES) or name.endswith(_SAMPLE_SUFFIXES)
        return len(name) > 5 and not is_sample
    if name.endswith(".env"):
        return _is_plain_file_name(name) and not name.startswith(_SAMPLE_PREFIXES)
    stem, _, extension = name.rpartition(".")
    if extension not in ("json", "yml", "yaml", "toml"):
        return False
    return stem in ("credentials", "secret", "secrets") or stem.startswith(_SECRET_PREFIXES)


def _is_plain_file_name(name: str) -> bool:
    """Return whether `name` is a file name, not a pattern or code that ends like one."""
    return all(character.isalnum() or character in "._-" for character in name)


def is_credential_directory(directory: str) -> bool:
    names = directory.lower().split("/")
    return not _CREDENTIAL_DIRECTORIES.isdisjoint(names) or is_agent_configuration(directory)


def is_agent_configuration(path: str) -> bool:
    """Return whether `path` configures a coding agent other than Claude Code.

    An agent's `worktrees` subdirectory holds checkouts, and is no configuration.
    """
    names = path.lower().split("/")
    for name, child in zip(names, [*names[1:], ""], strict=True):
        if name in _AGENT_CONFIGURATION and child != "worktrees":
            return True
        if name == ".config" and child in _XDG_AGENT_DIRECTORIES:
            return True
    return False
