import pytest

from allowminer.mining import preselection
from tests.settings_files import write_permissions


def get_cautions(plan):
    return {offer.rule.text: offer.caution for offer in plan.rules if not offer.selected}


def test_a_rule_needs_two_calls_and_an_exact_one_two_sessions(calls, preselected):
    assert preselected(calls("cargo test", "git stash", sessions="a")) == []
    assert preselected(calls("cargo test", "git stash", sessions="aa")) == ["Bash(cargo test *)"]
    assert preselected(calls("git stash")) == ["Bash(git stash)"]


def test_a_rule_that_removes_no_prompt_on_its_own_is_left_out(calls, preselected):
    assert preselected(calls("cargo build && acme run", "ruff check")) == ["Bash(ruff check *)"]


@pytest.mark.parametrize(("uses", "is_selected"), [(2, False), (3, True)])
def test_one_rejection_excludes_only_a_rarely_used_command(calls, preselected, uses, is_selected):
    history = calls("cargo test", sessions="a" * uses)
    history += calls("cargo test", sessions="b", outcome="rejected")
    assert bool(preselected(history)) is is_selected


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_an_interruption_without_a_prompt_is_no_rejection(calls, plan_for, mode):
    history = calls("cargo test") + calls("cargo test", mode=mode, outcome="rejected")
    [offer] = plan_for(history).selected_rules
    assert offer.evidence.rejected == 0


@pytest.mark.parametrize(
    ("kind", "restriction", "command"),
    [
        ("ask", "git commit *", "git -C web commit -m x"),
        ("deny", "pytest *", "uv run pytest -q"),
        ("deny", "pytest *", "python -m pytest -q"),
        ("deny", "pytest:*", ".venv/bin/pytest -q"),
        ("ask", "cargo test *", "RUST_MIN_STACK=9 cargo +nightly test"),
        ("deny", "vitest *", "npm test"),
    ],
)
def test_no_other_spelling_bypasses_a_restriction(
    calls, preselected, project, kind, restriction, command
):
    (project / "package.json").write_text('{"scripts": {"test": "vitest run"}}')
    assert preselected(calls(command))
    write_permissions(project, "project", **{kind: [f"Bash({restriction})"]})
    assert preselected(calls(command)) == []


@pytest.mark.parametrize("prefix", ["git commit", "git -C web commit"])
def test_an_ineffective_narrow_deny_adds_a_guard(calls, plan_for, project, prefix):
    write_permissions(project, "project", deny=["Bash(git commit --no-verify)"])
    plan = plan_for(calls(f"{prefix} -m x"))
    client = plan.workspace.assume_changes(plan.build_changes()).client
    assert client.evaluate_call("Bash", f"{prefix} -m y").verdict == "allow"
    assert client.evaluate_call("Bash", f"{prefix} --no-verify -m y").verdict == "ask"


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_no_guard_adds_a_prompt_to_a_call_that_had_none(calls, plan_for, mode):
    history = calls("git add .") * 3 + calls("git add -f notes.txt", sessions="c", mode=mode)
    assert "would prompt" in get_cautions(plan_for(history))["Bash(git add *)"]


def test_a_guard_may_match_a_call_that_prompts_anyway(calls, preselected):
    assert preselected(calls("git add .", "git add -f notes.txt")) == ["Bash(git add *)"]


def test_no_guard_overrules_a_saved_rule_that_is_in_use(calls, preselected, project):
    write_permissions(project, allow=["Bash(git add -f notes.txt)"])
    assert preselected(calls("git add .", "git add -f notes.txt")) == []


def test_for_auto_mode_no_rule_is_preselected_that_it_ignores(calls, preselected):
    assert preselected(calls("python -m pytest -q")) == ["Bash(python -m pytest *)"]
    history = calls("python -m pytest -x") + calls("python -m pytest -q", mode="auto") * 2
    assert "Bash(python -m pytest *)" not in preselected(history)


def test_for_bypass_mode_no_ask_rule_is_written(calls, preselected):
    history = calls("git add .", "cargo check", mode="bypassPermissions")
    assert preselected(history) == ["Bash(cargo check *)"]


def test_the_rules_with_the_lowest_savings_per_guard_are_dropped(calls, preselected, monkeypatch):
    history = calls("git add .") * 3 + calls("git checkout -b a")
    assert len(preselected(history)) == 2
    monkeypatch.setattr(preselection, "MAX_GUARDS", 3)
    assert preselected(history) == ["Bash(git add *)"]


def test_with_the_hook_no_bash_rule_is_offered(calls, plan_for):
    history = calls("cargo test", "git add .") + calls("", tool="WebSearch")
    assert [offer.rule.text for offer in plan_for(history, hook=True).rules] == ["WebSearch"]


def test_a_check_that_is_only_partly_known_gets_an_exact_rule(calls, preselected, project):
    (project / "package.json").write_text('{"scripts": {"test": "acme-test && eslint ."}}')
    assert preselected(calls("npm test", sessions="aa")) == []
    assert preselected(calls("npm test")) == ["Bash(npm test)"]


def test_a_script_that_no_manifest_defines_is_not_trusted_for_its_name(calls, preselected):
    assert preselected(calls("npm test", "make lint", "./scripts/test.sh")) == []


def test_rules_with_equal_savings_do_not_exceed_the_limit(calls, preselected, project, monkeypatch):
    monkeypatch.setattr(preselection, "MAX_MINED_RULES", 2)
    history = calls("cargo test", "mix test", "swift test", "sbt test")
    first = preselected(history)
    assert len(first) == 2
    write_permissions(project, allow=first)
    assert preselected(history) == []
