"""Recognizes, by its form, text that a bot on the code host may execute."""

from allowminer.lazy_regex import compile_lazily

# `/terraform apply`, `.deploy` or `!snapshot`, but not the path `/api/cart`.
_PREFIXED_COMMAND = compile_lazily(r"(?m)^[ \t]*[/.!][A-Za-z][\w:+-]*+(?![/.]\w|/)")
# A bot's account looks like a person's, so each mention with words after it counts.
_MENTION = compile_lazily(
    r"(?m)^[ \t]*@[\w-]++(?!/)|(?<![\w`/])@[\w-]++(?:\[bot\]|(?<=bot)|[:, \t]+[\w/])"
)
# `atlantis apply -p app`: a line like a shell command, in lower case or with an option.
_BARE_COMMAND = compile_lazily(
    r"(?m)^[ \t]*(?:[a-z][\w-]*(?: +\S+)+(?<![.!?:,])|[A-Z][\w-]* [a-z-]+ --?[a-z].*)[ \t\r]*$"
)
_BOT_NAME = compile_lazily(r"(?im)^[ \t]*(?:atlantis|bors|digger|jenkins|terrateam):? +\S")
_CODE_BLOCK = compile_lazily(r"(?ms)^```.*?^```")


def has_bot_command(text: str, *, is_comment: bool) -> bool:
    """Return whether a line of `text` reads as a command to a bot.

    A command with no prefix counts only with `is_comment`, at the start of a paragraph.
    """
    if _PREFIXED_COMMAND.search(text) or _BOT_NAME.search(text):
        return True
    prose = _CODE_BLOCK.sub("", text)
    if _MENTION.search(text if is_comment else prose):
        return True
    paragraphs = prose.split("\n\n") if is_comment else []
    return any(_BARE_COMMAND.match(paragraph.strip()) for paragraph in paragraphs)
