"""The values that make the client skip a settings file, apart from its restrictions.

The accepted types were found by probing the client with each documented key. It ignores unknown
keys, and tolerates an invalid value for some known ones, so neither kind is listed here. No message
quotes a value, which could be a secret.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from allowminer.named_tuple import NamedTuple

type KeyPath = tuple[str | int, ...]


class SettingsProblem(NamedTuple):
    path: KeyPath
    message: str  # completes a sentence that starts with the key

    @property
    def key(self) -> str:
        """The dotted path, such as `hooks.PreToolUse.0.matcher`."""
        return ".".join(map(str, self.path))


class _Schema:
    """A JSON value's schema. The last four arguments describe the content of a list or object."""

    def __init__(
        self,
        name: str,
        predicate: Callable[[Any], bool],
        item_type: _Schema | None = None,
        keys: Mapping[str, _Schema] | None = None,
        required: tuple[str, ...] = (),
        variants: Mapping[str, _Schema] | None = None,
    ) -> None:
        self.name = name
        self.predicate = predicate
        self.item_type = item_type
        self.keys = keys or {}
        self.required = required
        self.variants = variants or {}  # by the value of the first required key

    def replace_predicate(self, name: str, predicate: Callable[[Any], bool]) -> _Schema:
        """Return a copy with a new `name` and `predicate`, and the same content schemas."""
        return _Schema(name, predicate, self.item_type, self.keys, self.required, self.variants)


def _make_enum(*words: str) -> _Schema:
    name = " or ".join(f'"{word}"' for word in words)
    return _Schema(name, lambda value: value in words)


def _make_number(name: str, is_in_range: Callable[[float], bool]) -> _Schema:
    return _Schema(name, lambda value: type(value) in (int, float) and is_in_range(value))


def _make_list(item_type: _Schema) -> _Schema:
    return _Schema(_LIST.name, _LIST.predicate, item_type)


def _make_object(keys: Mapping[str, _Schema], required: str = "") -> _Schema:
    return _Schema(_OBJECT.name, _OBJECT.predicate, keys=keys, required=tuple(required.split()))


def _make_map(item_type: _Schema) -> _Schema:
    return _Schema(_OBJECT.name, _OBJECT.predicate, item_type)


def _make_tagged_union(key: str, variants: Mapping[str, _Schema]) -> _Schema:
    keys = {key: _make_enum(*variants)}
    return _Schema(_OBJECT.name, _OBJECT.predicate, keys=keys, required=(key,), variants=variants)


def _make_union(base_type: _Schema, other_type: _Schema) -> _Schema:
    def is_accepted(value: object) -> bool:
        return base_type.predicate(value) or other_type.predicate(value)

    return base_type.replace_predicate(f"{base_type.name} or {other_type.name}", is_accepted)


def _make_nullable(base_type: _Schema) -> _Schema:
    return base_type.replace_predicate(
        base_type.name, lambda value: value is None or base_type.predicate(value)
    )


def _map_keys(value_type: _Schema, keys: str) -> dict[str, _Schema]:
    return dict.fromkeys(keys.split(), value_type)


def _make_string_record(keys: str) -> _Schema:
    return _make_object(_map_keys(_STRING, keys), required=keys)


_OBJECT = _Schema("an object", lambda value: isinstance(value, dict))
_LIST = _Schema("a list", lambda value: isinstance(value, list))
_STRING = _Schema("a string", lambda value: isinstance(value, str))
_PATH = _Schema("a path", lambda value: isinstance(value, str) and value != "")
_URL = _Schema("a URL", lambda value: isinstance(value, str) and ":" in value)
_BOOLEAN = _Schema("true or false", lambda value: isinstance(value, bool))
_NUMBER = _make_number("a number", lambda number: True)
_COUNT = _make_number("a whole number above 0", lambda number: number > 0 and number % 1 == 0)
_STRINGS = _make_list(_STRING)
_DISABLE = _make_enum("disable")

