"""Lookup of the shell rules that match a command, without a linear scan."""

from collections.abc import Iterable, Iterator

from allowminer.claude_code.rules import Rule, RulePattern, collapse_whitespace, parse_pattern


class RuleIndex:
    """Shell rules, keyed by the whole words before their first wildcard."""

    def __init__(self, rules: Iterable[Rule], *, fold_case: bool = False) -> None:
        self.fold_case = fold_case
        self.exact_rules: dict[str, list[Rule]] = {}
        self.wildcard_rules: dict[str, list[tuple[RulePattern, Rule]]] = {}
        for rule in rules:
            pattern = parse_pattern(self._normalize_case(rule.content) or "*")
            if pattern.is_exact:
                self.exact_rules.setdefault(pattern.head, []).append(rule)
            else:
                leading_words = pattern.chunks[0].rpartition(" ")[0]
                self.wildcard_rules.setdefault(leading_words, []).append((pattern, rule))
        self.max_key_length = max(map(len, self.wildcard_rules), default=0)
        self._wildcard_first_words = {key.partition(" ")[0] for key in self.wildcard_rules}
        self._all_first_words = self._wildcard_first_words | {
            key.partition(" ")[0] for key in self.exact_rules
        }

    def __bool__(self) -> bool:
        return bool(self.exact_rules or self.wildcard_rules)

    def has_first_word_in(self, text: str) -> bool:
        """Return whether the first word of any rule occurs in `text`. This is a prefilter."""
        return any(map(self._normalize_case(text).__contains__, self._all_first_words))

    def find_exact(self, text: str) -> list[Rule]:
        return self.exact_rules.get(self._normalize_case(text), [])

    def iter_candidates(self, text: str) -> Iterator[tuple[RulePattern, Rule]]:
        """Yield the wildcard rules whose leading words are a prefix of `text`, broadest first."""
        padded = collapse_whitespace(text) + " "
        offset = 0
        while 0 <= offset <= self.max_key_length:
            yield from self.wildcard_rules.get(padded[:offset], ())
            offset = padded.find(" ", offset + 1)

    def find_matches(self, text: str) -> list[Rule]:
        text = self._normalize_case(text)
        first_word = text.partition(" ")[0]
        if (
            first_word not in self._wildcard_first_words
            and "" not in self._wildcard_first_words
            and "\t" not in first_word
        ):
            return self.exact_rules.get(text, [])
        collapsed = collapse_whitespace(text)  # once, not for each pattern
        wildcard_matches = [
            rule for pattern, rule in self.iter_candidates(collapsed) if pattern.matches(collapsed)
        ]
        return [*self.find_exact(text), *wildcard_matches]

    def _normalize_case(self, text: str) -> str:
        if self.fold_case:
            return text.lower()
        return text
