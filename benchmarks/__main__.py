"""Times the commands and the hook, and prints a Markdown table."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import hook_calls, large_inputs, large_repository, recent_project, small_inputs
from benchmarks.measuring import HEADER, ScratchHome

SMALL_SECTIONS = {
    "hook": hook_calls.run_hook_benchmarks,
    "repository": large_repository.run_repository_benchmarks,
    "tail": recent_project.run_generated_tail_benchmarks,
    "week": small_inputs.run_week_benchmarks,
    "settings": small_inputs.run_settings_benchmarks,
    "team": small_inputs.run_team_benchmarks,
}
LARGE_SECTIONS = {
    "history": large_inputs.run_history_benchmarks,
    "projects": large_inputs.run_all_projects_benchmarks,
}
SECTIONS = SMALL_SECTIONS | LARGE_SECTIONS
GROUPS = {"small": list(SMALL_SECTIONS), "large": list(LARGE_SECTIONS)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        choices=[*GROUPS, *SECTIONS],
        help=f"`small` is {', '.join(SMALL_SECTIONS)}, and `large` the rest. Default: both",
    )
    parser.add_argument(
        "--transcripts",
        nargs="+",
        type=parse_directory,
        default=[],
        metavar="DIRECTORY",
        help="time these real transcripts as the history of one empty project",
    )
    parser.add_argument(
        "--project",
        nargs=2,
        action="append",
        type=parse_directory,
        default=[],
        metavar=("CHECKOUT", "TRANSCRIPTS"),
        help="time a real project's last week and the hook on its calls, in a copy. Repeatable",
    )
    return parser.parse_args()


def parse_directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text).resolve()


def main() -> None:
    arguments = parse_arguments()
    names = [name for section in arguments.sections for name in GROUPS.get(section, [section])]
    benchmarks = [SECTIONS[name] for name in names]
    for checkout, transcripts in arguments.project:
        benchmarks.append(
            partial(recent_project.run_real_benchmarks, checkout=checkout, transcripts=transcripts)
        )
    if arguments.transcripts:
        benchmarks.append(
            partial(large_inputs.run_real_benchmarks, directories=arguments.transcripts)
        )
    print(HEADER)
    for run_benchmarks in benchmarks or SECTIONS.values():
        with tempfile.TemporaryDirectory() as directory:
            run_benchmarks(ScratchHome(Path(directory).resolve()))


main()
