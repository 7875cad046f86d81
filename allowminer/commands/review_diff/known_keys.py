"""The effect of each key of a settings file, from the client's settings reference.

A key that is in none of these tables needs a reason, so a new one is always reviewed.
"""

# Objects whose members are reviewed individually.
GROUP_KEYS = frozenset(
    "permissions sandbox sandbox.network sandbox.filesystem sandbox.credentials worktree".split()
)

# Keys that affect only the client's interface, its output or the choice of model.
SAFE_KEYS = frozenset(
    """
    $schema $comment // _comment advisorModel agentPushNotifEnabled alwaysThinkingEnabled
    attribution autoCompactEnabled autoCompactWindow autoMemoryEnabled autoScrollEnabled
    autoUpdatesChannel availableModels awaySummaryEnabled axScreenReader claudeMdExcludes
    cleanupPeriodDays companyAnnouncements defaultShell disableAgentView disableBundledSkills
    disableWorkflows editorMode effortLevel emojiCompletionEnabled enableWorkflows
    enforceAvailableModels fallbackModel fastMode fastModePerSessionOptIn feedbackSurveyRate
    fileCheckpointingEnabled includeCoAuthoredBy includeGitInstructions inputNeededNotifEnabled
    keybindingFlavor language minimumVersion model outputStyle plansDirectory
    preferredNotifChannel prefersReducedMotion promptSuggestionEnabled respectGitignore
    respondToBashCommands showClearContextOnPlanAccept showThinkingSummaries showTurnDuration
    skillListingBudgetFraction skillListingMaxDescChars skillOverrides spinnerTipsEnabled
    spinnerTipsOverride spinnerVerbs switchModelsOnFlag syntaxHighlightingDisabled teammateMode
    terminalProgressBarEnabled terminalTitleFromRename theme tui ultracode verbose viewMode voice
    voiceEnabled wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled
    workflowSizeGuideline worktree.baseRef worktree.sparsePaths worktree.symlinkDirectories
    """.split()
)

# The protective value of each key, and its effect.
PROTECTIVE_KEYS: dict[str, tuple[object, str]] = {
    "permissions.disableBypassPermissionsMode": ("disable", "forbids bypass mode"),
    "permissions.disableAutoMode": ("disable", "forbids auto mode"),
    "permissions.blockReadsOutsideWorkingDirectories": (True, "blocks reads outside the project"),
    "permissions.blockWritesOutsideWorkingDirectories": (True, "blocks writes outside the project"),
    "permissions.denyInsteadOfPrompting": (True, "denies whatever no rule allows"),
    "disableAutoMode": ("disable", "forbids auto mode"),
    "disableArtifact": (True, "keeps Claude from publishing artifacts"),
    "disableClaudeAiConnectors": (True, "keeps claude.ai connectors off"),
    "disableDeepLinkRegistration": ("disable", "keeps links from starting Claude Code"),
    "disableRemoteControl": (True, "keeps Remote Control off"),
    "disableSkillShellExecution": (True, "keeps skills from running shell commands"),
    "isolatePeerMachines": (True, "asks before a message goes to another machine"),
    "sandbox.enabled": (True, "runs commands in the sandbox"),
    "sandbox.failIfUnavailable": (True, "refuses to start without the sandbox"),
    "sandbox.allowUnsandboxedCommands": (False, "keeps commands from leaving the sandbox"),
    "sandbox.network.strictAllowlist": (True, "denies hosts that are not listed"),
    # In older clients this is on unless it is set.
    "sandbox.autoAllowBashIfSandboxed": (False, "asks before sandboxed commands"),
}

_COMMAND_EFFECT = "runs a command on every teammate's machine"
_PROXY_EFFECT = "sends the sandbox's traffic through another proxy"

