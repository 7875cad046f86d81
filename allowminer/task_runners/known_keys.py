"""The keys of each manifest section that a reader follows, or that are known to run nothing.

Any other key makes a task not understood. Each entry is a regular expression that matches
either a key, or `key=value` if only some values are known.

The keys were checked against these sources:

- npm: The list of settings in npm's `config` manual, and `npm config ls -l`.
- Yarn: The settings that Yarn 1.22.22 and 4.19.0 define in their source.
- pnpm, Bun, tox, Poe the Poet, PDM, Hatch, taskipy, Cargo: The key names in SchemaStore's schema
  for each. For pnpm, also its page on build settings.
- Turborepo, Task, `.taskrc.yml`: The schema in the tool's own repository.
- Nx, `nx:run-commands`, Lerna, Wireit: The schemas in Nx 24.2.1, Lerna 10.1.3 and Wireit 0.15.0,
  and in part the source of Nx and Wireit.
- just: The tables of settings and attributes in its README.
- mise: The task properties in its page on task configuration, and the settings that mise 2026.4.3
  lists.
- pixi tasks: The keys that pixi 0.69.0 accepts, and runs of that version.
- GNU make: The special targets and variables in the manual of make 4.4.1.
- Composer: Its page on scripts, and the source and runs of Composer 2.5.5.
- Rye: An older version of its page on `pyproject.toml`, which lacks `call` and `env-file`.
- Deno, Mix: Excerpts only: Deno's page on tasks and its tests, and the source that runs Mix
  aliases.

The lists also have some older spellings and plugins' keys that these sources lack. The parts of
`composer.json`, `mix.exs`, `pyproject.toml`, `pixi.toml` and `deno.json` that define no task are
not checked, and Composer's plugins are not read. Neither are the files that Nx, Turborepo or Deno
replace when they restore a cache. What a runner does to install a missing tool or dependency, such
as a mise tool's `postinstall`, is not followed.

The configuration includes `.npmrc`, `.yarnrc`, `.yarnrc.yml`, `pnpm-workspace.yaml`, `bunfig.toml`,
`lerna.json`, `.taskrc.yml`, `.miserc.toml` and `.cargo/config.toml`, in and above the command's
directory. The keys of the package managers' and Cargo's files in your home directory are not
checked. A Cargo `runner` does not affect `cargo build`, `cargo check` and the like, which start no
binary.
"""

import re
from collections.abc import Mapping
from functools import cache

_SHELL_PATH = r"(/usr)?(/bin/)?(ba|z|da)?sh"

