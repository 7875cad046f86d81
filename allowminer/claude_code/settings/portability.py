"""Whether a rule means the same on a teammate's machine."""

from allowminer.lazy_regex import compile_lazily

# The start of a shell rule for a program on a Windows drive, which has several spellings.
DRIVE_PROGRAM_PREFIX = compile_lazily(r"""["']?(?:[A-Za-z]:|/[a-z])[/\\]""")
_PERSONAL_PATH = compile_lazily(
    r"(?:(?<![\w.:/])/+(?:(?:mnt/)?[a-z]/)?(?:home|Users|root)\b"  # a home directory
    r"|(?<!\w)[A-Za-z]:[/\\]"  # a drive
    r"|(?<![^\s\"'=(])~/)[^\s\"')]*"
)


def find_personal_path(text: str, home: str) -> str | None:
    """Return the first path in `text` that is specific to one user or machine, or None."""
    if len(home) > 1 and home in text:
        return home
    match = _PERSONAL_PATH.search(text)
    if not match:
        return None
    return match[0]
