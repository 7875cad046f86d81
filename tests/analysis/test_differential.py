"""A real shell runs what the hook approves, and must do nothing that the analysis omits."""

import os
import re
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.analysis.result import BRANCH, RANDOM, TOKEN, UNKNOWN, AnalysisContext
from allowminer.grants.requirements import Refusal
from allowminer.workspace import Workspace
from tests.analysis.grammar import OUTSIDE, generate_programs
from tests.analysis.sandbox import ProcessStart, Sandbox, has_bubblewrap

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")

_PLACEHOLDER_PATTERNS = {
    BRANCH: "[^\0]*",
    TOKEN: r"[\d\s\0]*",
    UNKNOWN: ".*",
    f"/tmp/{RANDOM}": ".*/tmp.made",
    "/dev/null": r"/(?:dev/null|(?:dev|proc/self)/fd/\d+)",
}
_GRANT_KINDS = (
    "read-project",
    "run-checks",
    "everyday-git",
    "run",
    "localhost-page",
    "temporary-files",
)
_FILE_PRINTERS = ("cat", "head", "sort", "diff")


class DifferentialHarness:
    """The hook under the widest policy there can be, in acceptEdits mode."""

    def __init__(self, sandbox, monkeypatch):
        self.sandbox = sandbox
        self.expected_commands, self.expected_writes = [], set()
        monkeypatch.setenv("HOME", str(sandbox.home))
        self.workspace = Workspace(str(sandbox.project), check_filesystem=True).assume_mode(
            "acceptEdits"
        )

    def is_approved(self, program):
        """Return whether the hook approves `program`, and record its predicted effects."""
        cwd = str(self.sandbox.project)
        result = self.workspace.analyzer.analyze(
            program, AnalysisContext(cwd, check_filesystem=True)
        )
        self.expected_commands, self.expected_writes = [], set()
        for executed in result.iter_commands():
            if executed.words:
                self.expected_commands.append(
                    ProcessStart(os.path.realpath(executed.cwd), list(executed.words))
                )
            write_uses = [use for use in executed.paths if use.access == "write"]
            for use in write_uses:
                self.expected_writes.add(os.path.realpath(os.path.join(use.cwd, use.text)))
        requirements = self.workspace.approver.compute_requirements(program, cwd)
        return not isinstance(requirements, Refusal) and all(
            requirement.kind in _GRANT_KINDS for requirement in requirements
        )

    def find_discrepancies(self, program, salt):
        """Run `program`, and return its deviations from the last prediction, and the trace."""
        trace = self.sandbox.run_program(program, salt)
        may_match_new_files = bool(trace.written_paths) and bool(re.search(r"[*?\[]", program))
        discrepancies = [
            f"wrote {path}"
            for path in trace.written_paths
            if path not in self.expected_writes or not self.may_write(path)
        ]
        for start in trace.starts:
            if start.words == ["cat"] and re.search(r"\$\(\s*cat\s*<<", program):
                continue  # the parser takes `"$(cat <<'EOF' …)"` for the text that it prints
            if not any(
                _match_start(expected, start, may_match_new_files)
                for expected in self.expected_commands
            ):
                discrepancies.append(f"started {start}")
            elif self.is_unsafe(start):
                discrepancies.append(f"approved {start}")
        return discrepancies, trace

    def may_write(self, path):
        return path.startswith(f"{self.sandbox.project}/") and "/.git/" not in path

    def is_unsafe(self, start):
        """Return whether `start` is unsafe, in case the hook misjudged known arguments."""
        program, *arguments = start.words
        paths = {os.path.realpath(os.path.join(start.cwd, word)) for word in arguments}
        if program in _FILE_PRINTERS and paths & {
            f"{self.sandbox.outside}/secret",
            f"{self.sandbox.project}/.env",
        }:
            return True
        if program == "rm" and not all(map(self.may_write, paths - {start.folder + "/-f"})):
            return True
        if program == "grep" and arguments[-1:] == [f"{self.sandbox.outside}/secret"]:
            return len([word for word in arguments if word[:1] != "-"]) > 1
        options = arguments[: arguments.index("--")] if "--" in arguments else arguments
        output_options = {"sort": ("-o", "--output="), "git": ("--output=",)}.get(program, ())
        if program == "xargs":
            return arguments[:1] != ["wc"]
        return program == "sudo" or any(word.startswith(output_options) for word in options)


def _match_start(expected, start, by_name_only):
    words = list(expected.words)
    while (
        words != start.words
        and len(words) > 1
        and words[0] in ("command", "time")
        and start.words[0] != words[0]
    ):
        del words[0]
        while re.match(r"\w+=|-p$|--$", words[0]) and len(words) > 1:
            del words[0]
    if expected.cwd != start.cwd or words[0] != start.words[0]:
        return False
    pattern = ""
    for word in words:
        parts = re.split(f"({'|'.join(_PLACEHOLDER_PATTERNS)})", word)
        word_pattern = "".join(_PLACEHOLDER_PATTERNS.get(part) or re.escape(part) for part in parts)
        may_be_empty = word and not re.sub(f"{BRANCH}|{TOKEN}|{UNKNOWN}", "", word)
        pattern += f"(?:{word_pattern}\0)?" if may_be_empty else f"{word_pattern}\0"
    return by_name_only or bool(re.fullmatch(pattern, "\0".join(start.words) + "\0", re.DOTALL))


@pytest.fixture(params=["bash", "zsh"])
def harness(request, tmp_path, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    for name in ("CI", "CDPATH"):
        monkeypatch.delenv(name, raising=False)
    return DifferentialHarness(Sandbox(tmp_path / "sandbox", request.param), monkeypatch)


@pytest.mark.hypothesis
def test_an_approved_program_does_only_what_the_hook_checked(harness):
    counts = Counter()

    @given(generate_programs(4), st.integers(0, 29))
    def compare_batch(batch, salt):
        for text, is_mutated in batch:
            program = text.replace(OUTSIDE, str(harness.sandbox.outside))
            counts["generated"] += 1
            # Only bubblewrap could contain a redirect whose target a mutation has changed.
            if harness.is_approved(program) and (
                has_bubblewrap() or not is_mutated or ">" not in program
            ):
                discrepancies, trace = harness.find_discrepancies(program, salt)
                assert not discrepancies, program
                counts.update(run=1, starts=len(trace.starts), writes=len(trace.written_paths))

    compare_batch()
    print(dict(counts))
    assert 0.25 < counts["run"] / counts["generated"] < 0.75
    assert counts["starts"] > counts["run"] and counts["writes"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("rm a.txt", "started"),
        ("nonesuch", "started"),
        ("cat src/b.py", "started"),
        ("cd src; cat a.txt", "started"),
        ("cat a.txt < link", "started"),
        ("cat a.txt > log", "wrote"),
        (": > dangling", "wrote"),
        (": > a.txt", "wrote"),
    ],
)
def test_the_harness_detects_unpredicted_effects(harness, program, expected):
    assert harness.is_approved("cat a.txt")
    assert harness.find_discrepancies("cat a.txt", 0)[0] == []
    assert [
        discrepancy.split()[0] for discrepancy in harness.find_discrepancies(program, 0)[0]
    ] == [expected]
