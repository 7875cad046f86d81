"""The histories that ship with the repository: the samples and the benchmarks' own."""

import time
from pathlib import Path

from allowminer import config_paths
from allowminer.history.loader import find_project_roots, load_all_histories, load_history
from benchmarks.histories import write_history
from sample_transcripts.scratch import make_home
from tests.platforms import posix_only


@posix_only
def test_the_samples_are_a_week_that_ends_now(home, tmp_path, monkeypatch):
    home = tmp_path / 'a "new" hôme'
    for name, value in make_home(home).items():
        monkeypatch.setenv(name, value)
    projects = find_project_roots()
    assert projects == [str(home / name) for name in ("api", "cli", "shop")]
    assert all(Path(root, ".claude/settings.local.json").is_file() for root in projects)

    histories = load_all_histories(time.time() - 7 * 86400).values()
    calls = [call for history in histories for call in history.calls]
    assert (len(calls), sum(history.damaged_count for history in histories)) == (308, 0)
    assert 0 < time.time() - max(call.time for call in calls) < 600
    assert all(call.mode and call.cwd.startswith(str(home)) for call in calls)
    assert {call.outcome for call in calls} == {"ran", "rejected", "blocked"}
    assert {call.decider for call in calls} == {"person", "rule", "hook", "classifier", "mode", ""}


def test_generated_histories_have_the_proportions_of_real_ones(home):
    roots = write_history(home, 20, projects=2)
    assert find_project_roots() == roots
    paths = Path(
        config_paths.get_transcripts_dir(), config_paths.encode_project_path(roots[0])
    ).rglob("*.jsonl")
    history = load_history(roots[0], since=time.time() - 7 * 86400)
    commands = [call.subject for call in history.calls if call.tool == "Bash"]
    assert 10e6 <= sum(Path(path).stat().st_size for path in paths) < 10.5e6
    assert history.damaged_count == 0
    assert 250 < len(commands) < 370
    assert 70 < len(history.calls) - len(commands) < 130
    assert len(set(commands)) / len(commands) > 0.95
