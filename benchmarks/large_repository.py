"""Benchmarks of the evidence from git and the disk, in a repository of 100,000 files."""

import json
from itertools import product

from allowminer.grants.policy import TEAM_FILE
from benchmarks.commands import WORDS
from benchmarks.hook_calls import commit_project
from benchmarks.installed_hook import (
    DEFAULT_GRANTS,
    EVERYDAY_COMMAND,
    OPTIONAL_GRANTS,
    SAFEGUARDS,
    HookCall,
    InstalledHook,
)
from benchmarks.measuring import Process, ScratchHome
from benchmarks.project_files import build_project_files

TRACKED_FILE_COUNT = 100_000
OUTPUT_FILE_COUNT = 5000
CALLS = (
    HookCall("an everyday command", EVERYDAY_COMMAND),
    HookCall("`git add -A && git commit`", "git add -A && git commit -m 'Fix the cart'"),
    HookCall("`git push`", "git push -u origin topic"),
    HookCall("`git switch`", "git switch main"),
    HookCall("`git diff`", "git diff"),
    HookCall("`grep -r`", "grep -rn checkout src"),
    HookCall("a computed file list", "git diff --name-only | xargs wc -l"),
    HookCall("`rm -rf dist`", "rm -rf dist"),
    HookCall("`rm -rf src`", "rm -rf src", "ask"),
    HookCall("`git reset --hard`", "git reset --hard", "ask"),
)


def run_repository_benchmarks(home: ScratchHome) -> None:
    write_repository(home)
    hook = InstalledHook(home, f"{DEFAULT_GRANTS} {OPTIONAL_GRANTS} {SAFEGUARDS}")
    status = ("`git status`", Process(["git", "status", "--porcelain"]))
    suffix = f", {TRACKED_FILE_COUNT:,} files"
    hook.report_calls([call._replace(label=call.label + suffix) for call in CALLS], *status, 2)

    limits = [f"never-run: git {word}" for word in WORDS] + ["never-run: git rebase"]
    home.write_files({TEAM_FILE: json.dumps({"version": 1, "grants": limits})})
    command = "; ".join(f"git log -1 -- app/{word}.py" for word in WORDS[:48]) + "; git rebase main"
    call = HookCall(f"a team's {len(limits)} limits on 49 commands", command, "ask")
    hook.report_calls([call], "the everyday command", hook.build_process(EVERYDAY_COMMAND), 3)


def write_repository(home: ScratchHome) -> None:
    """Write a repository with an unpushed commit, uncommitted changes and ignored build output."""
    names = ["/".join(words) for words in product(WORDS, repeat=3)]
    home.write_files(build_project_files())
    # Few distinct blobs, so that `git add` has little to write.
    home.write_files(
        {
            f"src/{name}.ts": f"export * from './{name[-4:]}';\n"
            for name in names[:TRACKED_FILE_COUNT]
        }
    )
    home.write_files({f"dist/{name}.js": "export {};\n" for name in names[:OUTPUT_FILE_COUNT]})
    commit_project(home)
    home.write_files({"app/__init__.py": "VERSION = 2\n"})
    home.run_git("commit -qam Bump")
    home.write_files({f"src/{name}.ts": "export const limit = 2;\n" for name in names[:5]})
    home.write_files({"src/cart.ts": "export const cart = [];\n"})
