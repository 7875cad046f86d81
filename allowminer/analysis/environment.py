"""The risk of an environment variable or property, by its name and value."""

from collections.abc import Sequence

from allowminer.analysis.result import UNKNOWN, EnvironmentAssignment
from allowminer.catalog.risk import Rating, make_unresolved_rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.keywords import has_production_keyword, rate_name
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.heuristics.toolchains import is_toolchain_directory

# Plain lists, because the hook would have to compile a pattern for every call with a variable.
_CODE_VARIABLES = frozenset(
    """path cdpath fpath ifs home shell env ps4 zdotdir editor visual browser cc cxx ld
    prompt_command shellopts makefiles maven_args toxenv noxsession git bash ssh sshpass docker sudo
    perl perllib perlio less lessopen lessclose lessedit lessecho lessglobaltags ldshared
    ldcxxshared ldlibs ldemulation pythonhome claude_env_file""".split()
)
_CODE_PREFIXES = tuple(
    """ld_ ldr_ dyld_ git_ bash_ ssh_ npm_config docker_ xdg_ less_ lesskey perl_ perl5
    sudo_""".split()
)
# CI services set these to a boolean, as they set `CI`.
_CI_MARKERS = frozenset(
    """GITHUB_ACTIONS GITLAB_CI GITEA_ACTIONS FORGEJO_ACTIONS CIRCLECI TRAVIS BUILDKITE TF_BUILD
    APPVEYOR DRONE SEMAPHORE BITRISE_IO CIRRUS_CI CONTINUOUS_INTEGRATION""".split()
)
# These describe a commit, and start like the variables that configure git.
_COMMIT_METADATA = frozenset(
    """git_commit git_branch git_sha git_tag git_author_name git_author_email git_author_date
    git_committer_name git_committer_email git_committer_date""".split()
)
_CODE_SUFFIXES = tuple(
    """pager wrapper askpass editor _options opt opts flags _config _config_path _config_dir startup
    _runner _home rustc rustdoc _linker shell shell_prefix _command""".split()
)
_TARGET_SYSTEM_VARIABLES = frozenset(
    """kubeconfig pghost pghostaddr pgservice tf_acc docker_context git_dir git_work_tree
    git_index_file""".split()
)
_APP_ENVIRONMENT_VARIABLES = ("RAILS_ENV", "APP_ENV")
_TOOLCHAIN_PREFIXES = ("PATH", "JAVA_", "ANDROID_", "DOTNET_", "GOROOT", "PYENV_", "PNPM_")
_DATABASE_WORDS = frozenset(
    """db database dsn dbname dburl dburi dbhost testdb datasource postgres postgresql pg mysql
    mongo mongodb redis sqlite conn connection connectionstring""".split()
)
# Beside another word, as in `--reuse-db`, the option names no database.
_DATABASE_QUALIFIERS = frozenset("test url uri name host port addr path file string schema".split())
_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")

_SAFE_ASSIGNMENT = compile_lazily(
    r"(?:GIT_|GH_)?PAGER=(?:cat)?|GIT_(?:SEQUENCE_)?EDITOR=(?:true|:)|GIT_TERMINAL_PROMPT=0"
    r"|(?:CGO_)?(?:C|CPP|CXX|LD|GO)FLAGS="
    r"|GIT_OPTIONAL_LOCKS=0|GOFLAGS=-(?:count=1|buildvcs=false|mod=readonly)"
    r"|(?:JAVA|GRADLE|MAVEN)_OPTS=-Xmx\d+[mgMG]|RUSTFLAGS=-A ?warnings"
    r"|DOCKER_BUILDKIT=[01]|NODE_ENV=\w+|RUST(?:DOC)?FLAGS=-D ?warnings|NODE_OPTIONS="
    r"(?: ?--(?:max[-_]old[-_]space[-_]size=\d+|experimental-vm-modules|no-warnings))*"
)
_REMOTE_URL = compile_lazily(
    r"(?<!sqlite)://(?!(?:[^/@]*@)?(?:localhost|127\.0\.0\.1)(?::\d+)?(?:/[^@]*)?$)"
)
_SHELL_SYNTAX = compile_lazily(r"[;&|`<>\n]|\$\(")

# Some change the shell, some ignore or refuse a value, and some take it as arithmetic.
_SHELL_VARIABLES = frozenset(
    """_ PWD OLDPWD RANDOM SRANDOM SECONDS LINENO UID EUID GID EGID PPID GROUPS POSIXLY_CORRECT
    TMOUT FUNCNEST FUNCNAME SHLVL COLUMNS LINES DIRSTACK DIRSTACKSIZE EPOCHSECONDS EPOCHREALTIME
    PIPESTATUS ARGC ARGV0 ERRNO KEYTIMEOUT KEYBOARD_HACK LISTMAX MAILCHECK MAILPATH MANPATH
    MODULE_PATH SAVEHIST STTY TMPDIR TMPPREFIX TTYIDLE USERNAME WATCH WORDCHARS SPROMPT PSVAR
    LOGCHECK REPORTTIME REPORTMEMORY argv status pipestatus options aliases galiases saliases
    builtins commands dirstack fignore functions functions_source funcfiletrace funcsourcetrace
    funcstack functrace histchars history historywords jobdirs jobstates jobtexts keymaps mailpath
    manpath module_path modules nameddirs parameters patchars prompt psvar reswords signals termcap
    terminfo userdirs usergroups watch widgets""".split()
)
_SHELL_PREFIXES = tuple(
    "OPTARG OPTERR OPTIND HIST ZSH_ zsh_ ZLE_ TRY_BLOCK_ COMP_ VIRTUAL_ENV dis_".split()
)
_PROMPT_VARIABLES = ("PS", "RPS", "PROMPT", "RPROMPT")


