import pytest

from allowminer.cache import CACHE_SIZE, BoundedCache, DiskSnapshot


def test_full_cache_is_cleared_and_keeps_the_new_item():
    cache = BoundedCache()
    for key in range(CACHE_SIZE):
        cache[key] = key
    assert len(cache) == CACHE_SIZE
    cache["new"] = 1
    assert cache == {"new": 1}


def test_snapshot_keeps_a_result_only_until_its_context_ends(tmp_path):
    path = tmp_path / "file"

    def write_and_read(text):
        path.write_text(text)
        return DiskSnapshot.read_once(path, path.read_text)

    assert [write_and_read("a"), write_and_read("b")] == ["a", "b"]
    with pytest.raises(KeyError), DiskSnapshot():
        assert [write_and_read("c"), write_and_read("d")] == ["c", "c"]
        raise KeyError
    assert write_and_read("e") == "e"
    with DiskSnapshot():
        assert write_and_read("f") == "f"
