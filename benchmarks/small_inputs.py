"""Benchmarks on a week's history, long settings files and a team's proposals."""

from benchmarks.histories import write_history, write_latest_call
from benchmarks.measuring import Baseline, ScratchHome
from benchmarks.proposals import write_proposals

HISTORY_COMMANDS = (
    "suggest --hook --dry-run",
    "suggest",
    "stats",
    "prune",
    "audit --fix --dry-run",
    "propose --dry-run",
    "allow --last --dry-run",
)
INSTALLED_HOOK_COMMANDS = ("grants list", "hook log")
NO_HISTORY_COMMANDS = ("--help", "explain 'cargo test'")


def run_week_benchmarks(home: ScratchHome) -> None:
    write_history(home.path, 50)
    write_latest_call(home.path, str(home.project), "cargo test --workspace")
    home.write_rules(100)
    baseline = home.measure_library_import()
    for arguments in HISTORY_COMMANDS:
        baseline.report_timing(f"`{arguments}`, 50 MB", home.measure_allowminer(arguments, 2), 2)
    home.run_allowminer("suggest --hook --yes --since 2d")
    for arguments in INSTALLED_HOOK_COMMANDS:
        baseline.report_timing(f"`{arguments}`, 50 MB", home.measure_allowminer(arguments, 2), 2)
    for arguments in NO_HISTORY_COMMANDS:
        baseline.report_timing(f"`{arguments}`", home.measure_allowminer(arguments))


def run_settings_benchmarks(home: ScratchHome) -> None:
    import_baseline = home.measure_library_import()
    home.write_rules(1000)
    thousand_rule_timing = home.measure_allowminer("prune")
    import_baseline.report_timing("`prune`, 1,000 rules", thousand_rule_timing, 2)
    import_baseline.report_timing("`audit`, 1,000 rules", home.measure_allowminer("audit"), 2)
    home.write_rules(10_000)
    Baseline("1,000 rules", thousand_rule_timing).report_timing(
        "`prune`, 10,000 rules", home.measure_allowminer("prune", 2), 15
    )


def run_team_benchmarks(home: ScratchHome) -> None:
    timings = []
    for count in (10, 100):
        files = " ".join(map(str, write_proposals(home.path / f"proposals{count}", count, 100)))
        timings.append(home.measure_allowminer(f"review {files} --format json", 2))
    label = "`review`, 100 proposals of 100 rules"
    Baseline("10 proposals", timings[0]).report_timing(label, timings[1], 15)

    home.run_git("init -q")
    home.run_git("commit -q --allow-empty -m Start")
    home.write_rules(200)
    (home.project / ".claude/settings.local.json").rename(home.project / ".claude/settings.json")
    timing = home.measure_allowminer("review --base HEAD")
    home.measure_library_import().report_timing("`review --base`, 200 new rules", timing, 2)
