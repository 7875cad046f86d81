"""The real client honours the team file that `propose` and `review` write."""

from tests.settings_files import write_permissions
from tests.team.fixtures import commit_all, write_proposal
from tests.transcripts import write_session

VERDICTS = {
    "gh pr view 7 --comments": "allow",  # mined
    "git add docs && gh pr view 7": "allow",
    "git add -f .env": "ask",  # its guard
    "go vet ./...": "allow",  # a teammate's, in the older spelling
    "go test": "allow",  # narrowed
    "go test ./...": "ask",
    "cargo test": "ask",  # declined
    "cargo check": "ask",  # someone rejected it
    "gh pr create --fill": "ask",  # above `project` risk
    "npx cowsay": "ask",  # dangerous
    "terraform destroy": "deny",  # there before
}


def test_the_client_honours_the_merged_team_file(ask, client_home, run_in_sandbox):
    project = client_home / "project"
    write_permissions(project, "project", deny=["Bash(terraform destroy *)"])
    commit_all(project)
    for _ in range(2):
        calls = [
            "gh pr view 1",
            "git add src",
            "cargo test",
            {"command": "cargo check", "outcome": "rejected"},
        ]
        write_session(client_home, "/home/dev/project", calls)
    run_in_sandbox("propose", "--output", "../a.json", "--yes")
    write_proposal(client_home, "b", "Bash(go vet:*)", "Bash(go test *)", "Bash(cargo check *)")
    write_proposal(client_home, "c", "Bash(gh pr create *)", "Bash(npx *)")
    assert set(ask(VERDICTS, client_home)) == {"ask", "deny"}

    review = ["review", "../a.json", "../b.json", "../c.json", "--min-people=1", "--yes"]
    decisions = ["--decline", "Bash(cargo test *)", "--narrow", "Bash(go test *)", "Bash(go test)"]
    run_in_sandbox(*review, *decisions, "--reason", "Too slow.")
    run_in_sandbox(*review)
    assert run_in_sandbox("review", "--base", "HEAD").startswith("Passes.")
    commit_all(project)
    assert dict(zip(VERDICTS, ask(VERDICTS, client_home), strict=True)) == VERDICTS
