"""Keywords in the names of scripts, subcommands, URLs and files. No approval rests on one alone."""

from collections.abc import Sequence

from allowminer.catalog.risk import Rating, get_highest_risk, make_unresolved_rating
from allowminer.lazy_regex import compile_lazily

_CHECK_WORDS = frozenset(
    """test tests spec specs unit e2e integration lint linter check checks typecheck typechecks tsc
    types typing build compile assemble fmt format vet verify validate coverage cov bench benchmark
    ci analyze analyse clippy""".split()
)
_EXTERNAL_VERBS = frozenset(
    """deploy publish release push upload install reinstall ship promote sync send bump upgrade
    update notify announce submit apply provision rollout redeploy predeploy publishing
    distribute""".split()
)
_EXTERNAL_WORDS = _EXTERNAL_VERBS | frozenset(
    """prod production staging live tag version remote login setup bootstrap deps email docker image
    deployment deployments""".split()
)
_DESTRUCTIVE_VERBS = frozenset(
    """reset drop destroy delete wipe purge nuke rm remove prune migrate seed rollback truncate kill
    uninstall teardown restore erase flush recreate populate undeploy unpublish terminate revoke
    downgrade""".split()
)
_DESTRUCTIVE_WORDS = _DESTRUCTIVE_VERBS | frozenset(
    "migration db database down secret secrets token credentials exec shell".split()
)
# In a URL these say that something is done, as the verbs above do.
_SERVER_ACTIONS = frozenset(
    "cron trigger shutdown restart clear cleanup send sync deploy publish notify".split()
)
# Beside one of these, a word such as `build` no longer says what a script does.
_AMBIGUOUS_WORDS = frozenset(
    """cleanup clear commit merge post mail sms slack charge beta flight cloud aws gcp azure eas jib
    helm terraform ssh stage stg prd migrations seeds""".split()
)
_DATABASE_VERBS = _DESTRUCTIVE_VERBS | frozenset("init clear clean load setup fresh".split())
_DATABASE_TOOLS = frozenset("db database flyway liquibase".split())
_PRODUCTION_WORDS = frozenset("prod production staging live".split())
# No wildcard in a grant covers these. The extra words are too ambiguous to rate a task.
_RISKY_WORDS = (
    _DESTRUCTIVE_VERBS | _EXTERNAL_VERBS | _SERVER_ACTIONS | _PRODUCTION_WORDS
) | frozenset(
    """charge refund pay transfer remote global del clean down rotate revert rewind discard
    overwrite force hard yes yolo merge approve secret secrets token tokens credential credentials
    password login logout admin sudo cancel disable deactivate ban suspend archive expire evict
    invalidate fresh unlink email mail sms env prd stg host heapdump stop exec eval shell console
    repl runner tinker""".split()
)
_DIAGNOSTIC_PAGE_WORDS = frozenset(
    """debug config configs configuration configprops settings environ environment vars phpinfo
    keys dump""".split()
)
# These name ordinary pages and modules too, so they do not raise the risk of a grant that has one.
_ORDINARY_WORDS = frozenset("admin console eval host login logout runner".split())
_NEGATED_ACTION = compile_lazily(
    r"(?<!\S)--(?:no|skip)-(?:sync|install|push|publish|upload|deploy|update|notify|send)(?![\w=-])"
)
_TRIGGER_LABEL = compile_lazily(r"(?i)merge|approved|lgtm|\bland\b|safe.to|ok.to|\bhold\b")
# These decide whether a program only reports or really acts.
_MODE_OPTION = compile_lazily(
    r"(?i:[\w-]*(?:dry|no-?op|simulate|pretend)[\w-]*)|-(?=[a-zA-Z]{0,2}[nNdwi])[a-zA-Z]{1,3}"
    r"|--?(?:preview|check|write|fix|commit|confirm|really|save|in-place|execute|plan|diff"
    r"|what-?if|no-(?:act|write|save|commit)|(?:check|plan|validate|read)-?only|just-print)"
)
# The value of such an option counts as written, also where nothing would be lost.
_OUTPUT_OPTION = compile_lazily(
    r"(?i)-o|--?(?:[a-z]+[-_])*"
    r"(?:out|output|dest|destination|dst|to|into|save|write|export|dump|emit|report|log)"
    r"(?:[-_]?(?:file|filename|path|dir|directory|folder|to|as|json|csv|html))?"
)
_RISKY_PREFIXES = tuple(
    "delete destroy drop purge remove wipe undeploy unpublish reset truncate clear flush".split()
)
# For these `version` sets the project's version. Other programs print their own.
_VERSION_SUBCOMMAND_TOOLS = frozenset(
    "changeset @changesets/cli lerna melos rush yarn nx beachball auto knope".split()
)
_VERSION_BUMP_TOOLS = frozenset(
    """standard-version commit-and-tag-version bumpversion bump2version bumpver tbump versionize
    changelogen""".split()
)