_COMMAND_KEYS = {"type": _make_enum("command"), "command": _STRING}
_HOOK_KEYS = {
    "timeout": _make_number("a number above 0", lambda number: number > 0),
    "once": _BOOLEAN,
    **_map_keys(_STRING, "if statusMessage"),
}
_COMMAND_HOOK_KEYS = {
    "command": _STRING,
    "args": _STRINGS,
    "shell": _make_enum("bash", "powershell"),
    "onFailure": _make_enum("block", "continue"),
    **_map_keys(_BOOLEAN, "async asyncRewake"),
}
_HTTP_HOOK_KEYS = {"url": _URL, "headers": _make_map(_STRING), "allowedEnvVars": _STRINGS}
_PROMPT_HOOK = _make_object({**_HOOK_KEYS, **_map_keys(_STRING, "prompt model")}, required="prompt")
_HOOK = _make_tagged_union(
    "type",
    {
        "command": _make_object({**_HOOK_KEYS, **_COMMAND_HOOK_KEYS}, required="command"),
        "http": _make_object({**_HOOK_KEYS, **_HTTP_HOOK_KEYS}, required="url"),
        "mcp_tool": _make_object(
            {**_HOOK_KEYS, **_map_keys(_STRING, "server tool")}, required="server tool"
        ),
        "prompt": _PROMPT_HOOK,
        "agent": _PROMPT_HOOK,
    },
)
_HOOK_GROUP = _make_object({"matcher": _STRING, "hooks": _make_list(_HOOK)}, required="hooks")
# A broken hook for any other event is only dropped.
PERMISSION_EVENTS = ("PreToolUse", "PermissionRequest")
_HOOKS = _Schema(
    "anything",
    lambda value: True,
    keys=dict.fromkeys(PERMISSION_EVENTS, _make_nullable(_make_list(_HOOK_GROUP))),
)

_MARKETPLACE = _make_tagged_union(
    "source",
    {
        "github": _make_string_record("repo"),
        "npm": _make_string_record("package"),
        **_map_keys(_make_string_record("url"), "url git"),
        **_map_keys(_make_string_record("path"), "file directory"),
        **_map_keys(_OBJECT, "hostPattern pathPattern skills-dir settings pluginDirectory"),
    },
)
_PLUGIN_OPTION = _make_union(_make_union(_STRINGS, _STRING), _make_union(_NUMBER, _BOOLEAN))

_PERMISSIONS = {
    **_map_keys(_LIST, "allow ask deny"),  # a bad entry in one of these is only dropped
    **_map_keys(_DISABLE, "disableAutoMode disableBypassPermissionsMode"),
    **_map_keys(
        _BOOLEAN,
        """blockReadsOutsideWorkingDirectories blockWritesOutsideWorkingDirectories
        denyInsteadOfPrompting""",
    ),
    "additionalDirectories": _STRINGS,
    "defaultMode": _make_enum(
        "default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"
    ),
}

_MASKING = _make_enum("deny", "mask")
_SANDBOX = {
    **_map_keys(
        _BOOLEAN,
        """allowAppleEvents allowNewRepositories allowUnsandboxedCommands autoAllowBashIfSandboxed
        enabled enableWeakerNestedSandbox enableWeakerNetworkIsolation failIfUnavailable""",
    ),
    "excludedCommands": _STRINGS,
    "ignoreViolations": _make_map(_STRINGS),
    "ripgrep": _make_object({"command": _STRING, "args": _STRINGS}, required="command"),
    "filesystem": _make_object(
        {
            **_map_keys(_BOOLEAN, "allowManagedReadPathsOnly disabled"),
            **_map_keys(_STRINGS, "allowRead allowWrite denyRead denyWrite"),
        }
    ),
    "network": _make_object(
        {
            **_map_keys(_BOOLEAN, "allowAllUnixSockets allowLocalBinding"),
            **_map_keys(_BOOLEAN, "allowManagedDomainsOnly strictAllowlist"),
            **_map_keys(_STRINGS, "allowMachLookup allowUnixSockets allowedDomains deniedDomains"),
            **_map_keys(_NUMBER, "httpProxyPort socksProxyPort"),
            "tlsTerminate": _make_object(_map_keys(_PATH, "caCertPath caKeyPath")),
        }
    ),
    "credentials": _make_object(
        {
            "allowPlaintextInject": _BOOLEAN,
            "sigv4": _OBJECT,
            "awsPairs": _make_list(_make_string_record("accessKeyIdVar secretAccessKeyVar")),
            "envVars": _make_list(_make_object({"name": _STRING, "mode": _MASKING}, "name mode")),
            "files": _make_list(_make_object({"path": _STRING, "mode": _MASKING}, "path mode")),
        }
    ),
}

