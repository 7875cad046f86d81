"""Lookup of definitions by name, in formats where a definition's name may be a pattern."""


class NameIndex[T]:
    """An index whose lookup is linear in the number of patterns, not in that of literal names."""

    def __init__(self, wildcards: str) -> None:
        """Treat a name that contains a character of `wildcards` as a pattern."""
        self._wildcards = frozenset(wildcards)
        self._entries: list[tuple[str, T]] = []
        self._indexes_by_name: dict[str, list[int]] = {}
        self._pattern_indexes: list[int] = []

    def add(self, name: str, value: T) -> None:
        if self._wildcards.isdisjoint(name):
            self._indexes_by_name.setdefault(name, []).append(len(self._entries))
        else:
            self._pattern_indexes.append(len(self._entries))
        self._entries.append((name, value))

    def get_candidates(self, *names: str) -> list[tuple[str, T]]:
        """Return the entries with one of `names` and all with a pattern, in insertion order."""
        exact_indexes = {index for name in names for index in self._indexes_by_name.get(name, ())}
        return [
            self._entries[index] for index in sorted(exact_indexes.union(self._pattern_indexes))
        ]
