"""The hook's decision on skipped git hooks, CI markers and the configuration of other agents."""

import pytest


@pytest.mark.parametrize(
    ("command", "subcommand"),
    [
        ("git merge --no-verify main", "merge"),
        ("git -C web rebase main --no-veri", "rebase"),
        ("git pull --no-verify", "pull"),
        ("git commit --amend --no-post-rewrite", "commit"),
        ("HUSKY=0 git commit -m x", "commit"),
        ("export HUSKY=0; git merge main", "merge"),
    ],
)
def test_skipping_git_hooks_needs_its_own_grant(get_refusal, write_policy, command, subcommand):
    grant = f"run: git {subcommand} --no-verify"
    write_policy("everyday-git", "set: HUSKY=0")
    assert get_refusal(command) == f"the policy lacks `{grant}`"
    write_policy("everyday-git", "set: HUSKY=0", grant)
    assert get_refusal(command) is None


@pytest.mark.parametrize(
    "command",
    ["git merge -n main", "git pull --no-verify-signatures", "GITHUB_ACTIONS=true pytest"],
)
def test_similar_spellings_need_no_further_grant(get_refusal, write_policy, command):
    write_policy("everyday-git", "run-checks")
    assert get_refusal(command) is None


@pytest.mark.parametrize(
    "template", ["echo x > {}/a.toml", "cp README.md {}/a.toml", "mkdir -p {}/hooks"]
)
@pytest.mark.parametrize("directory", [".codex", ".gemini", "web/.opencode"])
def test_agent_configuration_is_not_edited(get_refusal, write_policy, template, directory):
    write_policy("read-project", "shell-edits")
    assert get_refusal(template.format("src"), allow=["Edit(./**)"]) is None
    assert "coding agent" in get_refusal(template.format(directory), allow=["Edit(./**)"])
