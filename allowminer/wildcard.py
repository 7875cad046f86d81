"""Matching of patterns in which `*` stands for any text."""


def match_wildcard(literal_parts: tuple[str, ...] | list[str], text: str) -> bool:
    """Return whether `text` is `literal_parts` with any text between them. Never backtracks."""
    if len(literal_parts) == 1:
        return text == literal_parts[0]
    offset, end = len(literal_parts[0]), len(text) - len(literal_parts[-1])
    if (
        offset > end
        or not text.startswith(literal_parts[0])
        or not text.endswith(literal_parts[-1])
    ):
        return False
    for literal in literal_parts[1:-1]:
        offset = text.find(literal, offset, end)
        if offset < 0:
            return False
        offset += len(literal)
    return True
