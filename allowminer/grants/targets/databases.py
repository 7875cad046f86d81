"""Parses the calls of database clients, and checks that their input only reads."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from allowminer.grants.requirements import make_out_of_bounds_error
from allowminer.grants.targets.access import (
    ClientCall,
    TargetAccess,
    get_option_value,
    parse_options,
)
from allowminer.heuristics.sql_parser import Dialect
from allowminer.heuristics.sql_queries import find_secret_selection, is_read_only_sql

_LOCAL_HOSTS = ("", "localhost", "127.0.0.1", "::1")
_PSQL_OPTIONS = """command= dbname= host= port= username= field-separator= pset= set= variable=
    no-align tuples-only quiet expanded no-psqlrc no-password csv list"""
_POSTGRES_URL = (
    r"postgres(?:ql)?://(?:(?P<user>[\w.%-]+)(?::[^@/?]*)?@)?(?P<host>[\w.-]*)(?::(?P<port>\d+))?"
    r"(?:/(?P<database>[\w.-]*))?(?:\?sslmode=[\w-]+)?"
)
_MYSQL_OPTIONS = """execute= database= host= port= user= socket= password=? batch table vertical
    silent raw skip-column-names"""
_SQLITE_OPTION = r"--?(?:(?:no)?header|column|csv|json|line|box|table|markdown|list|readonly|batch)"
# None prints a value. A key's name can be a session's token, so none lists keys either.
_REDIS_COMMANDS = "ping info dbsize ttl pttl type exists strlen llen hlen scard zcard xlen".split()


def parse_psql(call: ClientCall) -> TargetAccess:
    options, operands = parse_options(call, "c:d:h:p:U:F:P:v:AtqxXwlE", _PSQL_OPTIONS)
    for name, value in options:
        is_variable = name in ("-v", "--set", "--variable")
        if is_variable and not value.startswith("ON_ERROR_STOP="):
            raise make_out_of_bounds_error("`psql` with a variable, which may hold SQL")
    if len(operands) > 1:
        raise make_out_of_bounds_error("`psql` with several operands")
    database = get_option_value([*options, *(("-d", each) for each in operands)], "-d", "--dbname")
    database = database or call.environment.get("PGDATABASE", "")
    url_match = re.fullmatch(_POSTGRES_URL, database)
    url = (
        {key: unquote(value) for key, value in url_match.groupdict("").items()} if url_match else {}
    )
    if url:
        database = url["database"] or call.environment.get("PGDATABASE", "")
    qualifiers = {
        key: url.get(key)
        or get_option_value(options, *names)
        or call.environment.get(f"PG{key.upper()}", "")
        for key, names in {
            "host": ("-h", "--host"),
            "port": ("-p", "--port"),
            "user": ("-U", "--username"),
            "hostaddr": (),
            "service": (),
        }.items()
    }
    texts = [value for name, value in options if name in ("-c", "--command")]
    texts += ["\\l" for name, _ in options if name in ("-l", "--list")]
    _check_sql(call, texts, "postgres")
    return _build_access(database, qualifiers)


def parse_mysql(call: ClientCall) -> TargetAccess:
    options, operands = parse_options(call, "e:D:h:P:u:S:p::BENrst", _MYSQL_OPTIONS)
    database = get_option_value(
        [*options, *(("-D", each) for each in operands)], "-D", "--database"
    )
    environment = call.environment
    qualifiers = {
        "client": "mysql",
        "host": get_option_value(options, "-h", "--host") or environment.get("MYSQL_HOST", ""),
        "port": get_option_value(options, "-P", "--port") or environment.get("MYSQL_TCP_PORT", ""),
        "user": get_option_value(options, "-u", "--user"),
        "socket": get_option_value(options, "-S", "--socket")
        or environment.get("MYSQL_UNIX_PORT", ""),
    }
    # The client joins the values of several `-e` options.
    texts = [value for name, value in options if name in ("-e", "--execute")]
    _check_sql(call, [" ".join(texts)] if texts else [], "mysql")
    return _build_access(database, qualifiers)


def parse_sqlite(call: ClientCall) -> TargetAccess:
    """Parse `sqlite3` on a target. On this machine, the database file itself is scanned."""
    operands = [word for word in call.arguments if not re.fullmatch(_SQLITE_OPTION, word)]
    if not operands or ":" in operands[0] or any(word[:1] == "-" for word in operands):
        raise make_out_of_bounds_error("this form of `sqlite3`")
    _check_sql(call, operands[1:], "sqlite")
    return TargetAccess(f"db:{operands[0]}", {})


def parse_redis(call: ClientCall) -> TargetAccess:
    options, words = parse_options(call, "+h:p:n:a:", "raw no-auth-warning tls")
    if "".join(words[:1]).lower() not in _REDIS_COMMANDS:
        raise make_out_of_bounds_error(
            f"a command of `{call.program}` that writes or prints values"
        )
    qualifiers = {
        "client": "redis",
        "host": get_option_value(options, "-h"),
        "port": get_option_value(options, "-p"),
    }
    return _build_access(get_option_value(options, "-n") or "0", qualifiers)


def _build_access(database: str, qualifiers: Mapping[str, str]) -> TargetAccess:
    if not re.fullmatch(r"[\w.-]*", database):  # a connection string may hold a password
        raise make_out_of_bounds_error("this kind of connection string")
    is_redirected = bool(qualifiers.get("hostaddr") or qualifiers.get("service"))
    leaves_machine = is_redirected or qualifiers["host"] not in _LOCAL_HOSTS
    return TargetAccess(f"db:{database or '(default)'}", qualifiers, None, leaves_machine)


def _check_sql(call: ClientCall, texts: Sequence[str], dialect: Dialect) -> None:
    """Raise unless `texts` and the standard input of `call` only read, and select no secret."""
    if call.stdin_text is not None:
        texts = [*texts, call.stdin_text]
    if not texts:
        raise make_out_of_bounds_error(f"`{call.program}` with SQL that is not known")
    for text in texts:
        if not is_read_only_sql(text, dialect):
            raise make_out_of_bounds_error("SQL that may do more than select")
        if phrase := find_secret_selection(text, dialect):
            raise make_out_of_bounds_error(f"SQL that may print a secret: it selects {phrase}")
