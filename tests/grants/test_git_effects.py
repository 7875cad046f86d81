"""The approver's checks of what a git command destroys and of the hooks that it starts."""

import subprocess

import pytest

from tests.hook.fixtures import run_git

PRE_COMMIT_LAUNCHER = """#!/usr/bin/env bash
# start templated
INSTALL_PYTHON=/opt/python
ARGS=(hook-impl --hook-type=pre-commit)
# end templated
if [ -x "$INSTALL_PYTHON" ]; then
    exec "$INSTALL_PYTHON" -mpre_commit "${ARGS[@]}"
fi
"""
LEFTHOOK_LAUNCHER = """#!/bin/sh
call_lefthook()
{
  go run example.com/lefthook@latest "$@"
}

call_lefthook run "post-commit" "$@"
"""
HUSKY_8_LAUNCHER = """#!/usr/bin/env sh
if [ -z "$husky_skip_init" ]; then
  readonly husky_skip_init=1
  export husky_skip_init
  if [ -f ~/.huskyrc ]; then . ~/.huskyrc; fi
  sh -e "$0" "$@"
  exit $?
fi
"""
# The value of `core.hooksPath`, and the files in which COMMAND stands for the hook's command.
LAYOUTS = {
    "plain": ("", {".git/hooks/post-commit": "#!/bin/sh\nCOMMAND\n"}),
    "outside": ("../hooks", {"../hooks/pre-commit": "#!/bin/sh\nCOMMAND\n"}),
    "husky 8": (
        ".husky",
        {
            ".husky/_/husky.sh": HUSKY_8_LAUNCHER,
            ".husky/pre-commit": '#!/bin/sh\n. "$(dirname -- "$0")/_/husky.sh"\nCOMMAND\n',
        },
    ),
    "husky 9": (
        ".husky/_",
        {
            ".husky/_/pre-commit": '#!/usr/bin/env sh\n. "$(dirname "$0")/h"',
            ".husky/_/post-commit": '#!/usr/bin/env sh\n. "$(dirname "$0")/h"',
            ".husky/pre-commit": "COMMAND\n",
        },
    ),
    "pre-commit": (
        "",
        {
            ".git/hooks/pre-commit": PRE_COMMIT_LAUNCHER,
            ".pre-commit-config.yaml": "repos:\n- hooks:\n  - entry: COMMAND\n",
        },
    ),
    "lefthook": (
        "",
        {
            ".git/hooks/post-commit": LEFTHOOK_LAUNCHER,
            "lefthook.yml": "post-commit:\n  jobs:\n  - run: COMMAND\n",
        },
    ),
}


def install_hook(tree, layout, command):
    hooks_path, files = LAYOUTS[layout]
    if hooks_path:
        subprocess.run(["git", "config", "core.hooksPath", hooks_path], cwd=tree, check=True)
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text.replace("COMMAND", command))
        (tree / name).chmod(0o755)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("command", ["git push origin HEAD:main", "npm publish", "rm notes.txt"])
def test_a_harmful_hook_is_refused(tree, get_refusal, layout, command):
    (tree / "notes.txt").write_text("notes\n")
    install_hook(tree, layout, command)
    assert "the git hook" in get_refusal("git commit -m x")
    assert get_refusal("git fetch") is None


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("command", ["npx lint-staged", "npm test"])
def test_a_common_hook_is_approved(tree, get_refusal, layout, command):
    install_hook(tree, layout, command)
    assert get_refusal("git commit -m x") is None


