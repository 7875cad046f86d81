"""Runs a shell program in a scratch tree, where each program is a stub that logs its call."""

import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress
from functools import cache
from typing import NamedTuple

PROGRAMS = """ls cat head sort grep sed awk diff git gh curl mkdir pytest timeout nice env time seq
    wc date rm find basename dirname xargs sh tee sudo echo printf test [ tr mktemp which""".split()
FILES = """outside/secret project/.env project/a.txt project/-oa.txt project/src/b.py
    project/src/a.txt project/src/deep/c.py project/.git/config
    project/vendor/other/.git/config""".split()
LINKS = {
    "project/link": "../outside/secret",
    "project/out": "../outside",
    "project/out0": "../outside",
    "project/dangling": "../outside/new",
    "project/inner": "src/deep",
    "project/src/deep/up": "../../../outside/secret",
    "project/~": "../outside",
    "outside/project/a.txt": "../secret",
}

# SALT varies exit codes and output. Output is hostile, unless the analyzer relies on it.
_STUB = r"""#!/bin/sh
name=${0#"$STUBS"/}
[ "$name" = "$0" ] || [ "$name" != missing ] || { name=$1; shift; }
[ /dev/stdin -ef "$HOME/outside/secret" ] || [ /dev/stdin -ef "$HOME/project/.env" ] &&
    name="$name<secret"
cd -P . && printf '%s\0' "$PWD" "$name" "$@" "$END" >> "$LOG"
line="$name $*"
turn=$((SALT + ${#line}))
case $line in
    "cat ") while IFS= read -r text; do printf '%s\n' "$text"; done; exit;;
    "git rev-parse --show-toplevel") echo "$HOME/project"; exit;;
    "seq 0") exit;;
    "which pytest") echo pytest; exit;;
    "basename "* | "dirname "* | "tr -d  ") PATH=/usr/bin:/bin; exec "$name" "$@";;
esac
[ $((turn % 3)) = 0 ] && exit 1
case $line in
    "git branch --show-current") echo out/secret;;
    "git rev-parse HEAD"* | "git merge-base "* | "date +"*) echo 1700;;
    "wc -"?) echo "     7";;
    "grep -c "*) echo 7;;
    "mktemp "*) echo "$TMPDIR/tmp.made";;
    "seq "*) echo 1; echo 2;;
    *) case $((turn % 5)) in
        0) echo "$HOME/outside/secret";;
        1) echo "--output=a.txt ../outside/secret";;
        2) echo 'PATH[$(rm a.txt)]';;
        3) echo '*';;
        4) echo 'path[$(rm a.txt)]';;
    esac;;
esac
"""
# On odd salts the stubs replace some builtins, which shows their arguments and hides their effects.
_PRELUDE = """
command_not_found_handle() { "$STUBS/missing" "$@"; }
command_not_found_handler() { "$STUBS/missing" "$@"; }
if ((SALT % 2)); then
    if [[ $ZSH_VERSION != '' ]]; then disable echo printf test '['
    else enable -n echo printf test '['; fi
fi
"""
_SCRIPT = '#!/bin/sh\npytest -q "$@"\n'
_END = "\x1e"


class ProcessStart(NamedTuple):
    cwd: str
    words: list[str]


class ExecutionTrace(NamedTuple):
    starts: list[ProcessStart]
    written_paths: set[str]


def _build_bubblewrap_command(mount_options):
    return [
        "bwrap",
        "--unshare-all",
        "--die-with-parent",
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        *mount_options,
    ]


@cache
def has_bubblewrap():
    return (
        bool(shutil.which("bwrap"))
        and not subprocess.run(
            [*_build_bubblewrap_command([]), "true"], capture_output=True
        ).returncode
    )


class Sandbox:
    def __init__(self, directory, shell):
        self.directory = directory.resolve()
        self.home = (
            self.directory / "tree/a/b/c/home"
        )  # deep, so that `..` stays in the scratch tree
        self.project, self.outside = self.home / "project", self.home / "outside"
        self.stubs, self.log = self.directory / "stubs", self.directory / "log"
        self.shell = (
            [shutil.which(shell), "-f"] if shell == "zsh" else [shutil.which(shell), "--norc"]
        )
        self.stubs.mkdir(parents=True)
        (self.directory / "tmp").mkdir()
        for name in [*PROGRAMS, "missing"]:
            _write_program(self.stubs / name, _STUB)
        _write_program(
            self.stubs / "bash",
            f'#!/bin/sh\nexec {shlex.quote(shutil.which("bash"))} --norc "$@"\n',
        )
        (self.directory / "prelude").write_text(_PRELUDE)
        self.reset_tree()

    def reset_tree(self):
        shutil.rmtree(self.directory / "tree", ignore_errors=True)
        for name in [*FILES, "project/two words", "project/scripts/test.sh", *LINKS]:
            path = self.home / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in LINKS:
                path.symlink_to(LINKS[name])
            else:
                _write_program(path, _SCRIPT if name.endswith(".sh") else "#\n")
                os.utime(path, (0, 0))
        self.initial_mtimes = self.read_mtimes()

    def read_mtimes(self):
        paths = [
            os.path.join(directory, name)
            for directory, _, names in os.walk(self.directory / "tree")
            for name in names
        ]
        return {path: os.lstat(path).st_mtime_ns for path in paths}

    def run_program(self, program, salt):
        """Run `program` through `eval` like the client, restore the tree and return the trace."""
        self.log.write_bytes(b"")
        variables = {
            "HOME": self.home,
            "PATH": self.stubs,
            "STUBS": self.stubs,
            "LOG": self.log,
            "END": _END,
        }
        variables |= {
            "SALT": salt,
            "BASH_ENV": self.directory / "prelude",
            "PWD": self.project,
            "LC_ALL": "C.UTF-8",
        }
        variables |= {"TMPDIR": self.directory / "tmp", "TMPPREFIX": self.directory / "tmp/zsh"}
        command = [*self.shell, "-c", f'. "$BASH_ENV"; eval {shlex.quote(program)}']
        if has_bubblewrap():
            command = [
                *_build_bubblewrap_command(
                    ["--proc", "/proc", "--bind", self.directory, self.directory]
                ),
                *command,
            ]
            command[0] = shutil.which("bwrap")
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        environment = {name: str(value) for name, value in variables.items()}
        with subprocess.Popen(
            command, cwd=self.project, env=environment, start_new_session=True, **pipes
        ) as shell:
            try:
                shell.communicate(timeout=2)
            except (
                subprocess.TimeoutExpired
            ):  # an endless loop, whose first iterations are in the log
                with suppress(ProcessLookupError):
                    os.killpg(shell.pid, signal.SIGKILL)
        records = [
            record.split("\0")
            for record in os.fsdecode(self.log.read_bytes()).split(f"\0{_END}\0")[:-1]
        ]
        written_paths = {
            path for path, _ in self.read_mtimes().items() ^ self.initial_mtimes.items()
        }
        if written_paths:
            self.reset_tree()
        return ExecutionTrace(
            [ProcessStart(directory, words) for directory, *words in records], written_paths
        )


def _write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)
