"""The npm packages that a project depends on, and the programs that they provide."""

import os

from allowminer.task_runners.files import ManifestFiles, ManifestTable, iter_ancestors

_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")


def collect_dependencies(package: ManifestTable) -> set[str]:
    return {name for kind in _DEPENDENCY_KEYS for name in package.get_table(kind)}


def has_dependency(files: ManifestFiles, name: str, directory: str) -> bool:
    """Return whether `npx` resolves `name` to an installed program or a declared dependency."""
    for parent in iter_ancestors(directory):
        path = os.path.join(parent, "package.json")
        if not os.path.isfile(path):
            continue
        if any(
            _is_provider(package, name) for package in collect_dependencies(files.read_json(path))
        ):
            return True
        if "/" not in name and os.path.isfile(os.path.join(parent, "node_modules", ".bin", name)):
            return True
    return False


def _is_provider(package: str, program: str) -> bool:
    """Return whether `package` provides `program`, also as `@biomejs/biome` or `@nestjs/cli` do."""
    scope, _, name = package.partition("/")
    is_vendor_scope = scope in (f"@{program}", f"@{program}js", f"@{program}s")
    return package == program or (is_vendor_scope and name in (program, "cli", "test"))
