import gc
import os
import sys

lazy from allowminer.cli.main import main as run_command
lazy from allowminer.commands.notice import main as show_notice
lazy from allowminer.hook.imports import configure_imports
lazy from allowminer.hook.run import main_and_exit
lazy from allowminer.hook.timeout import start_timeout


def main() -> None:
    """Dispatch on `sys.argv`. The hook and the notice delay the client, so they bypass click."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # The client records paths in UTF-8, whatever the locale is.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    _restrict_import_path()
    if sys.argv[1:] == ["hook", "run"]:
        gc.disable()  # the hook exits too soon to benefit, and imports would trigger a collection
        configure_imports()
        start_timeout()
        main_and_exit()
    elif sys.argv[1:] == ["notice"]:
        show_notice()
    else:
        run_command()


def _restrict_import_path() -> None:
    """Keep this process and its children from importing the files of the user's project.

    `python -m` puts the working directory on `sys.path`, and PYTHONPATH often names a project.
    Its entries stay only if allowminer itself is installed in one, as its libraries may be too.
    """
    installation = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    python_path = os.environ.pop("PYTHONPATH", None)
    entries = [] if python_path is None else python_path.split(os.pathsep)
    if installation in entries:
        entries = [entry for entry in entries if not os.path.isabs(entry)]
    try:
        excluded = {"", os.getcwd(), *map(os.path.abspath, entries)}
    except FileNotFoundError:  # the working directory was deleted
        excluded = set(entries)
    sys.path[:] = [entry for entry in sys.path if entry not in excluded - {installation}]


if __name__ == "__main__":
    main()
