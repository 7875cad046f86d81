import pytest

from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import parse_rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay.call_index import CallIndex


def is_literal_candidate(rule, command):
    call = ToolCall("1", "Bash", command, "/p", "session", 0, "auto", "ran", "")
    return bool(CallIndex([call]).select_literal_candidates([rule]))


@pytest.mark.parametrize(
    ("content", "command"),
    [
        ("git add* -f*", "ls && git add -f x"),
        ("git add* -f*", "/usr/bin/git 'add' x \"-f\""),
        ("git add* -f*", 'git add -"f" x'),
        ("git add* -f*", "git add \\-f x"),
        ("git add* -f*", "git\tadd \\\n  -f x"),
        ("git add* -f*", "A=1 timeout 5 git 2>/dev/null add -f x"),
        ("git add* -f*", 'echo "$(git add -f x)"'),
        ("git add* -*vf*", "git add -Avf x"),
        ("git fetch *://*", "git fetch https://host.example/x"),
        ("git push --force:*", "git push --force"),
        ("git stash drop", "ls\ngit stash drop"),
    ],
)
def test_a_call_that_the_client_restricts_is_a_literal_candidate(content, command):
    rule = parse_rule(f"Bash({content})", "ask")
    client = PermissionEvaluator(Permissions("/p", "/home/dev", (rule,)))
    assert rule in [part.rule for part in client.evaluate_call("Bash", command).parts]
    assert is_literal_candidate(rule, command)


@pytest.mark.parametrize("command", ["git add file", "git add a-file", "rm -f x; git add x"])
def test_a_call_with_only_the_letters_of_a_rule_is_no_literal_candidate(command):
    assert not is_literal_candidate(parse_rule("Bash(git add* -f*)", "ask"), command)
