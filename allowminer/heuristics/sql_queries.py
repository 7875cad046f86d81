"""Decides whether the input of a database client only reads, and whether it may print a secret."""

from collections.abc import Iterator

lazy from sqlglot import exp

from allowminer.heuristics.keywords import is_secret_column, is_secret_table
from allowminer.heuristics.sql_parser import Dialect, parse_statement, split_statements
from allowminer.lazy_regex import compile_lazily

# The client's own commands that describe the schema or set the output format.
_CLIENT_COMMANDS = {
    "postgres": compile_lazily(
        r"(?m)^[ \t]*\\(?:d[tivmsnxuT]?S?\+?|df|l\+?|list|x|t|a|q|timing|conninfo|pset|echo)"
        r'(?: +(?:[\w.*=-]|"\w+")+)* *;?$'
    ),
    "mysql": compile_lazily(r"(?m)\\G(?=;?[ \t]*$)"),
    "sqlite": compile_lazily(
        r"\A\.(?:tables|schema|indexes|indices|databases|headers?|mode|width|nullvalue)"
        r"(?: [\w%. -]*)?\Z"
    ),
}
# A client or server may split these differently from the parser, or run them.
_AMBIGUOUS_SYNTAX = compile_lazily(
    r"(?im)[\\\r]|/\*|\{[#%{]|--\S|\$\w*\$|^\s*(?:\.|/|go\b|delimiter\b)"
)
_SCHEMA_STATEMENT = compile_lazily(
    r"(?i)pragma\s+(?:(?:table_x?info|index_list|index_info|foreign_key_list)\s*\([\w'\" ]*\)"
    r"|table_list|user_version|journal_mode|integrity_check|quick_check|foreign_key_check)"
    r"|show\s+(?:databases|schemas|server_version|max_connections|search_path|timezone"
    r"|(?:full\s+)?(?:tables|columns|index|indexes)(?:\s+from\s+[\w.`]+)?(?:\s+like\s+'[\w%]*')?)"
    r"|(?:show\s+create\s+table|describe|desc)\s+[\w.`]+"
)
_EXPLAIN_PREFIX = compile_lazily(
    r"(?i)\Aexplain(?:\s*\((?!\s*select)[\w\s,]*\)|\s+(?:query\s+plan|analyze|verbose)\b)*\s"
)
# Functions without effects for which sqlglot has no node type. Any other one may have effects.
_PURE_FUNCTIONS = frozenset(
    """age cardinality char_length clock_timestamp current_schemas database date datetime
    format_type json_array_length json_each json_group_array json_tree json_valid
    jsonb_array_elements jsonb_array_elements_text jsonb_array_length jsonb_build_object
    json_build_object jsonb_each jsonb_object_keys jsonb_pretty jsonb_typeof json_typeof jsonb_agg
    julianday now octet_length pg_column_size pg_database_size pg_get_constraintdef pg_get_indexdef
    pg_indexes_size pg_is_in_recovery pg_postmaster_start_time pg_relation_size pg_size_pretty
    pg_table_size pg_total_relation_size pg_typeof pragma_index_list pragma_table_info printf quote
    row_to_json sqlite_version strftime time to_json to_jsonb to_regclass total typeof unixepoch
    version""".split()
)
# Tables that describe the schema, so that all their columns may be printed.
_SCHEMA_TABLE = compile_lazily(
    r"(?i)information_schema\.(?:tables|columns|schemata|table_constraints|key_column_usage)"
    r"|(?:pg_catalog\.)?pg_(?:tables|indexes|extension|database|namespace|locks|stat_user_\w+)"
    r"|sqlite_(?:master|schema)|(?:\w+\.)?(?:\w*migrations|alembic_version|flyway_schema_history)"
)
_METADATA_COLUMN = compile_lazily(r"(?i)\w+_at|status")


def is_read_only_sql(text: str, dialect: Dialect) -> bool:
    """Return whether `text`, one argument or the standard input of a client, only reads."""
    return _parse_queries(text, dialect) is not None


def find_secret_selection(text: str, dialect: Dialect) -> str | None:
    """Return a phrase for what the read-only `text` selects that may hold a secret, or None."""
    queries = _parse_queries(text, dialect) or ()
    return next((phrase for query in queries for phrase in _iter_secret_selections(query)), None)


def _parse_queries(text: str, dialect: Dialect) -> list[exp.Expr] | None:
    """Return the queries in `text`, or None if a part of it may do more than read."""
    text = _CLIENT_COMMANDS[dialect].sub(";" if dialect == "mysql" else "", text)
    if not text.strip():
        return []
    statements = None if _AMBIGUOUS_SYNTAX.search(text) else split_statements(text, dialect)
    if statements is None:
        return None
    queries: list[exp.Expr] = []
    for statement in statements:
        if _SCHEMA_STATEMENT.fullmatch(statement.strip()):
            continue
        query = parse_statement(_EXPLAIN_PREFIX.sub("", statement), dialect)
        if not isinstance(query, exp.Query) or any(map(_may_have_effect, query.walk())):
            return None
        queries.append(query)
    return queries


def _may_have_effect(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        is_qualified = isinstance(node.parent, exp.Dot) or (node.parent and node.parent.text("db"))
        return bool(is_qualified) or node.name.lower() not in _PURE_FUNCTIONS
    if isinstance(node, exp.CTE):
        return not isinstance(node.this, exp.Query | exp.Values)
    return isinstance(
        node,
        exp.DML
        | exp.DDL
        | exp.Command
        | exp.Into
        | exp.Lock
        | exp.NextValueFor
        | exp.ReadCSV
        | exp.ReadParquet
        | exp.Parameter
        | exp.SessionParameter
        | exp.Placeholder,
    )


def _iter_secret_selections(query: exp.Expr) -> Iterator[str]:
    """Yield what `query` reads that is named like a secret, or whose columns it does not name."""
    tables = [
        table
        for table in query.find_all(exp.Table)
        if table.name and not _SCHEMA_TABLE.fullmatch(f"{table.db}.{table.name}".lstrip("."))
    ]
    if not tables:
        return
    row_names = {name.lower() for table in tables for name in (table.name, table.alias)}
    secret_tables = [table.name for table in tables if is_secret_table(table.name)]
    for node in query.walk():
        if isinstance(node.parent, exp.Count):
            continue
        is_renamed = isinstance(node, exp.Table) and node.alias_column_names
        is_row = isinstance(node, exp.Column) and node.name.lower() in row_names
        if isinstance(node, exp.Star | exp.Columns) or is_renamed or is_row:
            yield "columns that it does not name"
        elif isinstance(node, exp.Column) and not _METADATA_COLUMN.fullmatch(node.name):
            if secret_tables:
                yield f"from the table `{secret_tables[0]}`"
            elif is_secret_column(node.name):
                yield f"the column `{node.name}`"
