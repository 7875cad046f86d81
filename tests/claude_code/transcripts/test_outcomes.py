import pytest

from tests.transcripts import (
    make_record,
    make_tool_result,
    make_tool_use,
    read_history,
    write_records,
)

REJECTION_TEXT = "The user doesn't want to proceed with this tool use. The tool use was rejected."
CLASSIFIER_DENIAL_TEXT = (
    "Permission for this action was denied by the Claude Code auto mode classifier. Reason: Risky."
)
CLASSIFIER_UNAVAILABLE_TEXT = (
    "claude-opus is temporarily unavailable, so auto mode cannot determine the safety."
)
DONT_ASK_TEXT = (
    "Permission to use Bash has been denied because Claude Code is running in don't ask mode."
)


@pytest.fixture
def classify(tmp_path):
    def classify(result, tool="Bash", **fields):
        use = make_tool_use("a", tool, {"command": "make", "file_path": "/a"})
        path = write_records(
            tmp_path / "s.jsonl",
            [make_record("assistant", [use]), make_record("user", [result], **fields)],
        )
        history = read_history([path], None)
        assert history.damaged_count == 0
        [call] = history.calls
        return call.outcome, call.decider

    return classify


@pytest.mark.parametrize(
    ("text", "kind", "outcome", "decider"),
    [
        ("Exit code 1\nFAIL", None, "ran", ""),
        ("Exit code 143\nCommand timed out after 2m", None, "ran", ""),
        (f"Exit code 1\n{REJECTION_TEXT}", None, "ran", ""),
        (REJECTION_TEXT, None, "rejected", "person"),
        (
            f"{REJECTION_TEXT} To tell you how to proceed, the user said:\nuse pnpm",
            "user-rejected",
            "rejected",
            "person",
        ),
        ("Permission for this tool use was denied. Try another way.", None, "rejected", "person"),
        ("The user doesn't want to take this action right now.", None, "rejected", "person"),
        ("use pnpm", None, "unknown", ""),
        ("use pnpm", "user-rejected", "rejected", "person"),
        ("Permission to use Bash with command a\nb has been denied.", None, "blocked", "rule"),
        ("PreToolUse:Bash hook error: [check.sh]: Not here.", "permission-rule", "blocked", "hook"),
        ("BLOCKED by policy", "permission-rule", "blocked", ""),
        ("Pre-commit validation failed: Exit code 1", None, "unknown", ""),
        (CLASSIFIER_DENIAL_TEXT, None, "blocked", "classifier"),
        ("Some new wording.", "automode-blocked", "blocked", "classifier"),
        (CLASSIFIER_UNAVAILABLE_TEXT, None, "blocked", "classifier"),
        ("Some new wording.", "automode-unavailable", "blocked", "classifier"),
        ("This command requires approval", "user-rejected", "blocked", ""),
        (
            "This Bash command contains multiple operations. The following part",
            "user-rejected",
            "blocked",
            "",
        ),
        ("find in '/srv' was blocked. For security, Claude Code may only", None, "blocked", ""),
        (
            "Claude requested permissions to use Bash, but you haven't granted it yet.",
            None,
            "blocked",
            "",
        ),
        (DONT_ASK_TEXT, None, "blocked", "mode"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", None, "unknown", ""),
        (
            "<tool_use_error>Cancelled: parallel tool call Bash(ls) errored",
            "user-rejected",
            "unknown",
            "",
        ),
        ("<tool_use_error>Blocked: sleep 30 followed by: ls", None, "blocked", ""),
        ("<tool_use_error>InputValidationError: Bash failed", None, "unknown", ""),
        ("ENOSPC: no space left on device", None, "unknown", ""),
        ('Working directory "/gone" was deleted', None, "unknown", ""),
    ],
)
def test_errors_without_a_recorded_decision(classify, text, kind, outcome, decider):
    assert classify(make_tool_result("a", text, True), toolDenialKind=kind) == (outcome, decider)


@pytest.mark.parametrize(
    ("decision", "source", "reason", "entrypoint", "outcome", "decider"),
    [
        ("accept", "user_temporary", None, "cli", "ran", "person"),
        ("accept", "user_permanent", None, "claude-vscode", "ran", "person"),
        ("accept", "user_permanent", "rule", "cli", "ran", "rule"),
        ("accept", "user_temporary", None, "sdk-cli", "ran", ""),
        ("accept", "user_permanent", None, "sdk-py", "ran", ""),
        ("accept", "config", "rule", "cli", "ran", "rule"),
        ("accept", "config", "subcommandResults", "cli", "ran", "rule"),
        ("accept", "config", "mode", "cli", "ran", "mode"),
        ("accept", "config", "classifier", "cli", "ran", "classifier"),
        ("accept", "hook", "hook", "cli", "ran", "hook"),
        ("accept", "something_new", None, "cli", "ran", ""),
        ("reject", "user_reject", None, "sdk-cli", "blocked", ""),
        ("reject", "user_reject", None, "claude-vscode", "rejected", "person"),
        ("reject", "user_reject", "rule", "claude-vscode", "blocked", "rule"),
        ("reject", "user_reject", "hook", "claude-vscode", "blocked", "hook"),
        ("reject", "user_abort", "rule", "cli", "rejected", "person"),
        ("reject", "config", "subcommandResults", "cli", "blocked", "rule"),
        ("reject", "config", "mode", "cli", "blocked", "mode"),
        ("reject", "config", "classifier", "cli", "blocked", "classifier"),
        ("reject", "hook", "hook", "cli", "blocked", "hook"),
    ],
)
def test_recorded_decisions(classify, decision, source, reason, entrypoint, outcome, decider):
    recorded = {
        "decision": decision,
        "source": source,
        **({"reasonType": reason} if reason else {}),
    }
    result = make_tool_result("a", "Text.", decision == "reject")
    assert classify(result, permissionDecision=recorded, entrypoint=entrypoint) == (
        outcome,
        decider,
    )


def test_a_person_can_reject_an_ask_rule_prompt_in_an_editor(classify):
    decision = {"decision": "reject", "source": "user_reject", "reasonType": "rule"}
    fields = {"permissionDecision": decision, "entrypoint": "claude-vscode"}
    assert classify(make_tool_result("a", REJECTION_TEXT, True), **fields) == ("rejected", "person")


def test_output_that_looks_like_a_refusal_is_still_output(classify):
    assert classify(make_tool_result("a", REJECTION_TEXT)) == ("ran", "")


@pytest.mark.parametrize("text", ["Exit code 2", "File does not exist.", REJECTION_TEXT])
def test_an_approved_call_that_failed_or_was_interrupted_was_still_approved(classify, text):
    decision = {"decision": "accept", "source": "user_temporary"}
    assert classify(make_tool_result("a", text, True), permissionDecision=decision) == (
        "ran",
        "person",
    )


def test_a_denial_marked_as_a_persons_needs_no_known_text(classify):
    assert classify(make_tool_result("a", "Nope", True), toolDenialByPerson=True) == (
        "rejected",
        "person",
    )


def test_a_headless_rejection_counts_as_blocked(classify):
    assert classify(
        make_tool_result("a", "Nope", True), toolDenialKind="user-rejected", entrypoint="sdk-ts"
    ) == ("blocked", "")


def test_other_tools_may_give_a_list_and_no_error_flag(classify):
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [{"type": "image", "source": {}}],
    }
    assert classify(result, "Read") == ("ran", "")
    assert classify(
        make_tool_result("a", [{"type": "text", "text": REJECTION_TEXT}], True), "mcp__a__b"
    ) == (
        "rejected",
        "person",
    )


@pytest.mark.parametrize("content", [None, 7, {}, [7]])
def test_an_error_without_text_is_unknown(classify, content):
    assert classify(make_tool_result("a", content, True)) == ("unknown", "")


@pytest.mark.parametrize("source", [None, "config", "user_reject", "hook"])
@pytest.mark.parametrize("kind", [None, "permission-rule", "user-rejected"])
def test_a_call_skipped_after_a_refusal_neither_ran_nor_was_refused(classify, source, kind):
    text = "This call didn't run, because an earlier call in the same reply was refused."
    decision = source and {"decision": "reject", "source": source, "reasonType": "rule"}
    result = make_tool_result("a", text, is_error=True)
    assert classify(result, toolDenialKind=kind, permissionDecision=decision) == ("unknown", "")
