import os

import pytest

from allowminer import config_paths
from allowminer.catalog.index import CatalogIndex

SPEC_TEMPLATE = '[[command]]\nrisk = "{}"\nnames = [\n  "acme",\n  "acme logs",\n]\n'


@pytest.fixture
def data_directory(tmp_path):
    data_directory = tmp_path / "data"
    data_directory.mkdir()
    (data_directory / "cloud-more.toml").write_text(SPEC_TEMPLATE.format("read"))
    return data_directory


def load_risk(data_directory):
    table, category = CatalogIndex(str(data_directory)).load_tables("acme")["acme logs"]
    assert category == "cloud"
    return table["risk"]


def test_every_file_change_invalidates_the_index(data_directory):
    assert load_risk(data_directory) == load_risk(data_directory) == "read"
    (data_directory / "cloud-more.toml").write_text(SPEC_TEMPLATE.format("dangerous"))
    assert load_risk(data_directory) == "dangerous"
    (data_directory / "cloud-more.toml").rename(data_directory / "cloud-more.txt")
    (data_directory / "other.toml").write_text('[[command]]\nnames = ["other"]\n')
    assert CatalogIndex(str(data_directory)).list_programs() == ["other"]


def test_an_unchanged_index_parses_nothing(data_directory, monkeypatch):
    load_risk(data_directory)
    monkeypatch.delattr("tomllib.loads")
    assert load_risk(data_directory) == "read"
    assert CatalogIndex(str(data_directory)).load_tables("unlisted") == {}


@pytest.mark.parametrize("corrupt_content", [b"", b"\xff\x00", b"N"])
def test_a_corrupt_index_is_rebuilt(data_directory, corrupt_content):
    load_risk(data_directory)
    for cache in (data_directory / "__pycache__").iterdir():
        cache.write_bytes(corrupt_content)
    assert load_risk(data_directory) == "read"


def test_a_read_only_installation_uses_the_user_cache(data_directory, monkeypatch):
    (data_directory / "__pycache__").write_text("a file is in the way")
    assert load_risk(data_directory) == "read"
    assert os.listdir(os.path.join(config_paths.get_programs_dir(), "__pycache__"))
    monkeypatch.delattr("tomllib.loads")
    assert load_risk(data_directory) == "read"