KNOWN_KEYS = {
    # The words after the program in a shell setting or a `#!` line.
    "interpreter arguments": r"""[-+][a-zA-Z]+ --(login|norc|noprofile|posix|script|quiet) run
        pipefail errexit errtrace nounset xtrace noclobber globstar extglob nullglob
        inherit_errexit""",
    # npm, pnpm and Yarn spell one setting in several ways. These are lowercase, without `-` or `_`.
    "package manager settings": rf"""
        //.* @.* \w*registr(y|ies)\w* \w*proxy \w*mirrors? \w*binary(site|host)\w* disturl
        auth\w* alwaysauth email username password otp ca cafile(path)? cert key strictssl
        npm(scopes|auth\w+|alwaysauth|publish\w+|audit\w+|minimalagegate|preapprovedpackages)
        fetch\w+ http(timeout|retry) network\w+ maxsockets localaddress offline
        prefer(offline|online|dedupe|frozenlockfile|workspacepackages|symlinkedexecutables)
        access audit\w* fund before color progress loglevel logs(dir|max) reporter unicode timing
        updatenotifier usestderr heading init[\w.]+ message preid provenance tag tagversionprefix
        version(git|commit|tag|sign)\w+ versioning gittagversion signgit\w+ commithooks gitchecks
        publish\w+ embedreadme save\w* omit include optional production only dev force
        allow(builds|scripts\w*|git|remote|file|directory|sameversion|unusedpatches)
        allownonappliedpatches alloweddeprecatedversions dangerouslyallowall(builds|scripts)
        (only|never|ignored)builtdependencies(file)? ignoredoptionaldependencies
        ignore(scripts|depscripts|engines|optional|patchfailures|compatibilitydb|pnpmfile)
        ignoreworkspace(cycles|rootcheck) disallowworkspacecycles foregroundscripts ifpresent
        strict\w+ enginestrict legacy(peerdeps|bundling) install(links|strategy|statepath) binlinks
        \w*lockfile\w* \w*packagelock\w* shrinkwrap \w*cache\w* \w*store\w* \w*hoist\w*
        \w*peer\w* \w*dedupe\w* \w*catalog\w* \w*concurrency minreleaseage\w* minimumreleaseage\w*
        trustpolicy\w* blockexoticsubdeps packages overrides packageextensions packageconfigs
        patcheddependencies patchesdir configdependencies requiredscripts supportedarchitectures
        update updateconfig nodelinker symlink modulesdir packageimportmethod resolutionmode
        (link|inject)workspacepackages includeworkspaceroot workspacesupdate recursiveinstall
        syncinjecteddepsafterscripts optimisticrepeatinstall confirmmodulespurge extendnodepath
        verifydepsbeforerun failifnomatch (use)?nodeversion executionenv pmonfail unsafeperm
        packagemanagerstrict\w* managepackagemanagerversions shellemulator scriptsprependnodepath
        forcelegacydeploy deployallfiles gitshallowhosts lastupdatecheck
        enable(prepostscripts|scripts|telemetry|colors|hyperlinks|progressbars|inlinebuilds)
        enable(immutableinstalls|hardenedmode|network|strictssl|transparentworkspaces|timers|tips)
        compressionlevel checksumbehavior defaultsemverrangeprefix logfilters
        nm(mode|selfreferences) pnp(mode|fallbackmode|enableesmloader) changeset\w+
        unsafehttpwhitelist approvedgitrepositories (install|add)\.\w+
        os cpu libc depth long json parseable useragent umask scope globalstyle rebuildbundle
        ignore(path|platform) (global|virtual|patch|deferredversion|pnpunplugged)folder
        immutablepatterns progressbarstyle defaultprotocol taskpoolmode https(ca|key|cert)filepath
        enable(messagenames|offlinemode|strictsettings|inlinehunks|metafolder|constraintschecks)
        prefer(interactive|truncatedlines|reuse|deferredversions) telemetry\w+ winlinktype
        pnp(ignorepatterns|zipbackend|enableinlining) node(experimentalpackagemap|packagemaptype)
        tsenableautotypes injectenvironmentfiles disableselfupdatecheck noprogress
        workspaces(nohoist)?experimental yarn(offlinemirrorpruning|linkfiledependencies)
        workspaces=false scriptshell={_SHELL_PATH}
        nodeoptions=(\s*--(max.old.space.size=\d+|experimental-vm-modules|no-[\w-]+))*
        yarnpath=(\./)?\.yarn/releases/yarn-[\w.-]+ plugins=\.yarn/plugins/@yarnpkg/[\w.-]+""",
    "bunfig": r"""preload jsx\w* smol logLevel define loader debug telemetry env console serve test
        lint fmt install run build bundle""",
    "bunfig run": "shell bun silent elide-lines noOrphans",
    "wireit task": """command dependencies env files output clean service packageLocks
        allowUsuallyExcludedPaths description //.*""",
    "lerna": r"""\$schema //.* version lerna packages command useNx useWorkspaces npmClientArgs
        npmClient=(npm|pnpm|yarn|bun) loglevel concurrency rejectCycles progress sort maxBuffer yes
        scope ignore private since (ex|in)cludeDependents includeDependencies includeMergedTags
        continueIfNoMatch stream parallel bail prefix verbose skipNxCache loadEnvFiles hoist exact
        registry access (preD|d)istTag allowBranch amend conventional\w+ changelog(Preset)? message
        git(Remote|TagVersion|Reset|Head) createRelease commitHooks push (sign|force)Git\w+ preid
        tagVersionPrefix contents ignore(Changes|Scripts|Prepublish) granularPathspec verifyAccess
        force(Publish|Local)""",
    "turbo": r"""\$schema // tasks pipeline extends tags boundaries cache(Dir|MaxAge|MaxSize)
        concurrency daemon dangerouslyDisablePackageManagerCheck envMode futureFlags global
        global(Dependencies|Env|PassThroughEnv|DotEnv) noUpdateNotifier remoteCache ui
        agentGuidance""",
    "turbo flags": """affectedUsingTaskInputs errorsOnlyShowHash filterUsingTasks
        globalConfiguration githubActionsRemoteBaseRefFallback longerSignatureKey
        watchUsingTaskInputs pruneIncludesGlobalFiles""",
    "turbo task": """// dependsOn with extends cache description env passThroughEnv dotEnv inputs
        outputs outputLogs outputMode interactive interruptible persistent tags""",
    "nx": r"""\$schema //.* targetDefaults namedInputs plugins pluginsConfig generators release
        affected defaultBase defaultProject npmScope workspaceLayout implicitDependencies cli
        tasksRunnerOptions parallel cacheDirectory maxCacheSize useDaemonProcess useInferencePlugins
        useLegacyCache nxCloud\w+ neverConnectToCloud analytics tui sync installation
        migrate conformance owners
        extends=(nx|@nx/workspace|@nrwl/workspace)/presets/\w+\.json""",
    "nx target": """//.* executor command options configurations defaultConfiguration dependsOn
        inputs outputs cache continuous parallelism metadata""",
    "nx command options": """command commands args cwd env envFile parallel color readyWhen
        forwardAllArgs tty usePty streamOutput verbose""",
    "nx dependency": "target projects dependencies params inputs waitFor options=ignore",
    "nx task runner": r"""options
        runner=((nx|@nx/workspace|@nrwl/workspace)/tasks-runners/default|(@nrwl/)?nx-cloud)""",
    "make targets": r"""\.(PHONY|SUFFIXES|DEFAULT|PRECIOUS|INTERMEDIATE|NOTINTERMEDIATE|SECONDARY)
        \.(SECONDEXPANSION|DELETE_ON_ERROR|IGNORE|LOW_RESOLUTION_TIME|SILENT|NOTPARALLEL|ONESHELL)
        \.(EXPORT_ALL_VARIABLES|POSIX|WAIT|NOEXPORT|MAKE|FORCE|ALWAYS|DEFAULT_GOAL)""",
    "make variables": r"\.(DEFAULT_GOAL|DEFAULT|RECIPEPREFIX|SHELLFLAGS|LIBPATTERNS|PHONY)",
    "make flags": r"""-[rRskwS]+ -[jlO].* \d+ --(jobs|load-average|output-sync|warn)(=.*)?
        --no-(builtin-rules|builtin-variables|print-directory|keep-going) --print-directory
        --(silent|quiet|keep-going|always-make|warn-undefined-variables)""",
    "just settings": """allow-duplicate-(recipes|variables) default-list export fallback guards
        dotenv-(command|filename|load|override|path|required) dry-run ignore-comments indentation
        lazy minimum-version no-cd no-exit-message positional-arguments quiet script-interpreter
        shell tempdir unstable windows-(powershell|shell) working-directory""",
    "just recipe attributes": """arg cache confirm continue default doc env extension exit-message
        group metadata no-cd no-exit-message no-quiet parallel positional-arguments private script
        shell timestamp working-directory android dragonfly (free|net|open)bsd linux macos unix
        windows""",
    "just directive attributes": "doc group private unix",
    "taskfile": r"""version output method use_gitignore includes vars env tasks silent set shopt
        dotenv run interval x(-.*)? \..*""",
    "taskrc": r"""version verbose silent color disable-fuzzy concurrency failfast interactive
        remote\..* experiments\.(GENTLE_FORCE|REMOTE_TASKFILES)""",
    "taskfile include": "taskfile dir optional flatten internal aliases excludes vars checksum",
    "taskfile task": """cmds cmd deps label desc prompt summary aliases sources generates status
        preconditions dir set shopt vars env dotenv silent interactive internal method
        use_gitignore prefix ignore_error run platforms if requires watch failfast""",
    "taskfile command": """cmd sh msg task vars for if silent set shopt ignore_error platforms
        timeout""",
    "mise": r"""_ min_version tools tool_alias alias shell_alias plugins env vars tasks task_config
        task_templates settings hooks redactions watch_files""",
    "mise hooks": "enter leave cd",  # only an activated shell runs these
    "mise settings": r"""experimental jobs lockfile locked quiet verbose silent raw yes color pin
        paranoid status log_level trusted_config_paths \w*auto_install\w* \w+_version_file\w*
        minimum_release_age\w* install_before (dis|en)able_(tools|backends|hints) always_keep_\w+
        \w+_timeout task_(output|timings) task\.(output|timings|timeout) activate_aggressive
        all_compile asdf_compat cache_prune_age color_theme disable_default_registry gix libgit2
        env_cache(_ttl)? fetch_remote_versions_cache http_retries netrc (prefer_)?offline slsa
        terminal_progress use_versions_host\w* windows_\w+ (age|sops)\.strict hook_env\.\w+
        task\.(show_full_cmd|skip|skip_depends|source_freshness_\w+|run_auto_install)
        (node|python|ruby|go|rust|java|npm|pipx|cargo|conda|dotnet|zig)[._](?!\w*command)\w+
        (aqua|github|status)[._](?!\w*command)\w+""",
    "mise task_config": "dir includes",
    "mise env sources": "file source path python",
    "mise task": """run run_windows file description alias aliases depends depends_post wait_for env
        vars tools dir hide confirm raw interactive sources outputs shell quiet silent usage
        timeout""",
    "miserc": r"env=[^{]*",
    "poe": """default_task_type default_array_item_task_type default_array_task_type=sequence env
        envfile executor groups include poetry_command poetry_hooks tasks verbosity
        shell_interpreter=(posix|sh|bash|zsh)""",
    "poe task": """cmd shell script expr ref sequence parallel switch control case default args
        capture_stdout cwd deps uses env envfile executor help ignore_fail use_exec verbosity
        empty_glob interpreter print_result default_item_type imports assert output_mode
        prefix(_max|_template)?""",
    "pdm script": "cmd shell call composite env env_file help working_dir site_packages keep_going",
    "rye script": "cmd call chain env env-file",
    "taskipy task": "cmd help use_vars cwd",
    "taskipy settings": "use_vars cwd runner",
    "hatch environment": """template detached (extra-)?dependencies features dependency-groups
        dev-mode skip-install env-(vars|include|exclude) (extra-)?scripts
        (pre|post)-install-commands
        python platforms description type=(virtual|pip-compile) matrix matrix-name-format overrides
        requires locked locker lock-filename sources workspace installer path system-packages
        python-sources pip-compile-[a-z-]+ default-args extra-args parallel randomize retries
        retry-delay config-path""",
    "pixi task": """cmd args depends[-_]on cwd env description inputs outputs clean-env
        default-environment""",
    "pixi activation": "env scripts",
    "deno task": "command dependencies description files output env",
    # A dotted key from `flatten_table`. `runner` is checked only where Cargo runs a binary.
    "cargo config": r"""(alias|cache|cargo-new|env|future-incompat-report|http|install|net)\..*
        (patch|profile|registries|registry|credential-alias|resolver|source|term|unstable)\..* paths
        build\.(warnings|jobs|target|(target|build)-dir|rust(doc)?flags|incremental|pipelining)
        build\.(dep-info-basedir|sbom|profile) build\.rustc-wrapper=((.*/)?s?ccache)? doc\.extern.*
        target\..*\.(rust(doc)?flags|rustc-(link-[\w-]+|flags|cfg|check-cfg|env(\..*)?))
        target\..*\.(linker|ar)=(.*[/-])?(g?cc|g\+\+|clang|ld|lld|link|mold|ar)(-\d+)?(\.exe)?
        target\..*\.runner=(wasm-bindgen-test-runner|wasm-server-runner|wasmtime(\srun)?)""",
    "tox": """env_?list min_?version requires labels work_dir toxworkdir temp_dir provision_tox_env
        ignore_base_?python_conflict skip_missing_interpreters no_package skipsdist package_env
        isolated_build(_env)? package_root setupdir venv_redirect(_env)? env env_(run|pkg)_base
        distshare""",
    "tox environment": r"""commands(_pre|_post|_retry)? (extra_setup|recreate)_commands set_env base
        change_dir runner description depends labels env_?(tmp_?|log_?)?dir platform pass_?env
        (suicide|interrupt|terminate)_timeout disallow_pass_env parallel_show_output recreate
        (allow|white)list_externals pip_pre constraints constrain_package_deps args_are_paths
        use_frozen_constraints ignore_(errors|outcome) fail_fast (default_)?base_?python(_file)?
        deps dependency_groups extras pylock skip_missing_interpreters system_site_packages
        sitepackages always_?copy download virtualenv_spec skip_install skipsdist use_?develop
        package package_env wheel_build_env uv_(seed|sync_locked|python_preference|resolution)
        install_command=(python3?\s(-I\s)?-m\s)?pip\sinstall(\s+(-U|--upgrade|--pre|\{\w+\}))*""",
}


def find_unknown_keys(section: str, values_by_key: Mapping[str, object]) -> list[str]:
    """Return the keys of `values_by_key` that `KNOWN_KEYS[section]` does not cover."""
    pattern = _compile_section(section)
    return [
        key
        for key, value in values_by_key.items()
        if not pattern.fullmatch(key) and not pattern.fullmatch(f"{key}={_format_value(value)}")
    ]


def flatten_table(table: Mapping[str, object], depth: int) -> dict[str, object]:
    """Return the values of `table` under dotted keys of at most `depth` components."""
    values_by_key: dict[str, object] = {}
    for key, value in table.items():
        if isinstance(value, dict) and depth > 1:
            for suffix, item in flatten_table(value, depth - 1).items():
                values_by_key[f"{key}.{suffix}"] = item
        else:
            values_by_key[str(key)] = value
    return values_by_key


def _format_value(value: object) -> str:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        return "{}"  # YAML aliases can make a nested value exponentially long
    return " ".join(str(item).lower() if isinstance(item, bool) else str(item) for item in items)


@cache
def _compile_section(section: str) -> re.Pattern[str]:
    return re.compile("|".join(KNOWN_KEYS[section].split()))