_SETTINGS = {
    **_map_keys(
        _STRING,
        """$schema advisorModel agent apiKeyHelper autoMemoryDirectory awsAuthRefresh
        awsCredentialExport claudeMd gcpAuthRefresh language minimumVersion model otelHeadersHelper
        outputStyle plansDirectory pluginTrustMessage prUrlTemplate processWrapper
        requiredMaximumVersion requiredMinimumVersion timeFormat timeZone""",
    ),
    **_map_keys(
        _BOOLEAN,
        """agentPushNotifEnabled allowAllClaudeAiMcps alwaysThinkingEnabled autoCompactEnabled
        autoDreamEnabled autoMemoryEnabled autoScrollEnabled awaySummaryEnabled axScreenReader
        disableAllHooks emojiCompletionEnabled fastMode forceRemoteSettingsRefresh idleCompaction
        includeCoAuthoredBy includeGitInstructions inputNeededNotifEnabled prefersReducedMotion
        promptSuggestionEnabled respectGitignore respondToBashCommands showClearContextOnPlanAccept
        showMessageTimestamps showThinkingSummaries showTurnDuration spinnerTipsEnabled
        switchModelsOnFlag syntaxHighlightingDisabled terminalProgressBarEnabled
        terminalTitleFromRename todoFeatureEnabled verbose voiceEnabled
        wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled wslInheritsWindowsSettings""",
    ),
    **_map_keys(
        _make_nullable(_BOOLEAN),
        """allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
        autoContinueAtUsageLimit channelsEnabled disableAgentView disableArtifact
        disableBundledSkills disableClaudeAiConnectors disableCommandPluginSources
        disableRemoteControl disableSideloadFlags disableSkillShellExecution disableWorkflows
        enableAllProjectMcpServers enableArtifact enableWorkflows enforceAvailableModels
        fastModePerSessionOptIn fileCheckpointingEnabled isolatePeerMachines remoteControlAtStartup
        skipAutoPermissionPrompt skipDangerousModePermissionPrompt skipWebFetchPreflight
        syncClaudeAiPlugins syncClaudeAiSkills useAutoModeDuringPlan""",
    ),
    **_map_keys(
        _STRINGS,
        """allowedHttpHookUrls availableModels claudeMdExcludes companyAnnouncements fallbackModel
        httpHookAllowedEnvVars pluginSuggestionMarketplaces""",
    ),
    **_map_keys(_make_union(_STRINGS, _STRING), "disabledMcpjsonServers enabledMcpjsonServers"),
    **_map_keys(_COUNT, "cleanupPeriodDays skillListingMaxDescChars"),
    **_map_keys(_make_enum("first-wins", "merge"), "managedSourcesBehavior parentSettingsBehavior"),
    **_map_keys(
        _make_nullable(_make_list(_MARKETPLACE)), "blockedMarketplaces strictKnownMarketplaces"
    ),
    "allowedChannelPlugins": _make_list(_make_string_record("marketplace plugin")),
    "attribution": _make_union(
        _make_object({**_map_keys(_STRING, "commit pr"), "sessionUrl": _BOOLEAN}), _BOOLEAN
    ),
    "autoMode": _make_object(
        {
            "classifyAllShell": _BOOLEAN,
            **_map_keys(_STRINGS, "allow environment hard_deny soft_deny"),
        }
    ),
    "autoUpdatesChannel": _make_enum("latest", "stable", "rc"),
    "defaultShell": _make_enum("bash", "powershell"),
    "disableAutoMode": _make_nullable(_DISABLE),
    "disableDeepLinkRegistration": _make_nullable(_make_union(_DISABLE, _BOOLEAN)),
    "enabledPlugins": _make_map(_make_union(_STRINGS, _BOOLEAN)),
    "env": _OBJECT,
    "feedbackDrafts": _make_nullable(_make_enum("notify", "quiet", "off")),
    "feedbackSurveyRate": _make_number("a number from 0 to 1", lambda number: 0 <= number <= 1),
    "fileSuggestion": _make_object(_COMMAND_KEYS, required="type command"),
    "forceLoginOrgUUID": _make_union(_STRINGS, _STRING),
    "hooks": _HOOKS,
    "modelOverrides": _make_map(_STRING),
    "permissions": _make_object(_PERMISSIONS),
    "pluginConfigs": _make_map(_make_object({"options": _make_map(_PLUGIN_OPTION)})),
    "remote": _make_object({"defaultEnvironmentId": _STRING}),
    "sandbox": _make_object(_SANDBOX),
    "skillListingBudgetFraction": _make_number(
        "above 0 and at most 1", lambda number: 0 < number <= 1
    ),
    "skillOverrides": _make_map(_make_enum("on", "name-only", "user-invocable-only", "off")),
    "spinnerVerbs": _make_object(
        {"mode": _make_enum("append", "replace"), "verbs": _STRINGS}, required="mode verbs"
    ),
    "sshConfigs": _make_list(_make_string_record("id name sshHost")),
    "statusLine": _make_object(
        {**_COMMAND_KEYS, "padding": _NUMBER, "hideVimModeIndicator": _BOOLEAN},
        required="type command",
    ),
    "tui": _make_enum("default", "fullscreen"),
    "voice": _make_object(
        {**_map_keys(_BOOLEAN, "autoSubmit enabled"), "mode": _make_enum("hold", "tap")}
    ),
    "workflowSizeGuideline": _make_enum("unrestricted", "small", "medium", "large"),
    "worktree": _make_object(
        {
            **_map_keys(_STRINGS, "sparsePaths symlinkDirectories"),
            "baseRef": _make_enum("fresh", "head"),
        }
    ),
}

