"""The invariants of `audit --fix --yes`, over generated settings and histories."""

import json
import random
import re

import pytest
from hypothesis import settings

from allowminer.claude_code.transcripts.calls import History, ToolCall
from allowminer.cleanup.findings import plan_finding_changes, select_applicable_findings
from allowminer.commands.audit.run import AuditOptions, audit_project
from allowminer.commands.prune import run as prune
from allowminer.replay.sessions import replay_calls
from allowminer.storage import editor
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions

_COMMANDS = """git add src; git add -f dist; git commit -m x; git commit --no-verify -m x; git push
git push origin topic; git push --force; git log --output=a; git checkout -b x; git checkout -- .
git -C web add .; git fetch origin; git pull; git branch -D x; git stash; git stash drop; rm -rf src
gh pr view 1; gh pr merge 1 --admin; gh pr create --fill; gh api -X DELETE x; npm test; npm run lint
npm run deploy; npm publish; npm install x; npx eslint .; npx other; python a.py; python -m pytest
python -m pytest --basetemp=src; pytest -q; curl https://a.example; cat .env; mytool sync; make test
cargo test; cargo publish; sed -i s/a/b/ a"""
COMMANDS = [*re.split("; |\n", _COMMANDS), "for x in a; do git log; done"]
MODES = ["default", "default", "auto", "bypassPermissions"]


def generate_rule(rng):
    words = rng.choice(COMMANDS).split()
    if rng.random() < 0.25:
        return f"Bash({' '.join(words)})"
    return f"Bash({' '.join(words[: rng.randint(1, 3)])}{rng.choice([':*', ' *'])})"


def generate_history(rng, project):
    mode = rng.choice(MODES)
    start = str(rng.choice([project, project / "web"]))
    commands = rng.choices(COMMANDS, k=rng.choice([0, 10, 60]))
    calls = []
    for number, command in enumerate(commands):
        calls.append(ToolCall(str(number), "Bash", command, start, "s", 0, mode, "ran", "", start))
    return History(calls, 1, 0)


def commit_changes(project, changes):
    editor.commit_edits(editor.preview_changes(changes), "test", str(project))


def find_prune_findings(project, history):
    files = prune.prune_project(Workspace(str(project)), prune.PruneOptions(history))
    return select_applicable_findings([finding for file in files for finding in file.findings])


def find_allowed_commands(project):
    client = Workspace(str(project)).client
    return {
        command for command in COMMANDS if client.evaluate_call("Bash", command).verdict == "allow"
    }


def compute_checks(project, history):
    replayed = replay_calls(Workspace(str(project)), history.calls, "verdict")
    return {call: result.check for call, result in replayed}


@pytest.mark.parametrize("seed", [*range(max(14, settings.default.max_examples // 20)), 237])
def test_invariants(project, seed):
    rng = random.Random(seed)
    scripts = {"test": "eslint .", "lint": "eslint .", "deploy": "vercel --prod"}
    manifest = {"scripts": scripts, "devDependencies": {"eslint": "1"}}
    (project / "package.json").write_text(json.dumps(manifest))
    (project / ".env").touch()
    (project / "web").mkdir()
    write_permissions(project, allow=[generate_rule(rng) for _ in range(rng.randint(1, 25))])
    write_permissions(project, "project", deny=[generate_rule(rng)] * rng.randint(0, 1))
    history = generate_history(rng, project)
    commit_changes(project, plan_finding_changes(find_prune_findings(project, history)))
    allowed_before = find_allowed_commands(project)
    checks_before = compute_checks(project, history)

    fixes = audit_project(Workspace(str(project)), AuditOptions(history, should_fix=True)).fixes
    plan = fixes.plan_changes(fixes.preselected)
    commit_changes(project, plan.changes)

    assert find_allowed_commands(project) <= allowed_before
    blocking_checks = ("prompt", "denied")
    newly_blocked = {
        call
        for call, check in compute_checks(project, history).items()
        if check in blocking_checks and check != checks_before[call]
    }
    assert newly_blocked == set(plan.new_prompts)
    assert {call.mode for call in newly_blocked} <= {"default"}

    second_audit = audit_project(Workspace(str(project)), AuditOptions(history, should_fix=True))
    assert [
        rated.rule.text for rated in second_audit.allows if rated.rating.risk == "dangerous"
    ] == []
    assert second_audit.fixes.preselected == []
    assert find_prune_findings(project, history) == []
