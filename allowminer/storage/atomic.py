"""File replacement in two phases, so that a file always has either its old or its new content."""

import glob
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from allowminer.errors import UserError
from allowminer.storage import jsonfile

_SUFFIX = ".allowminer-tmp"


@contextmanager
def report_write_errors(path: str) -> Iterator[None]:
    """Convert an `OSError` in the block to a `UserError` about writing `path`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from None


def check_writable(target: str) -> None:
    """Raise if `target` is read-only or not a regular file, which a rename would not detect."""
    with suppress(FileNotFoundError):
        mode = os.stat(target).st_mode
        if not stat.S_ISREG(mode):
            raise OSError("it is not a regular file")
        if not mode & 0o222 or not os.access(target, os.W_OK):
            raise OSError("it is read-only")


def stage_file(target: str, data: bytes, *, is_private: bool) -> str:
    """Write `data` to a new sibling of `target`, with its mode and owner. Return the new path."""
    directory, name = os.path.split(target)
    os.makedirs(directory, 0o700 if is_private else 0o777, exist_ok=True)
    try:
        target_status = os.stat(target)
    except FileNotFoundError:
        target_status = None
    staged_path = os.path.join(directory, f".{name}.{os.urandom(4).hex()}{_SUFFIX}")
    mode = 0o600 if is_private or target_status else 0o666
    try:
        with open(staged_path, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target_status:
            # Windows has no owners to keep, and only root may change a file's owner.
            with suppress(AttributeError, OSError):
                os.chown(staged_path, target_status.st_uid, target_status.st_gid)
            os.chmod(staged_path, stat.S_IMODE(target_status.st_mode))
    except BaseException:
        discard_file(staged_path)
        raise
    return staged_path


def publish_file(staged_path: str, target: str) -> None:
    """Give `target` the content of `staged_path`, keeping its links, owner and ACL."""
    if os.path.exists(target) and not _has_same_metadata(staged_path, target):
        _overwrite_file(staged_path, target)
        return
    os.replace(staged_path, target)
    with suppress(OSError):  # not every system can sync a directory
        descriptor = os.open(os.path.dirname(target), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _has_same_metadata(staged_path: str, target: str) -> bool:
    """Return False if renaming `staged_path` to `target` could change more than the content."""
    if sys.platform != "linux":  # Python cannot read an access control list elsewhere
        return False
    return _get_metadata(staged_path) == _get_metadata(target)


def _get_metadata(path: str) -> tuple[object, ...]:
    status = os.stat(path)
    attributes = {}
    with suppress(OSError):  # some file systems have no extended attributes
        attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return status.st_nlink, status.st_uid, status.st_gid, attributes


def _overwrite_file(staged_path: str, target: str) -> None:
    """Copy `staged_path` into `target` in place, in one write.

    Spaces pad the remainder of a longer `target`, so it is valid JSON even before truncation.
    """
    with open(staged_path, "rb") as file:
        data = file.read()
    discard_file(staged_path)
    space = " ".encode(jsonfile.detect_encoding(data))
    with open(target, "r+b") as file:
        file.write(data + space * ((os.path.getsize(target) - len(data)) // len(space)))
        file.truncate(len(data))
        os.fsync(file.fileno())


def discard_file(staged_path: str) -> None:
    with suppress(OSError):
        os.unlink(staged_path)


def remove_staged_files(target: str) -> None:
    """Remove the unpublished staged files of `target`, including those of a killed process."""
    directory, name = os.path.split(target)
    prefix = glob.escape(os.path.join(directory, f".{name}"))
    for staged_path in glob.glob(f"{prefix}.????????{_SUFFIX}"):
        discard_file(staged_path)