_MISPLACED_HOOK_MESSAGE = 'holds a hook that belongs under "hooks" and the name of its event'
_MAX_SEARCH_DEPTH = 6  # how far down misplaced hooks are looked for


def validate_settings(data: dict[str, Any]) -> Iterator[SettingsProblem]:
    """Yield a problem for each value in `data` that the client rejects."""
    for key, value in data.items():
        if key in _SETTINGS:
            yield from _check_value(value, _SETTINGS[key], (key,))
        if key != "env":
            yield from _find_misplaced_hooks(value, (key,))


def _check_value(value: Any, expected: _Schema, path: KeyPath) -> Iterator[SettingsProblem]:
    if not expected.predicate(value):
        yield SettingsProblem(path, f"must be {expected.name}")
    elif isinstance(value, list) and expected.item_type:
        for index, item in enumerate(value):
            yield from _check_value(item, expected.item_type, (*path, index))
    elif isinstance(value, dict):
        yield from _check_object(value, expected, path)


def _check_object(
    value: dict[str, Any], expected: _Schema, path: KeyPath
) -> Iterator[SettingsProblem]:
    for key in expected.required:
        if key not in value:
            yield SettingsProblem((*path, key), "is missing")
    for key, item in value.items():
        item_type = expected.keys.get(key, expected.item_type)
        if item_type:
            yield from _check_value(item, item_type, (*path, key))
    for name, variant in expected.variants.items():
        if value.get(expected.required[0]) == name:
            yield from _check_object(value, variant, path)


def _find_misplaced_hooks(value: Any, path: KeyPath) -> Iterator[SettingsProblem]:
    """Yield a problem for each hook in `value` that may be meant to guard calls but cannot load."""
    if not value or len(path) > _MAX_SEARCH_DEPTH:
        return
    is_under_event = path[0] == "hooks" and len(path) > 1 and isinstance(path[1], str)
    if path[-1] in PERMISSION_EVENTS:
        if not is_under_event or len(path) > 2:
            yield SettingsProblem(path, _MISPLACED_HOOK_MESSAGE)
        return
    if isinstance(value, dict):
        if not is_under_event and _is_hook(value):
            yield SettingsProblem(path, _MISPLACED_HOOK_MESSAGE)
            return
        items = list(value.items())
    elif isinstance(value, list):
        items = [(index, item) for index, item in enumerate(value) if not isinstance(item, str)]
    else:
        return
    for key, item in items:
        yield from _find_misplaced_hooks(item, (*path, key))


def _is_hook(value: dict[str, Any]) -> bool:
    if value.get("event") in PERMISSION_EVENTS:
        return True
    return "matcher" in value and isinstance(value.get("hooks"), list)
