"""A random id that links one author's proposals, and holds no other information."""

import os
import uuid

from allowminer import config_paths
from allowminer.storage import editor, jsonfile
from allowminer.storage.splice import Set

VERSION = 1


def get_author_path() -> str:
    return os.path.join(config_paths.get_state_dir(), "author.json")


def load_author_id() -> str:
    """Return the stored id, or else a new one."""
    stored_id = jsonfile.load_versioned(get_author_path(), VERSION).get("id")
    if isinstance(stored_id, str) and 0 < len(stored_id) <= 64:
        return stored_id
    return uuid.uuid4().hex


def save_author_id(author: str) -> None:
    """Store `author` with no backup, so that `undo` cannot split one author into two."""
    patches = (Set(("version",), VERSION), Set(("id",), author))
    change = editor.FileChange(get_author_path(), patches, is_private=True)
    with editor.lock_writes():
        editor.write_edits(editor.preview_changes([change]))
