"""Resolves what a command discards implicitly: output directories, backups and extracted files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
lazy import tarfile
lazy import zipfile

from allowminer.analysis.result import UNKNOWN, ExecutedCommand
from allowminer.catalog.index import SpecTable
from allowminer.catalog.options import has_option
from allowminer.catalog.unlisted_options import iter_possible_values
from allowminer.evidence.call import get_arguments, get_effective_cwd
from allowminer.evidence.errors import UnsafePathError

MAX_ARCHIVE_BYTES = 20_000_000
MAX_ARCHIVE_MEMBERS = 5_000


def iter_discarded_paths(row: SpecTable, command: ExecutedCommand) -> Iterator[tuple[str, bool]]:
    """Yield each absolute path that the `discards` row names, and whether it is a default."""
    cwd, operands = get_effective_cwd(command), command.invocation.arguments.operands
    if values := _list_option_values(get_arguments(command), row.get("path_options", ())):
        yield from ((os.path.join(cwd, value), False) for value in values if UNKNOWN not in value)
        return
    for directory in _list_project_directories(row, cwd):
        for value in _read_additions(row.get("additions", ()), directory):
            yield os.path.join(directory, value), False
        settings = _read_settings(row.get("settings", ()), directory)
        yield from ((os.path.join(directory, value), True) for value in settings)
        for template in () if settings else row.get("paths", ()):
            if "{" not in template:
                yield os.path.join(directory, template), True
                continue
            for operand in operands[-1:] if "{last}" in template else operands:
                path = template.format(operand, last=operand, stem=os.path.splitext(operand)[0])
                if UNKNOWN not in path:
                    yield os.path.join(directory, path), "{last}" in template


def list_replaced_files(command: ExecutedCommand, program: str) -> list[str]:
    """Return the absolute paths that `command` replaces with backups, members or sorted lines."""
    words, arguments = get_arguments(command), command.invocation.arguments
    cwd, paths = get_effective_cwd(command), []
    if program in ("tar", "unzip"):
        paths = _list_extracted_files(words, program, cwd)
    elif program == "sort":
        targets = _list_option_values(words, ("-o", "--output"))
        # The target is among the operands once as the value, and again if it is also an input.
        paths = [path for path in targets if arguments.operands.count(path) <= words.count("-o")]
    elif program == "perl":
        suffixes = [value for name, value in arguments.option_pairs if name == "-i" and value]
        paths = [operand + suffix for operand in arguments.operands for suffix in suffixes]
    elif has_option(arguments, ("-b", "--backup")) and "--backup=numbered" not in words:
        suffixes = _list_option_values(words, ("-S", "--suffix")) or ["~"]
        paths = [operand + suffixes[-1] for operand in arguments.operands[-1:]]
    return [os.path.join(cwd, path) for path in paths if UNKNOWN not in path]


def _list_option_values(words: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the values of the options `names`, whether or not the catalog declares them."""
    return [value for name, value in iter_possible_values(words) if name in names]


def _list_project_directories(row: SpecTable, cwd: str) -> list[str]:
    """Return `cwd`, and the modules below it or the projects above it that hold a manifest."""
    if "modules" in row:
        prefixes = [glob.escape(cwd) + "/*" * depth for depth in (1, 2, 3)]
    else:
        prefixes = [glob.escape(str(parent)) for parent in Path(cwd).parents]
    manifests = [
        path
        for name in row.get("manifests", ())
        for prefix in prefixes
        for path in glob.glob(f"{prefix}/{name}")
    ]
    directories = list(map(os.path.dirname, manifests))
    if "modules" not in row:  # a checkout inside another, such as a worktree, is independent
        roots = (path for path in (Path(cwd), *Path(cwd).parents) if (path / ".git").exists())
        root = next(roots, Path(cwd))
        directories = [path for path in directories if Path(path).is_relative_to(root)]
    return list(dict.fromkeys([cwd, *directories]))


def _iter_file_texts(entries: Sequence[str], directory: str) -> Iterator[tuple[str, str]]:
    """For each `GLOB:ARGUMENT` in `entries`, yield each matching file's text and the argument."""
    for entry in entries:
        pattern, _, argument = entry.partition(":")
        for path in Path(directory).glob(pattern):
            if path.is_file() and os.access(path, os.R_OK):
                yield path.read_text(errors="replace"), argument


def _read_settings(settings: Sequence[str], directory: str) -> list[str]:
    """Return the literal values of `settings`, each `FILE_GLOB:KEY`, in `directory`."""
    values = []
    for text, key in _iter_file_texts(settings, directory):
        expression = rf"""(?m)^[^#/\n]*?\b{key}["']?\s*[:=]\s*["']?([\w./-]+)(?:["']|\s*$)"""
        values += re.findall(expression, text)
    return values


def _read_additions(additions: Sequence[str], directory: str) -> Iterator[str]:
    """Yield the literal paths that the build files in `directory` add to a clean task."""
    for text, expression in _iter_file_texts(additions, directory):
        for value in re.findall(expression, re.sub(r"(?m)^\s*//.*", "", text)):
            value = re.sub(r'"\s*/\s*"|\$\{?(?:projectDir|project\.basedir)\}?', "/", value)
            yield from re.findall(r"""(?:["']|<directory>)/*([\w.][\w./*-]*)["'<]""", value)


def _list_extracted_files(words: Sequence[str], program: str, cwd: str) -> list[str]:
    """Return the paths that tar or unzip with the arguments `words` overwrites without asking."""
    bundles = [word for word in words if re.fullmatch(r"-[a-zA-Z]+", word)]
    letters = "".join(bundles)
    if program == "tar":
        letters += "".join(word for word in words[:1] if word.isalpha())
        keeps_files = {"--keep-old-files", "--skip-old-files", "--to-stdout"}.intersection(words)
        is_extraction = "x" in letters or "--extract" in words
        if not is_extraction or keeps_files or set("kO").intersection(letters):
            return []
    elif "o" not in letters or set("lpt").intersection(letters):
        return []
    directories = _list_option_values(words, ("-C", "--directory") if program == "tar" else ("-d",))
    counts = [
        word for word in _list_option_values(words, ("--strip-components",)) if word.isdigit()
    ]
    strip_count = int(counts[-1]) if counts else 0
    paths = (os.path.join(cwd, word.removeprefix("--file=")) for word in words)
    destination = os.path.join(cwd, *directories)
    is_empty = not os.path.isdir(destination) or not any(Path(destination).iterdir())
    keeps_absolute_names = "P" in letters or "--absolute-names" in words
    if is_empty and len(directories) == 1 and not keeps_absolute_names:
        return []
    names = _list_members(next(filter(os.path.isfile, paths), ""))
    names = [name for name in names if name in words] or names
    return [os.path.join(*directories, *name.split("/")[strip_count:], "")[:-1] for name in names]


def _list_members(archive: str) -> list[str]:
    """Return the names of the files in `archive`. Raise if it is large or unreadable."""
    if not archive:
        return []
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zip_file:
                names = zip_file.namelist()
        elif os.path.getsize(archive) > MAX_ARCHIVE_BYTES:
            raise UnsafePathError(f"{archive} exceeds {MAX_ARCHIVE_BYTES:,} bytes")
        else:
            with tarfile.open(archive) as tar_file:
                names = [member.name for member in islice(tar_file, MAX_ARCHIVE_MEMBERS + 1)]
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise UnsafePathError(f"the members of {archive} cannot be listed") from error
    if len(names) > MAX_ARCHIVE_MEMBERS:
        raise UnsafePathError(f"{archive} has more than {MAX_ARCHIVE_MEMBERS:,} members")
    return names