# These stand in for the disk when a rule is rated or a call is replayed.
_BUILD_DIRECTORIES = frozenset(
    """dist build out target coverage htmlcov __pycache__ .next .nuxt .turbo .cache .coverage
    .svelte-kit .output _build .vite .parcel-cache .nyc_output""".split()
)
_BUILD_SUFFIXES = (".o", ".out", ".tsbuildinfo", ".pyc", ".egg-info")
_PROGRAM_OR_REPORT = compile_lazily(
    r"(?:\./)?(?:bin/[\w-]+(?:\.exe)?|(?:coverage|junit|lcov)\.(?:xml|json|html|txt|info)"
    r"|\.[a-z]+cache)"
)
# These only overrule evidence that a file is output.
_DATA_SUFFIXES = tuple(
    """.db .sqlite .sqlite3 .duckdb .mdb .rdb .aof .realm .dump .sql .bak .backup .ckpt .pt .pth
    .safetensors .gguf .onnx .h5 .hdf5 .keras .tflite .pkl .joblib .npy .npz .faiss .parquet .arrow
    .feather .csv .tsv .jsonl .ndjson .xls .xlsx .docx .pptx .psd .ipynb model.bin .pb
    .xlsm .doc .ppt .rtf .ods .odt .odp .numbers .pages .sketch .fig .xcf""".split()
)
_DATABASE_MARKERS = ("pg_version", "wiredtiger", "ibdata1")  # in a server's data directory
# These rate a rule by a path that does not exist yet.
_REPORT_WORDS = frozenset(
    """log logs report reports result results output out coverage cover junit lint test bench stats
    tmp temp pid stamp""".split()
)
_TOOL_LOG_WORDS = _REPORT_WORDS | frozenset(
    "app build check ci console debug dev err error errors run server stderr stdout tests".split()
)
_REPORT_EXTENSIONS = frozenset("txt json xml html tap sarif lcov info pid stamp tmp".split())
_SCRATCH_DIRECTORIES = frozenset("tmp .tmp temp log logs reports generated gen cjs esm".split())
# On a target, where content cannot be scanned, these withhold a column, a table or a log file.
_SECRET_CONTENT_NAME = compile_lazily(
    r"(?i)passw|passphrase|passcode|secret|token|cred|key|hash|digest|crypt|private|cookie|session"
    r"|auth(?!or)|authoriz|webhook|config|setting|environ|variable|vault|mnemonic|verif|recovery"
)
_SECRET_COLUMN_WORDS = frozenset(
    """pass pw pwd pin salt otp totp mfa jwt bearer seed nonce signature code ssn cvv dsn url uri
    connection conninfo subconninfo env header headers option options param params value data
    payload body blob json meta metadata args query""".split()
)
_SECRET_TABLE = compile_lazily(
    r"(?i)shadow|user_mapping|foreign_|option|otp|reset|invit|hba_|pg_stats"
)

