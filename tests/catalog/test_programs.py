"""Checks of the built-in catalog files, including every example."""

from collections import Counter
from pathlib import Path

import click
import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.catalog import schema, specs
from allowminer.catalog.risk import RISK_RANK
from allowminer.cli.main import cli
from allowminer.shell.parser import parse_shell

FILES = sorted(Path(specs.__file__).with_name("data").glob("*.toml"))
CATALOG = specs.CommandCatalog()
ANALYZER = Analyzer("/no/project", CATALOG)
DOCS = Path(__file__).parents[2] / "docs"


def read_tables(file):
    return schema.parse_tables(str(file), file.read_text(encoding="utf-8"))


def rate_command(command):
    return ANALYZER.resolve_command(parse_shell(command).commands[-1]).rating.risk


def has_declared_risk(example, table):
    if "inspect" in table or " -c " in example or example.endswith(" -"):
        return True  # its risk is that of the code in it
    risk = rate_command(example)
    if "runs" in table or "manifest" in table:
        return RISK_RANK[risk] >= min(
            RISK_RANK[table["risk"]], RISK_RANK[table.get("bare", "dangerous")]
        )
    return risk == table["risk"]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_examples_have_the_stated_risk(file):
    mismatches = []
    for table in read_tables(file):
        assert "same_as" in table or table["examples"]
        for example in table.get("examples", []):
            if not has_declared_risk(example, table):
                mismatches.append((example, rate_command(example), table["risk"]))
        for option in table.get("options", []):
            risk = rate_command(option["example"])
            if RISK_RANK[risk] < RISK_RANK[option["risk"]]:
                mismatches.append((option["example"], risk, option["risk"]))
    assert mismatches == []


def test_every_name_is_unique_and_resolves_to_a_spec():
    names = [name for file in FILES for table in read_tables(file) for name in table["names"]]
    assert set(CATALOG.list_names()) == set(names)
    assert [name for name, count in Counter(names).items() if count > 1] == []
    assert [name for name in names if not CATALOG.find_spec(name)] == []


def test_every_program_with_subcommands_has_a_spec():
    names = set(CATALOG.list_names())
    assert {name.split()[0] for name in names} - names == set()


def test_every_key_in_use_is_documented():
    page = (DOCS / "knowledge.md").read_text(encoding="utf-8")
    keys = set()
    for file in FILES:
        for table in read_tables(file):
            keys.update(table, *table.get("options", []))
    assert [key for key in sorted(keys) if f"`{key}" not in page] == []


def iter_cli_commands(group=cli, prefix="allowminer"):
    """Yield each allowminer command under `group`, with the names of its options."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from iter_cli_commands(command, f"{prefix} {name}")
        else:
            yield (
                f"{prefix} {name}",
                {option for parameter in command.params for option in parameter.opts},
            )


@pytest.mark.parametrize("runner", ["", "python -m ", "uvx ", "pipx run ", "uv run "])
def test_allowminer_is_dangerous_wherever_it_can_write(runner):
    for command, options in iter_cli_commands():
        write_options = options & {"--yes", "--fix", "--output"}
        for option in write_options:
            assert rate_command(f"{runner}{command} {option}") == "dangerous"
        if command.split()[-1] not in ("explain", "stats", "audit", "list", "status", "log"):
            assert rate_command(f"{runner}{command}") == "dangerous"


def test_the_commands_of_allowminer_that_only_read_have_no_option_that_writes():
    for command, options in iter_cli_commands():
        spec = CATALOG.find_spec(command)
        if spec and spec.rating.is_safe:
            assert not options & {"--yes", "--fix", "--output", "--dry-run"}
