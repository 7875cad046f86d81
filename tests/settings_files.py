"""Writes and reads settings files, for tests."""

import json
from pathlib import Path

from allowminer.claude_code.settings.files import locate_settings_file


def get_settings_path(root, scope="local"):
    return Path(locate_settings_file(scope, str(root)).path)


def write_permissions(root, scope="local", **permissions):
    path = get_settings_path(root, scope)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"permissions": permissions}, indent=2) + "\n")
    return path


def read_permissions(root, scope="local"):
    path = get_settings_path(root, scope)
    return json.loads(path.read_text("utf-8-sig")).get("permissions", {}) if path.exists() else {}