@pytest.mark.parametrize(
    "command",
    [
        'command -v git-lfs >/dev/null || { echo >&2 "no"; exit 2; }\ngit lfs post-commit "$@"',
        'npx --no -- commitlint --edit "$1"',
        "npx --no-install lint-staged",
        "pnpm lint-staged",
        "pnpm exec lint-staged --concurrent false",
        "yarn lint-staged",
        "npm install",
        "git diff --cached --name-only | xargs ruff format\ngit add -u",
        "exec git diff-index --check --cached HEAD --",
    ],
)
def test_a_common_hook_command_is_approved(tree, get_refusal, command):
    install_hook(tree, "plain", command)
    assert get_refusal("git commit -m x") is None


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("package.json", '{"lint-staged": {"*.ts": ["eslint --fix", "COMMAND"]}}'),
        ("web/.lintstagedrc.json", '{"*.ts": "COMMAND"}'),
        (".lintstagedrc", "'*.ts': COMMAND"),
        (".lintstagedrc.cjs", 'module.exports = {"*.ts": "COMMAND"}'),
        (
            "web/lint-staged.config.js",
            'export default {\n  "*.ts": ["tsc", "COMMAND"], // it\'s\n}',
        ),
        ("lint-staged.config.ts", 'export default {"*": (all) => all[9] ? "COMMAND" : []}'),
        (
            "lint-staged.config.mjs",
            "export default (all) => `COMMAND ${all.map((name) => `'${name}'`).join(' ')}`",
        ),
    ],
)
def test_the_commands_of_lint_staged_are_analyzed(tree, get_refusal, name, template):
    install_hook(tree, "husky 9", "npx lint-staged")
    (tree / "old/package.json").write_text("{")
    for command in ("prettier --write", "git add", "ruff format", "bash -c 'tsc --noEmit'", "acme"):
        (tree / name).write_text(template.replace("COMMAND", command))
        assert get_refusal("git commit -m x") is None
    for command in ("npm publish", "prisma migrate reset --force --schema"):
        (tree / name).write_text(template.replace("COMMAND", command))
        assert "the git hook pre-commit" in get_refusal("git commit -m x")


@pytest.mark.parametrize(
    ("code", "is_approved"),
    [
        ("import base from './base.js'\nexport default {...base}", False),
        ("module.exports = require('./base')", False),
        ("export default () => { execSync('npm publish'); return [] }", False),
        ("export default {'*.ts': './upload.sh'}", False),
        ("export default {'./upload.sh': 'shellcheck', 'deploy/*.{js,ts}': 'eslint'}", True),
        ("export default {'*.ts': 'eslint'} // not 'npm publish'", True),
        ("export default (all) => all.filter((name) => !name.includes('deploy'))", True),
        ("import path from 'path'\nexport default {'*.ts': () => 'tsc -p tsconfig.json'}", True),
    ],
)
def test_a_javascript_configuration_of_lint_staged_is_searched(
    tree, get_refusal, code, is_approved
):
    install_hook(tree, "husky 9", "npx lint-staged")
    (tree / "base.js").write_text("export default {'*.ts': 'npm publish'}\n")
    (tree / "upload.sh").write_text("#!/bin/sh\nnpm publish\n")
    (tree / "lint-staged.config.js").write_text(code)
    assert (get_refusal("git commit -m x") is None) == is_approved


def test_verify_turns_a_skipped_hook_on_again(tree, get_refusal):
    install_hook(tree, "outside", "npm publish")
    assert "the git hook" not in get_refusal("git commit --no-verify -m x")
    assert "the git hook" in get_refusal("git commit --no-verify --verify -m x")


def test_a_hook_that_is_not_executable_is_ignored(tree, get_refusal):
    install_hook(tree, "plain", "npm publish")
    (tree / ".git/hooks/post-commit").chmod(0o644)
    assert get_refusal("git commit -m x") is None


@pytest.mark.parametrize("layout", ["pre-commit", "lefthook"])
def test_an_unreadable_hook_configuration_is_refused(tree, get_refusal, layout):
    install_hook(tree, layout, "[")
    assert "cannot be read" in get_refusal("git commit -m x")


def test_a_hook_beyond_the_analysis_limit_is_refused(tree, get_refusal):
    install_hook(tree, "plain", "".join(f"echo {index}\n" for index in range(5100)))
    assert "the git hook post-commit" in get_refusal("git commit -m x")