_WORD = compile_lazily(r"e2e|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
DESTRUCTIVE_COMMAND = compile_lazily(r"(?i)\b(?:rm\s+-|git\s+(?:push|reset|clean))")
SUBCOMMAND = compile_lazily(r"[a-z]+(?:[-:_][a-z]+)*")

_SECRET_WORDS = frozenset("token secret secrets password passwd key credentials".split())


def split_words(name: str) -> set[str]:
    """Return the lowercase words of `name`, split at punctuation and at changes of case."""
    if name.isalpha() and name.islower():
        return {name}
    return {word.lower() for word in _WORD.findall(name)}


def rate_name(name: str, *, verbs_only: bool = False) -> Rating | None:
    """Return the risk that `name` suggests, if any. `project` means it is named like a check."""
    words = split_words(name)
    for word in list(words):  # `resetdb` and `dbinit`
        verb = word.removesuffix("db").removeprefix("db")
        if verb != word and verb in _DATABASE_VERBS:
            words |= {"db", "reset"}
    destructive, external = _DESTRUCTIVE_WORDS, _EXTERNAL_WORDS
    if verbs_only:
        destructive, external = _DESTRUCTIVE_VERBS, _EXTERNAL_VERBS
    if words & destructive or ("clean" in words and words & _DATABASE_TOOLS):
        return Rating("dangerous", f"`{name}` is named like something that loses data")
    if words & external or words >= {"versions", "set"}:
        return Rating("external", f"`{name}` is named like something that installs or publishes")
    if words & _CHECK_WORDS and not words & _AMBIGUOUS_WORDS:
        return Rating("project", f"`{name}` is named like a check")
    return None


def rate_unsafe_name(name: str, *, verbs_only: bool = False) -> Rating | None:
    """Return the risk that `name` suggests, or None unless that risk is unsafe."""
    rating = rate_name(name, verbs_only=verbs_only)
    if rating and not rating.is_safe:
        return rating
    return None


def find_risky_keyword(text: str) -> str | None:
    """Return the first risky word in a name such as `--force-reset` or `/api/dropAll`."""
    for word in _WORD.findall(text):
        if word.lower() in _RISKY_WORDS or word.lower().startswith(_RISKY_PREFIXES):
            return str(word)
    return None


def is_diagnostic_page(path: str) -> bool:
    """Return whether the URL `path` is named like a page that shows an app's configuration."""
    return not _DIAGNOSTIC_PAGE_WORDS.isdisjoint(split_words(path))


def may_hold_secret(name: str) -> bool:
    """Return whether the file, table or column `name` suggests that it may hold a secret."""
    return bool(_SECRET_CONTENT_NAME.search(name))


def is_secret_column(name: str) -> bool:
    """Return whether the column `name` may hold a secret, or data of any kind."""
    words = split_words(name)
    is_reference = len(words) > 1 and name.lower().endswith(("_id", "_count"))
    if is_reference and words.isdisjoint(("session", "key", "token", "secret")):
        return False
    return may_hold_secret(name) or not _SECRET_COLUMN_WORDS.isdisjoint(words)


def is_secret_table(name: str) -> bool:
    """Return whether any column of the table `name` may hold a secret."""
    return may_hold_secret(name) or bool(_SECRET_TABLE.search(name))


def has_risky_action(text: str) -> bool:
    """Return whether `text`, the subject of a grant, is named like deleting or deploying."""
    text = _NEGATED_ACTION.sub("", text)
    return any(map(find_risky_keyword, split_words(text) - _ORDINARY_WORDS))


def is_trigger_label(label: str) -> bool:
    """Return whether `label` is named like one that merges, approves or deploys."""
    return bool(_TRIGGER_LABEL.search(label)) or has_risky_action(label)


def is_mode_option(option: str) -> bool:
    """Return whether `option`, with or without a value, is like `--dry-run` or `DRY_RUN=1`."""
    name, _, value = option.partition(" ")
    if len(name) == 2 and (value.isdigit() or value == "NUMBER"):  # `-n 20` is a count
        return False
    return bool(_MODE_OPTION.fullmatch(name.partition("=")[0]))


def is_output_option_name(name: str) -> bool:
    """Return whether the option `name` is like `--out` or `--report-file`."""
    return bool(_OUTPUT_OPTION.fullmatch(name))


def is_action_path(url_path: str) -> bool:
    """Return whether `url_path` is like `/api/reset`, which a server may act on even for a GET."""
    return not split_words(url_path).isdisjoint(_DESTRUCTIVE_VERBS | _SERVER_ACTIONS)


def list_action_words(text: str) -> list[str]:
    """Return the words of `text` that are like `delete` or `restart`, sorted and in lower case."""
    return sorted(
        word
        for word in split_words(text)
        if is_action_path(word) or word.startswith(_RISKY_PREFIXES)
    )


def is_check_name(name: str) -> bool:
    rating = rate_name(name)
    return bool(rating and rating.is_safe)


def rate_opaque_task(name: str) -> Rating:
    """Return the risk of the task `name`, whose definition is code that cannot be analyzed."""
    reason = f"runs `{name}`, whose definition cannot be read"
    if is_check_name(name):
        return Rating("unknown", reason, confidence="partial check")
    return get_highest_risk(make_unresolved_rating(reason), rate_unsafe_name(name))


def rate_subcommand_names(words: Sequence[str], *, in_script: bool) -> Rating | None:
    """Return the risk that the `words` of a program with no spec suggest: `knex migrate:rollback`.

    The user does not see a script's words when it runs, so with `in_script` all of them count.
    """
    ratings = []
    arguments = words[1:3]
    if in_script:
        ratings.append(rate_name(words[0], verbs_only=True))
        arguments = words[1:]
        if _is_version_bump(words):
            ratings.append(Rating("external", "changes the project's version for a release"))
    for word in arguments:
        if word == "version":
            continue
        if SUBCOMMAND.fullmatch(word) and (in_script or "-" not in word):
            ratings.append(rate_name(word))
        elif in_script and word[:2] == "--" and word[:5] != "--no-":
            ratings.append(rate_name(word.partition("=")[0], verbs_only=True))
            if word[2:] in ("prod", "staging", "live", "fresh"):  # `--production` only builds
                ratings.append(Rating("external", f"is given {word}, which may reach live data"))
    unsafe = [rating for rating in ratings if rating and not rating.is_safe]
    return get_highest_risk(*unsafe) if unsafe else None


def _is_version_bump(words: Sequence[str]) -> bool:
    program, *arguments = words
    name = program.rpartition("/")[2]
    if name in _VERSION_BUMP_TOOLS:
        return True
    if "version" not in arguments:
        return False
    has_increment = not {"major", "minor", "patch", "prerelease"}.isdisjoint(arguments)
    return has_increment or not _VERSION_SUBCOMMAND_TOOLS.isdisjoint((program, name))


def has_production_keyword(text: str) -> bool:
    lowercase_text = text.lower()
    if not any(word in lowercase_text for word in _PRODUCTION_WORDS):  # saves compiling `_WORD`
        return False
    return not _PRODUCTION_WORDS.isdisjoint(split_words(text))


def is_secret_name(variable: str) -> bool:
    return not _SECRET_WORDS.isdisjoint(split_words(variable))


def is_production_test(name: str) -> bool:
    """Return whether the task `name` is like `test:prod`, whose settings may be in any file."""
    words = split_words(name)
    return bool(
        words & _PRODUCTION_WORDS and words & {"test", "tests", "e2e", "smoke", "integration"}
    )


def has_output_name(path: str) -> bool:
    """Return whether the relative `path` is named like a build's output or a check's report."""
    if path[:1] in "/~$" or ".." in path:
        return False
    return (
        path.endswith(_BUILD_SUFFIXES)
        or bool(_PROGRAM_OR_REPORT.fullmatch(path))
        or any(
            name in _BUILD_DIRECTORIES or (name[:1] == "." and name.endswith("_cache"))
            for name in path.split("/")
        )
    )


def has_data_name(path: str) -> bool:
    """Return whether `path` is named like a database, backup, model, data set or document."""
    name = path.rpartition("/")[2].lower()
    for archive_suffix in (".gz", ".zst", ".xz", ".bz2", ".zip", ".tar"):
        name = name.removesuffix(archive_suffix)
    return name.endswith(_DATA_SUFFIXES) or name in _DATABASE_MARKERS


def has_scratch_name(path: str, *, is_ignored: bool = False) -> bool:
    """Return whether the project-relative `path` is named like a log, report or generated code."""
    *directories, name = path.split("/")
    if has_data_name(name):
        return False
    if name.endswith(".log") or ".gen." in name or "generated" in name.lower():
        return True
    if is_ignored and name.startswith(("dist-", "build-")):
        return True
    if not _SCRATCH_DIRECTORIES.isdisjoint([*directories, name]):
        return True
    stem, _, extension = name.rpartition(".")
    return extension in _REPORT_EXTENSIONS and not _REPORT_WORDS.isdisjoint(split_words(stem))


def is_named_like_log_of(name: str, command_text: str) -> bool:
    """Return whether the log's file `name` is generic, or shares a word with `command_text`."""
    known_words = [*_TOOL_LOG_WORDS, *split_words(command_text.replace(name, ""))]
    return not split_words(name.rpartition(".")[0]).isdisjoint(known_words)
