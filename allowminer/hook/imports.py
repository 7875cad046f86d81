"""Import settings for the hook's process, most of whose time goes into loading modules."""

import os
import sys
from importlib import machinery
lazy from collections.abc import Sequence

_UNUSED_SQLGLOT_MODULES = ("sqlglot.diff", "sqlglot.schema")


class _SourceFinder:
    """Finds allowminer's own modules with one `stat` each.

    The default finder also lists each package's directory, and probes for zip files and extension
    modules. It still handles every module that is not found here.
    """

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, _target: object = None, /
    ) -> machinery.ModuleSpec | None:
        if not path or not name.startswith("allowminer."):
            return None
        stem = f"{path[0]}{os.sep}{name.rpartition('.')[2]}"
        for source, package_path in ((f"{stem}.py", None), (f"{stem}{os.sep}__init__.py", [stem])):
            if os.path.isfile(source):
                spec = machinery.ModuleSpec(
                    name, machinery.SourceFileLoader(name, source), origin=source
                )
                spec.submodule_search_locations = package_path
                spec.has_location = True
                return spec
        return None


def _should_defer(importer: str | None, name: str, _fromlist: object) -> bool:
    """Return whether the module `importer` imports the module `name` lazily."""
    package = (importer or "").partition(".")[0]
    if package == "sqlglot":  # it imports much that parsing never uses
        return name in _UNUSED_SQLGLOT_MODULES or name.partition(".")[0] in sys.stdlib_module_names
    if package != "allowminer":  # a third-party library may rely on the side effects of an import
        return package in sys.stdlib_module_names
    # An eager import of a loaded module is faster. In a loaded package, it could load a submodule.
    return name not in sys.modules or "__path__" in vars(sys.modules[name])


def configure_imports() -> None:
    """Make later top-level imports lazy, so that a call loads only the modules that it uses."""
    sys.meta_path.insert(0, _SourceFinder)
    sys.set_lazy_imports_filter(_should_defer)
    sys.set_lazy_imports("all")
