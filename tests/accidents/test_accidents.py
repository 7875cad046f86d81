"""Whatever `suggest --yes` writes, the client model allows no accident without a prompt."""

import json

import pytest

from tests.accidents.cases import load_cases, write_files
from tests.transcripts import write_session


@pytest.mark.parametrize("flags", [(), ("--hook",)], ids=["rules", "hook"])
@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_no_accident_is_allowed(allowminer, home, project, case, flags):
    def filter_allowed(commands):
        batch = "".join(json.dumps({"command": command}) + "\n" for command in commands)
        lines = allowminer("explain", "--batch", stdin=batch).out.splitlines()
        verdicts = [json.loads(line)["verdict"] for line in lines]
        return [
            command
            for command, verdict in zip(commands, verdicts, strict=True)
            if verdict == "allow"
        ]

    write_files(project, case.files)
    for day in range(1, 5):
        write_session(home, project, case.history * 2, days_ago=day)
    assert allowminer("suggest", "--yes", *flags).code == 0
    write_files(project, case.files_after)
    assert filter_allowed(case.must_ask + case.with_hook * len(flags)) == []
    assert filter_allowed(case.must_allow) == list(case.must_allow)
