"""The arguments that the client treats as paths."""

from collections.abc import Sequence

WRITING_PROGRAMS = frozenset("mkdir touch rm rmdir mv cp tee".split())

_SEARCH_OPTIONS = "-A -B -C -m -e --regexp --max-count"
# Per program, the options whose next word is no path.
_TEXT_OPTIONS = {
    name: frozenset(options.split())
    for names, options in {
        "cat ls wc stat file diff uniq nl od hexdump strings base64 tac paste column comm cmp": "",
        "sha256sum sha1sum md5sum sort cd mkdir touch rm rmdir mv cp tee": "",
        "fmt rev fold expand unexpand pr tsort numfmt man": "",
        "head tail": "-n -c",
        "cut": "-d -f -c -b",
        "grep egrep fgrep": f"{_SEARCH_OPTIONS} --include --exclude --exclude-dir",
        "rg": f"{_SEARCH_OPTIONS} -g --glob -t --type -T --type-not --max-depth -r --replace",
        "sed": "-e --expression",
        "awk": "-F -v",
        "jq": "--indent",
    }.items()
    for name in names.split()
}
# Per program, the options that have a path in the same word.
_JOINED_PATH_OPTIONS = {
    "wc": ("--files0-from=",),
    "sort": ("--files0-from=",),
    "diff": ("--from-file=", "--to-file=", "--exclude-from=", "-X"),
    **dict.fromkeys(("grep", "egrep", "fgrep", "rg"), ("--file=", "--exclude-from=", "-f")),
}
_SCRIPT_FIRST_PROGRAMS = frozenset("grep egrep fgrep rg sed awk jq".split())
_FIND_PATH_TESTS = frozenset("-path -ipath -wholename -newer -anewer -cnewer -samefile".split())
PATH_CHECKED_PROGRAMS = frozenset([*_TEXT_OPTIONS, "find"])


def has_checked_paths(words: Sequence[str]) -> bool:
    if words[0] == "git":
        return words[1:2] == ["diff"] or (words[1:2] == ["grep"] and "--no-index" in words)
    return words[0] in PATH_CHECKED_PROGRAMS or (words[0] == "tree" and "--fromfile" in words)


def find_path_indices(words: Sequence[str]) -> list[int]:
    if not has_checked_paths(words):
        return []
    if words[0] == "git":
        return [index for index in range(2, len(words)) if not words[index].startswith("-")]
    if words[0] == "find":
        return _locate_find_paths(words)

    text_options = _TEXT_OPTIONS.get(words[0], frozenset())
    expects_script = words[0] in _SCRIPT_FIRST_PROGRAMS
    indices = []
    is_option_value = options_ended = False
    for index, word in enumerate(words[1:], start=1):
        if is_option_value:
            is_option_value = False
        elif word.startswith("-") and not options_ended:
            is_option_value = word in text_options
            options_ended = word == "--"
            if _is_script_option(words[0], word):
                expects_script = False
        elif expects_script:
            expects_script = False
        else:
            indices.append(index)
    return indices


def extract_option_paths(words: Sequence[str]) -> list[str]:
    """Return the paths in words such as `--files0-from=list`."""
    paths = []
    for option in _JOINED_PATH_OPTIONS.get(words[0], ()):
        for word in words:
            if word.startswith(option) and word != option:
                paths.append(word.removeprefix(option))
    return paths


def _is_script_option(program: str, option: str) -> bool:
    """Return whether `option` supplies the pattern or script, so the first operand is a path."""
    if option.startswith("--files") or (program == "jq" and option.startswith("-e")):
        return False
    return option.startswith(("-e", "-f", "--regexp", "--expression", "--file"))


def _locate_find_paths(words: Sequence[str]) -> list[int]:
    indices = []
    tests_started = False
    for index, word in enumerate(words[1:], start=1):
        if word[:1] in "-(!" and len(word) != 2:
            tests_started = True
        if not tests_started or words[index - 1] in _FIND_PATH_TESTS:
            indices.append(index)
    return indices


def is_inplace_edit(words: Sequence[str]) -> bool:
    return words[0] == "sed" and any(word.startswith(("-i", "--in-place")) for word in words)