def rate_assignment(
    assignment: EnvironmentAssignment, *, in_script: bool = False, spec: CommandSpec | None = None
) -> Rating | None:
    """Return the risk that `assignment` adds to the program of `spec`, apart from its paths.

    Scripts routinely set `PATH` or `CFLAGS`, so with `in_script` that only rates as not understood.
    """
    name, value = assignment
    if name[:1] == "-":
        return _rate_property(assignment)
    if name == "NODE_ENV" and spec and spec.runs_tests and not value.startswith("test"):
        return Rating("unknown", f"{name} may point tests at a database that they would empty")
    if is_safe_assignment(assignment):
        return None
    if _can_select_system(assignment):
        return Rating("dangerous", f"{name} changes which system is acted on")
    if can_select_code(name) and not in_script:
        return Rating("dangerous", f"{name} changes which code runs")
    if _may_be_production(value):
        return Rating("external", f"{name} may point at a live system")
    if name in _APP_ENVIRONMENT_VARIABLES and not value.startswith("test"):
        return Rating("unknown", f"{name} may point tests at a database that they would empty")
    if can_select_code(name):
        return make_unresolved_rating(f"{name} changes which code runs")
    if "://" not in value and _SHELL_SYNTAX.search(value):
        return make_unresolved_rating(f"{name} holds shell syntax, which a recipe may run")
    if UNKNOWN in value:
        return make_unresolved_rating(f"the value of {name} is not known")
    return None


def _rate_property(assignment: EnvironmentAssignment) -> Rating | None:
    name, value = assignment
    if _may_be_production(value) or has_production_keyword(name[2:]):
        return Rating("external", f"{name} may point at a live system")
    if "skip" in name.lower() or value == "false":
        return None
    name_rating = rate_name(f"{name[2:]} {value}")
    if name_rating and not name_rating.is_safe:
        return Rating(name_rating.risk, f"{name} sounds as if it publishes or loses data")
    return None


def is_safe_assignment(assignment: EnvironmentAssignment) -> bool:
    """Return whether `assignment` gives a sensitive variable a value that is known to be safe."""
    if assignment.name in _CI_MARKERS:
        return assignment.value.lower() in ("true", "false", "1", "0", "")
    if assignment.name == "PATH" or assignment.name.endswith(("_HOME", "_ROOT", "GOROOT")):
        is_toolchain_variable = assignment.name.startswith(_TOOLCHAIN_PREFIXES)
        return is_toolchain_variable and all(
            map(is_toolchain_directory, assignment.value.split(":"))
        )
    is_sensitive = assignment.name == "NODE_ENV" or can_select_code(assignment.name)
    return is_sensitive and bool(_SAFE_ASSIGNMENT.fullmatch(assignment.text))


def can_select_code(name: str) -> bool:
    name = name.lower()
    if name in _CODE_VARIABLES:
        return True
    if name in _COMMIT_METADATA:
        return False
    return name.startswith(_CODE_PREFIXES) or name.endswith(_CODE_SUFFIXES)


def _can_select_system(assignment: EnvironmentAssignment) -> bool:
    name = assignment.name.lower()
    if name.endswith(("_host", "pghost", "pghostaddr")):
        return assignment.value not in _LOCAL_HOSTS
    return (
        name in _TARGET_SYSTEM_VARIABLES or name.endswith("proxy") or name.startswith("tf_cli_args")
    )


def _may_be_production(value: str) -> bool:
    if "://" in value and _REMOTE_URL.search(value):
        return True
    return has_production_keyword(value)


def is_shell_variable(name: str) -> bool:
    if name in _SHELL_VARIABLES or name.startswith(_SHELL_PREFIXES):
        return True
    return name.endswith(("IGNORE", "NULLCMD")) or name.rstrip("0123456789") in _PROMPT_VARIABLES


def can_affect_shell(assignment: EnvironmentAssignment) -> bool:
    """Return whether `assignment`, as a prefix, could affect the shell and not only the program."""
    name, value = assignment
    if name in ("COLUMNS", "LINES"):
        return not (value.isascii() and value.isdigit())
    return is_shell_variable(name) and name not in ("TMPDIR", "VIRTUAL_ENV")


def is_inert_variable(name: str) -> bool:
    """Return whether assigning `name` affects only the words that expand it."""
    if not name.isidentifier() or not name.isascii():
        return False
    is_sensitive = can_select_code(name) or _can_select_system(EnvironmentAssignment(name, ""))
    return not (is_sensitive or is_shell_variable(name) or name in _APP_ENVIRONMENT_VARIABLES)


def extract_assigned_paths(assignment: EnvironmentAssignment) -> list[str]:
    """Return the paths in the value, which may list directories from which a program loads code."""
    if is_safe_assignment(assignment):
        return []
    if "://" in assignment.value:
        return assignment.value.split("sqlite:///")[1:]
    return [part for part in assignment.value.split(":") if part and UNKNOWN not in part]


def find_database_options(words: Sequence[str]) -> list[EnvironmentAssignment]:
    """Return options such as `-db=shop` and `--database-url URL` as equivalent assignments."""
    assignments = []
    for index, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name[:1] != "-" or not _is_database_option(name):
            continue
        if not equals:
            value = "".join(words[index + 1 : index + 2])
        if value[:1] not in ("", "-") and value != ":memory:":
            assignments.append(EnvironmentAssignment(name, value))
    return assignments


def _is_database_option(option: str) -> bool:
    normalized = option.lower().replace("-", " ").replace("_", " ").replace(".", " ")
    words = set(normalized.split()) - _DATABASE_QUALIFIERS
    is_compound = option.lower().lstrip("-") in ("databaseurl", "databasename")
    return is_compound or (bool(words) and words <= _DATABASE_WORDS)
