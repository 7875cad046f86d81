"""The effects that names and strings show in code whose libraries are not analyzed."""

import re
from functools import lru_cache

from allowminer.cache import CACHE_SIZE
from allowminer.heuristics.destructive_sql import has_mutating_sql
from allowminer.heuristics.file_types import is_credential_directory, is_secret_file
from allowminer.heuristics.keywords import (
    DESTRUCTIVE_COMMAND,
    find_risky_keyword,
    has_production_keyword,
    may_hold_secret,
    rate_unsafe_name,
    split_words,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.redaction.names import is_credential_name

# These add to the verbs that `rate_unsafe_name` knows.
_WORDS_BY_EFFECT = {
    "deletes or changes data": frozenset(
        """unlink rmdir rmtree rimraf removedirs del clear clean cleanup expunge evict expire
        invalidate vacuum overwrite revert commit create insert upsert bulk persist increment
        decrement alter stamp migration migrations archive cancel disable deactivate ban suspend
        grant rotate chmod chown symlink hardlink extractall unpack initdb""".split()
    ),
    "starts a process or runs other code": frozenset(
        """exec execute executemany executescript execa popen spawn fork subprocess shell launch
        serve listen startfile killpg shutdown restart invoke""".split()
    ),
    "sends data": frozenset(
        """post put fetch request urlopen urlretrieve download connect socket websocket mail email
        sms sendmail sendall smtp webhook broadcast enqueue delay dispatch trigger charge refund
        pay payout transfer""".split()
    ),
    "reads a secret": frozenset(
        """secret secrets password passwords passwd passphrase credential credentials creds dotenv
        environ environb getenv keyring keychain apikey dsn expandvars""".split()
    ),
}
# As a subcommand these change something, although they are harmless in an identifier.
_MUTATING_SUBCOMMANDS = frozenset(
    """add set unset edit new init setup import write save close enable start up run move mv rename
    replace fix gc compact undo auth config configure""".split()
)
_EXEMPT_NAMES = frozenset(
    """create_app createApp create_task createElement createHash createRequire reset_index
    drop_duplicates manual_seed removeprefix removesuffix unpack unpack_from iter_unpack
    __post_init__""".split()
)
_DESTRUCTIVE_PREFIX = compile_lazily(r"(?i)(?:delete|destroy|purge|wipe|truncate|flush)(?!e?d)")
_TOKEN_NAME = compile_lazily(r"(?:(?i:(?<!eos_)(?<!bos_)(?<!pad_)token)|_KEY)$")
_CONNECTION_NAME = compile_lazily(
    r"(?i)(?:database|db|redis|mongo|postgres|broker|connection)\w*(?:ur[il]|string)|^DATABASES$"
)
_ACTING_METHOD = compile_lazily(
    r"(?i)\w*(?:redis|cache|kv|client|db|store|queue|bucket|ref|repo|repository)"
    r"\.(?:[hm]?set\w*|add|[lr]?push|[lr]?pop|incr\w*|put\w*)"
    r"|\w*(?:app|server|bot|worker|scheduler|client)\.(?:run|start|stop)\w*|(?!mock\.)\w*\.patch"
)
_SETTINGS_WORDS = frozenset("settings config configuration conf cfg env".split())
_EXPOSING_FIELD = compile_lazily(
    r"(?i)dump|dict|json|yaml|items|values|entries|copy|^_|^get"
    r"|key|auth|pass|pwd|salt|ur[il]|^db$|database|header"
)
# Packages whose purpose is to reach another process, host or account.
_CLIENT_PACKAGE = compile_lazily(
    r"""(?ix)@?(?:requests|httpx|aiohttp|urllib3|pycurl|grpc|websockets?|ws|axios|got|ky|undici
    |superagent|paramiko|fabric|asyncssh|ssh2|sh|plumbum|pexpect|psutil|shelljs|zx|git|pygit2
    |simple|docker|dockerode|kubernetes|boto3|botocore|aws|s3fs|gcsfs|azure|google|googleapis
    |firebase|supabase|vercel|stripe|twilio|sendgrid|resend|nodemailer|slack|discord|telegram|github
    |octokit|openai|anthropic|litellm|langchain|wandb|mlflow|huggingface|modal|playwright|selenium
    |puppeteer|pyautogui|pyperclip|psycopg2?|asyncpg|pg|postgres|pymysql|mysql2?|mysqldb|pyodbc
    |pymongo|motor|mongodb|redis|ioredis|elasticsearch|kafka|pika|snowflake|databricks|duckdb
    |aiosqlite|sqlite3?|better|alembic|pip|setuptools|uvicorn|gunicorn|send2trash|trash|decouple
    |environs|hvac)(?![a-z\d])"""
)
_URL = compile_lazily(
    r"(?i)\b[a-z][\w+]*://(?!(?:[\w.-]+\.)?example\.(?:com|org)\b|www\.w3\.org/|/?:memory:)."
)
_SQL_COMMAND = compile_lazily(
    r"(?i)(?:^|;)\s*(?:create\s+(?:or|table|index|unique|database|schema|role|user|view|extension)"
    r"|drop\s+\w+|grant\s.*\sto|revoke\s.*\sfrom)\b"
)
_SQL_QUERY = compile_lazily(r"(?is)\A\W*(?:select|with)\s.*\bfrom\b")
_ALL_COLUMNS = compile_lazily(r"(?i)(?:select|[,.])\s*\*")
_WRITE_NAME = compile_lazily(
    r"(?i)save|write(?!r?ows?$|lines$|header$)|export|^dump$|dump_?(?:to|file)|FileHandler"
    r"|^to_?(?:csv|json|parquet|pickle|excel|feather|hdf|sql|netcdf|zarr|file|disk|stata|orc|gbq)$"
    r"|^sink_"
)


@lru_cache(CACHE_SIZE)
def find_name_effect(name: str) -> str | None:
    """Return the effect that the identifier or subcommand `name` suggests, or None."""
    if name in _EXEMPT_NAMES:
        return None
    if rating := rate_unsafe_name(name, verbs_only=True):
        return "deletes or changes data" if rating.risk == "dangerous" else "sends data"
    if _DESTRUCTIVE_PREFIX.match(name):
        return "deletes or changes data"
    if _is_secret_identifier(name):
        return "reads a secret"
    if has_production_keyword(name):
        return "may reach a live system"
    words = split_words(name)
    return next((effect for effect, known in _WORDS_BY_EFFECT.items() if words & known), None)


def _is_secret_identifier(name: str) -> bool:
    """Return whether `name` is like `SECRET_KEY`, `access_token` or `DATABASE_URL`."""
    if split_words(name) & _WORDS_BY_EFFECT["reads a secret"] or is_credential_name(name):
        return True
    return bool(_TOKEN_NAME.search(name) or _CONNECTION_NAME.search(name))


@lru_cache(CACHE_SIZE)
def find_string_effect(text: str) -> str | None:
    """Return the effect that passing the string `text` to a library suggests, or None."""
    if has_mutating_sql(text) or _SQL_COMMAND.search(text) or DESTRUCTIVE_COMMAND.search(text):
        return "deletes or changes data"
    if _URL.search(text):
        return "sends data"
    if _SQL_QUERY.search(text) and (_ALL_COLUMNS.search(text) or may_hold_secret(text)):
        return "may print a secret from a database"
    if not re.fullmatch(r"[\w./~:*-]+", text):
        return None
    if is_secret_file(text) or ("/" in text and is_credential_directory(text)):
        return "reads a secret"
    if has_production_keyword(text):
        return "may reach a live system"
    is_file_name = re.search(r"\w\.\w{1,8}$", text)
    return None if is_file_name else find_name_effect(text)


def is_risky_argument(word: str) -> bool:
    """Return whether the command-line argument `word` is named like an action or a secret."""
    if word in ("-y", "-f") or find_string_effect(word):
        return True
    name = word.partition("=")[0]
    if "/" in name or "." in name:  # a path, which has its own checks
        return False
    is_mutating = not _MUTATING_SUBCOMMANDS.isdisjoint(split_words(name))
    return is_mutating or bool(find_risky_keyword(word) or find_name_effect(name))


def is_acting_method(owner: str, method: str) -> bool:
    """Return whether `method`, harmless elsewhere, changes or starts something on `owner`."""
    return bool(_ACTING_METHOD.fullmatch(f"{owner}.{method}"))


def is_client_package(name: str) -> bool:
    return bool(_CLIENT_PACKAGE.match(name))


def is_settings_name(name: str) -> bool:
    """Return whether `name` is like `settings` or `get_config`, whose value may hold secrets."""
    last_word = re.search(r"(?:[A-Z]?[a-z]+|[A-Z]+)(?=_*$)", name)
    return bool(last_word and last_word[0].lower() in _SETTINGS_WORDS)


def may_expose_settings(field: str) -> bool:
    """Return whether `field` of a settings object may yield a secret, or all of its fields."""
    return bool(_EXPOSING_FIELD.search(field))


def is_write_name(name: str) -> bool:
    """Return whether the function `name` is like `savefig` or `to_parquet`."""
    return bool(_WRITE_NAME.search(name))