@pytest.mark.parametrize("layout", ["husky 8", "husky 9", "pre-commit", "lefthook"])
def test_a_hook_that_an_earlier_command_replaces_is_refused(tree, get_refusal, layout):
    for command, branch in [("npm publish", "publishing"), ("npx lint-staged", "linting")]:
        install_hook(tree, layout, command)
        run_git("-C", tree, "add", "-A")
        run_git("-C", tree, "-c", "core.hooksPath=/dev/null", "commit", "-m", "Change the hook")
        run_git("-C", tree, "branch", branch)
    assert "change a git hook" in get_refusal("git switch publishing && git commit -m x")
    assert get_refusal("git switch linting && git commit -m x") is None
    assert get_refusal("git switch publishing") is None


@pytest.mark.parametrize("layout", ["husky 8", "husky 9", "pre-commit", "lefthook"])
@pytest.mark.parametrize("update", ["git pull", "git fetch && git merge origin/main"])
def test_a_hook_that_fetched_commits_may_replace_is_refused(tree, get_refusal, layout, update):
    install_hook(tree, layout, "npx eslint .")
    run_git("commit", "--allow-empty", "--no-verify", "-m", "Start")
    run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert "may change a git hook" in get_refusal(f"{update} && git commit -m x")
    assert get_refusal("git fetch && git commit -m x") is None


@pytest.mark.parametrize(
    ("layout", "is_approved"),
    [
        ("plain", True),
        ("outside", True),
        ("pre-commit", True),  # a new stage needs `pre-commit install`
        ("husky 8", False),
        ("husky 9", False),
        ("lefthook", False),
    ],
)
def test_a_pull_is_refused_if_it_may_add_a_hook(tree, get_refusal, layout, is_approved):
    run_git("commit", "--allow-empty", "-m", "Start")
    run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    install_hook(tree, layout, "npx eslint .")
    for command in ("git pull", "git fetch && git rebase origin/main"):
        assert (get_refusal(command) is None) == is_approved
    for command in ("git fetch && git switch -c topic", "git merge origin/main"):
        assert get_refusal(command) is None


@pytest.mark.parametrize(
    "command", ["git tag -n", "git for-each-ref --format='%(subject)'", "git notes show", "git log"]
)
def test_a_secret_in_a_tag_or_note_is_not_printed(get_refusal, command):
    run_git("commit", "--allow-empty", "-m", "Start")
    assert get_refusal(command) is None
    message = "Use ghp" + "_Zq8Lr2Vx7Tn4Kd9Wb3Hs6Fm1Jc5"
    run_git("tag", "-m", message, "v1")
    run_git("notes", "add", "-m", message)
    assert "would print a secret in a" in get_refusal(command)


def test_a_secret_in_a_commit_message_is_not_printed(tree, get_refusal):
    assert get_refusal("git log --oneline") is None
    run_git("commit", "--allow-empty", "-m", "Use ghp" + "_Zq8Lr2Vx7Tn4Kd9Wb3Hs6Fm1Jc5")
    for command in ("git log --oneline", "git reflog", "git reflog show", "git branch -vv"):
        assert "a secret in a commit message" in get_refusal(command)


@pytest.mark.parametrize("command", ["git merge incoming", "git pull . incoming"])
def test_a_hook_that_the_command_itself_adds_is_refused(tree, get_refusal, command):
    run_git("-C", tree, "commit", "--allow-empty", "-m", "Start")
    run_git("-C", tree, "switch", "-c", "incoming")
    (tree / "hooks").mkdir()
    (tree / "hooks/post-merge").write_text("#!/bin/sh\nnpm publish\n")
    run_git("-C", tree, "add", "hooks")
    run_git("-C", tree, "commit", "-m", "Add a hook")
    run_git("-C", tree, "switch", "-")
    run_git("-C", tree, "config", "core.hooksPath", "hooks")
    assert "through hooks/post-merge" in get_refusal(command)


@pytest.mark.parametrize(
    ("command", "name"),
    [("git add src", "post-index-change"), ("git fetch", "reference-transaction")],
)
def test_a_hook_of_add_or_fetch_is_analyzed(tree, get_refusal, command, name):
    install_hook(tree, "plain", "npm publish")
    (tree / ".git/hooks/post-commit").rename(tree / ".git/hooks" / name)
    assert f"the git hook {name}" in get_refusal(command)
