import multiprocessing

import pytest

from allowminer.claude_code.rules import make_rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay.diff import find_differences
from allowminer.replay.replayer import Replayer, ReplayKey
from allowminer.replay.rule_matches import group_calls_by_rule, match_rules_by_part
from allowminer.replay.sessions import ReplayJob, replay_calls, replay_jobs
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions


def make_calls(commands, mode="default", decider="", start=""):
    return [
        ToolCall(str(index), "Bash", text, "", "session", index, mode, "ran", decider, start)
        for index, text in enumerate(commands)
    ]


def make_bash_rule(content, kind="allow"):
    return make_rule("Bash", content, kind)


@pytest.fixture
def workspace(project):
    return Workspace(str(project))


@pytest.fixture
def spawning():
    before = multiprocessing.get_start_method()
    multiprocessing.set_start_method("spawn", force=True)
    yield
    multiprocessing.set_start_method(before, force=True)


def test_spawned_workers_match_a_single_process(workspace, spawning):
    prefixes = ("cargo test", "ls", "rm", "cd a && git log")
    commands = [f"{prefix} {index}" for index in range(400) for prefix in prefixes]
    replayer = Replayer(workspace)
    expected = [replayer.evaluate_call(ReplayKey("Bash", text)) for text in commands]
    assert [item.result for item in replay_calls(workspace, make_calls(commands))] == expected


def test_older_calls_lack_the_same_rules_without_hook_evaluation(workspace):
    commands = ["cargo test a", "rm a", "acme logs a", "make test", "awk 1 a", "cat /srv/a", "rm b"]
    calls = make_calls(commands)
    full, brief = replay_jobs(
        [ReplayJob(workspace, calls), ReplayJob(workspace, calls, "rules", latest_count=1)]
    )

    def list_missing_rules(replayed):
        return [[missing.rule for missing in item.result.missing] for item in replayed]

    assert list_missing_rules(brief) == list_missing_rules(full)
    assert [item.result.detail for item in brief] == ["rules"] * 6 + ["both"]


def test_an_earlier_replay_is_reused_where_it_has_the_detail(workspace):
    calls = make_calls(["ls", "cargo test a", "rm a", "cargo test b"])
    [earlier] = replay_jobs([ReplayJob(workspace, calls, "rules", latest_count=1)])
    job = ReplayJob(workspace, calls, "grants", latest_count=1)
    [replayed] = replay_jobs([job._replace(earlier_replay=earlier)])

    assert [replayed] == list(replay_jobs([job]))
    is_reused = [new.result is old.result for new, old in zip(replayed, earlier, strict=True)]
    assert is_reused == [True, False, False, True]


def test_each_job_is_replayed_against_its_own_settings(workspace):
    calls = make_calls([f"cargo test {index}" for index in range(700)])
    allowed = workspace.assume_rules([make_bash_rule("cargo *")])
    jobs = [
        ReplayJob(workspace, calls),
        ReplayJob(workspace, []),
        ReplayJob(allowed, calls),
        ReplayJob(workspace, calls),
    ]
    verdicts = [[item.result.verdict for item in replayed] for replayed in replay_jobs(jobs)]
    assert verdicts == [["ask"] * 700, [], ["allow"] * 700, ["ask"] * 700]


def test_a_rule_that_spells_a_redirect_does_not_cover_the_bare_command_for_the_hook(workspace):
    replayer = Replayer(workspace.assume_rules([make_bash_rule("acme run 2>&1")]))
    assert (
        replayer.evaluate_call(ReplayKey("Bash", "(acme run 2>&1)")).hook_requirements
        == frozenset()
    )
    assert replayer.evaluate_call(ReplayKey("Bash", "(acme run)")).hook_requirements != frozenset()


@pytest.mark.parametrize(
    ("mode", "decider", "checks"),
    [
        ("default", "", ["prompt", "prompt", "none", "prompt"]),
        ("acceptEdits", "", ["prompt", "none", "none", "prompt"]),
        ("auto", "", ["classifier", "none", "classifier", "prompt"]),
        ("default", "classifier", ["classifier", "none", "classifier", "prompt"]),
        ("bypassPermissions", "", ["none", "none", "none", "prompt"]),
    ],
)
def test_a_call_is_evaluated_in_its_recorded_mode(project, workspace, mode, decider, checks):
    write_permissions(project, allow=["Bash(node *)"], ask=["Bash(git push *)"])
    calls = make_calls(["acme run", "mkdir a", "node a.js", "git push"], mode, decider)
    assert [item.result.check for item in replay_calls(workspace, calls)] == checks


def test_a_change_is_compared_in_every_session_directory(project, workspace):
    (project / "web").mkdir()
    calls = make_calls(["acme run"]) + make_calls(["acme run"], start=str(project / "web"))
    team_rule = make_bash_rule("acme *")._replace(
        source=workspace.settings.get_file("project").source
    )
    assert (
        len(find_differences(calls, workspace, workspace.assume_rules([make_bash_rule("acme *")])))
        == 2
    )
    [changed] = find_differences(calls, workspace, workspace.assume_rules([team_rule]))
    assert (changed.call.session_directory, changed.before.check, changed.after.check) == (
        "",
        "prompt",
        "none",
    )


def test_an_ask_rule_is_stricter_in_bypass_mode(workspace):
    calls = make_calls(["acme run"], "bypassPermissions")
    [changed] = find_differences(
        calls, workspace, workspace.assume_rules([make_bash_rule("acme *", "ask")])
    )
    assert changed.is_stricter


def test_every_matching_rule_is_reported_except_for_built_in_commands(workspace):
    wide, narrow, redundant = (
        make_bash_rule("cargo *"),
        make_bash_rule("cargo test *"),
        make_bash_rule("ls *"),
    )
    calls = make_calls(["cargo test && ls", "cargo build"])
    matches = group_calls_by_rule(workspace, [wide, narrow, redundant], calls)
    assert matches == {wide: calls, narrow: calls[:1]}


def test_a_guard_suppresses_the_match(workspace):
    rules = [make_bash_rule("git add *"), make_bash_rule("git add* -f*", "ask")]
    matches = match_rules_by_part(workspace, rules, make_calls(["git add .", "git add -f x"]))
    assert [[len(part.rules) for part in parts] for parts in matches] == [[1], [0]]
