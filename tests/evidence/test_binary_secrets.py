"""Secrets in databases, object files and compiler output, and under unusual names."""

import sqlite3
from contextlib import closing

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext
from allowminer.redaction.content import find_secret_lines
from tests.evidence.test_secret_content import RANDOM, TOKEN, find_phrases
from tests.evidence.test_secret_content import repository as repository


@pytest.mark.parametrize(
    ("query", "is_exposed"),
    [
        ("select * from settings", True),
        ("select 1; select value from all_settings", True),
        ("select name from settings", False),
        ("select count(*) from settings", False),
        (".schema", False),
    ],
)
def test_database_query(repository, query, is_exposed):
    with closing(sqlite3.connect(repository / "local.db")) as connection:
        connection.executescript(
            "create table settings(name, value);"
            "create view all_settings as select * from settings;"
            f"insert into settings values ('smtp_password', '{RANDOM}')"
        )
    assert bool(find_phrases(f"sqlite3 local.db '{query}'", repository)) == is_exposed


@pytest.mark.parametrize(
    ("name", "value", "is_exposed"),
    [("smtp_password", RANDOM, True), ("github", TOKEN, True), ("theme", RANDOM, False)],
)
def test_strings_of_a_database(repository, name, value, is_exposed):
    with closing(sqlite3.connect(repository / "local.db")) as connection:
        connection.executescript(
            f"create table settings(name, value); insert into settings values ('{name}', '{value}')"
        )
    assert bool(find_phrases("strings local.db", repository)) == is_exposed


def test_a_token_in_a_binary_record_may_follow_a_field(repository):
    (repository / "dump.bin").write_text(f"\0github{TOKEN}\0")
    assert find_phrases("strings dump.bin", repository)


@pytest.mark.parametrize(
    ("command", "is_exposed"),
    [
        ("cc -Isrc -S -o - main.c", True),
        ("cc -I src -c main.c && strings main.o", True),
        ("cc -Isrc -c main.c && cc main.o -o app && strings app", True),
        ("strings local.bin", True),
        ("grep -a token local.bin", True),
        ("grep token local.bin", False),
        ("cc -Isrc -c main.c", False),
        ("cc -S -o - other.c", False),
    ],
)
def test_compiled_secret(repository, command, is_exposed):
    (repository / "src/local.h").write_text(f'#define TOKEN "{TOKEN}"\n')
    (repository / "main.c").write_text('#include "local.h"\n')
    (repository / "other.c").write_text("#include <stdio.h>\n")
    (repository / "local.bin").write_text(f"\0token={TOKEN}\0")
    assert bool(find_phrases(command, repository)) == is_exposed


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        (f'BUNDLE_GEMS__ACME__IO: "dev:{RANDOM}"', True),
        (f'BUNDLE_GEMS__ACME__IO: "{RANDOM}"', True),
        (f"REGISTRY_CREDENTIALS=dev:{RANDOM}", True),
        (f"curl -u dev:{RANDOM} acme.io", True),
        ('BUNDLE_BUILD__PG: "--with-pg-config=/opt/pg16/bin"', False),
        (f"image: auth:{RANDOM[:7]}", False),
    ],
)
def test_password_after_user_name(line, is_secret):
    assert bool(find_secret_lines(line)) == is_secret


def test_long_option_bundle():
    analyzer, context = Analyzer("/project"), AnalysisContext("/project", check_filesystem=False)
    [command] = analyzer.analyze("ls -lahtrX.env", context).commands
    assert ".env" in [use.text for use in command.paths]
    assert analyzer.analyze(f"ls -{'l' * 40}", context).unresolved