# The effect of each key with any value but `false`.
WEAKENING_KEYS: dict[str, str] = {
    "agent": "starts every session with that agent's tools, hooks and permission mode",
    "apiKeyHelper": f"{_COMMAND_EFFECT}, to make the API key",
    "autoMemoryDirectory": "moves Claude's notes, which it reads and writes without asking",
    "autoMode": "changes what auto mode's classifier lets through",
    "awsAuthRefresh": f"{_COMMAND_EFFECT}, to renew AWS credentials",
    "awsCredentialExport": f"{_COMMAND_EFFECT}, to supply AWS credentials",
    "disableAllHooks": "turns every hook off",
    "enableAllProjectMcpServers": "starts every server in .mcp.json without asking",
    "fileSuggestion": f"{_COMMAND_EFFECT}, to complete file names",
    "forceLoginGatewayUrl": "sends logins to another server",
    "forceLoginOrgUUID": "signs teammates in to that organisation",
    "gcpAuthRefresh": f"{_COMMAND_EFFECT}, to renew Google Cloud credentials",
    "modelOverrides": "sends model requests to other provider resources",
    "otelHeadersHelper": f"{_COMMAND_EFFECT}, to make telemetry headers",
    "policyHelper": f"{_COMMAND_EFFECT}, to make settings",
    "processWrapper": f"{_COMMAND_EFFECT}, around background processes",
    "prUrlTemplate": "points links to pull requests at another server",
    "remoteControlAtStartup": "opens every session to Remote Control",
    "skipDangerousModePermissionPrompt": "skips the warning before bypass mode",
    "skipWebFetchPreflight": "skips the check of a host before it is fetched",
    "statusLine": f"{_COMMAND_EFFECT}, to draw the status line",
    "subagentStatusLine": f"{_COMMAND_EFFECT}, to draw the subagents' status",
    "sandbox.allowAppleEvents": "lets sandboxed commands control other applications",
    "sandbox.autoAllowBashIfSandboxed": "allows any sandboxed command",
    "sandbox.enableWeakerNestedSandbox": "weakens the sandbox",
    "sandbox.enableWeakerNetworkIsolation": "weakens the sandbox's network isolation",
    "sandbox.filesystem.disabled": "opens every file to sandboxed commands",
    "sandbox.ignoreViolations": "hides what the sandbox has blocked",
    "sandbox.network.allowAllUnixSockets": "opens every Unix socket to sandboxed commands",
    "sandbox.network.allowLocalBinding": "lets sandboxed commands listen on local ports",
    "sandbox.network.httpProxyPort": _PROXY_EFFECT,
    "sandbox.network.socksProxyPort": _PROXY_EFFECT,
    "sandbox.ripgrep": f"{_COMMAND_EFFECT}, in place of ripgrep",
}

# The effect of each list item. An added one needs a reason.
WEAKENING_LISTS: dict[str, str] = {
    "allowedHttpHookUrls": "lets hooks send to this address",
    "allowedMcpServers": "lets this MCP server be used",
    "enabledMcpjsonServers": "starts this MCP server without asking",
    "httpHookAllowedEnvVars": "lets hooks send this variable",
    "sandbox.excludedCommands": "runs this command outside the sandbox",
    "sandbox.filesystem.allowRead": "lets sandboxed commands read this path",
    "sandbox.filesystem.allowWrite": "lets sandboxed commands write to this path",
    "sandbox.network.allowedDomains": "lets sandboxed commands reach this host",
    "sandbox.network.allowMachLookup": "lets sandboxed commands reach this service",
    "sandbox.network.allowUnixSockets": "lets sandboxed commands use this socket",
}
# Without one of these lists there is no limit at all.
LIMITING_LISTS = frozenset(["allowedHttpHookUrls", "allowedMcpServers", "httpHookAllowedEnvVars"])

# The effect of each list item. A removed one needs a reason.
PROTECTIVE_LISTS: dict[str, str] = {
    "deniedMcpServers": "blocks this MCP server",
    "disabledMcpjsonServers": "blocks this MCP server",
    "sandbox.filesystem.denyRead": "keeps sandboxed commands from reading this path",
    "sandbox.filesystem.denyWrite": "keeps sandboxed commands from writing to this path",
    "sandbox.network.deniedDomains": "keeps sandboxed commands from this host",
}

# The effect of each object member, unless it is `false`.
WEAKENING_OBJECTS: dict[str, str] = {
    "enabledPlugins": "turns on a plugin, which can bring hooks, MCP servers and programs",
    "extraKnownMarketplaces": "adds a source of plugins, which can run code",
    "mcpServers": "adds an MCP server, which runs code or receives the project's data",
}
