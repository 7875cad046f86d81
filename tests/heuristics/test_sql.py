"""The reading of SQL: whether it only reads, may print a secret, or erases data."""

import pytest

from allowminer.heuristics.sql_parser import iter_erasing_statements
from allowminer.heuristics.sql_queries import find_secret_selection, is_read_only_sql


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "select id, 'a;drop table b' from orders where status = 'delete'; select 2;"),
        ("postgres", "with a as (select id from orders) select count(*) from a union select 1"),
        ("postgres", "explain (analyze, buffers) select id::text from orders"),
        ("postgres", "select pg_size_pretty(pg_database_size('shop')), now() - interval '1 day'"),
        ("postgres", "\\x\n\\d+ public.orders\nselect * from pg_indexes -- all\n;"),
        ("mysql", "show create table `orders`; select o.user_id from orders o\\G"),
        ("sqlite", "select datetime(at, 'unixepoch'), replace(name, 'a', 'b') from [orders]"),
        ("sqlite", "pragma table_info(orders)"),
    ],
)
def test_query_only_reads(dialect, text):
    assert is_read_only_sql(text, dialect)
    assert find_secret_selection(text, dialect) is None


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "select pg_terminate_backend(pid) from pg_stat_activity"),
        ("postgres", "select nextval('orders_id_seq')"),
        ("postgres", "select 1 from purge_orders()"),
        ("postgres", "select app.count(1)"),
        ("postgres", "select pg_read_file('/etc/passwd')"),
        ("postgres", "select id into backup from orders"),
        ("postgres", "select id from orders for update"),
        ("postgres", "with a as (delete from orders returning id) select id from a"),
        ("postgres", "explain analyze delete from orders"),
        ("postgres", "copy (select 1) to '/tmp/a'"),
        ("postgres", "select 'drop table a' \\gexec"),
        ("postgres", "select 1;\n\\! id"),
        ("postgres", "\\echo `id`"),
        ("postgres", "\\c prod"),
        ("postgres", "\\dt \\! id"),
        ("postgres", "select 1 {# ; drop table a; #}"),
        ("postgres", "show all"),
        ("postgres", "select 'unclosed"),
        ("mysql", "select 1 /*! ; drop table a */"),
        ("mysql", "select 1--1; drop table a"),
        ("mysql", "select 1 into outfile 'a'"),
        ("mysql", "system ls"),
        ("sqlite", "select 1;\n.shell id"),
        ("sqlite", "pragma journal_mode = off"),
        ("sqlite", "attach 'other.db' as other"),
    ],
)
def test_statement_may_have_effects(dialect, text):
    assert not is_read_only_sql(text, dialect)


@pytest.mark.parametrize(
    "text",
    [
        "select * from users",
        "table users",
        "select u.* from users u",
        "select u from users u",
        "select to_json(users) from users",
        "select c from users u(a, b, c)",
        'select "passwordHash" as name from users',
        "select name from api_keys",
        "select id from sessions",
        "select value from preferences",
        "select passwd from pg_shadow",
        "select most_common_vals from pg_stats",
    ],
)
def test_query_may_print_a_secret(text):
    assert find_secret_selection(text, "postgres")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("delete from a where id in (select 1); select 'drop table a' -- drop table b", []),
        ("begin; drop table a; rollback", []),
        ("drop index a; create table b (c int references a on delete cascade)", []),
        ("\\timing on\ntruncate a", ["TRUNCATE"]),
        ("update a set b = (select c from d where e)", ["UPDATE on every row"]),
        ("with a as (delete from b returning id) select 1", ["DELETE FROM on every row"]),
        ("alter table a drop column b", ["DROP COLUMN"]),
        ("drop database if exists a with (force)", ["DROP DATABASE"]),
    ],
)
def test_erasing_statements(text, expected):
    assert list(iter_erasing_statements(text, "postgres")) == expected
