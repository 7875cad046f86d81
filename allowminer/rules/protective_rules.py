"""The ask rules that allowminer writes for the commands that push, publish and deploy."""

import glob
import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from allowminer.analysis.analyzer import Analyzer
from allowminer.claude_code.rules import Rule
from allowminer.rules.saved_guards import find_guarded_rules

_RELEASE_TASK = re.compile(r"(?:deploy|release|publish)(?:[:_-][\w:-]*\w)?")


def is_generated_ask_rule(ask: Rule, rules: Iterable[Rule], analyzer: Analyzer) -> bool:
    """Return whether allowminer writes `ask`, as a protective rule or a guard of one of `rules`.

    Settings files record no author, so an identical handwritten rule counts too.
    """
    if ask.kind != "ask" or ask.tool != "Bash" or ask.source.scope == "managed":
        return False
    for content, _ in find_protective_patterns(analyzer, analyzer.project.session_directory):
        if ask.content in (content, *get_narrower_patterns(content), *get_hook_patterns(content)):
            return True
    return any(guard.origin != "handwritten" for guard in find_guarded_rules(ask, rules, analyzer))


def find_protective_patterns(analyzer: Analyzer, directory: str) -> Iterator[tuple[str, str]]:
    """Yield the content and the reason of each protective ask rule for `directory`."""
    for reason, by_file in _load_protections()["commands"].items():
        for pattern, commands in by_file.items():
            if glob.glob(pattern, root_dir=directory):
                yield from ((f"{command} *", reason) for command in commands)
    for runner, by_file in _load_protections()["task_runners"].items():
        patterns = [
            file_pattern for file_pattern in by_file if glob.glob(file_pattern, root_dir=directory)
        ]
        tasks = analyzer.manifests.list_task_names(runner, directory)
        for name in filter(_RELEASE_TASK.fullmatch, tasks):
            for command in by_file[patterns[0]]:
                yield f"{command} {name} *", f"runs this project's `{name}` task"


def is_unpublished(content: str, directory: str) -> bool:
    """Return whether a manifest in `directory` shows that the rule `content` has no use."""
    for name, entry in _load_protections()["unpublished"].items():
        path = Path(directory, name)
        if content.removesuffix(" *") in entry["commands"] and path.is_file():
            return bool(re.search(entry["pattern"], path.read_text("utf-8", errors="replace")))
    return False


def get_narrower_patterns(content: str) -> dict[str, str]:
    """Return the contents that can replace the protective rule `content`, each with its reason."""
    return dict(_load_protections()["narrower"].get(content, {}))


def get_hook_patterns(content: str) -> dict[str, str]:
    """Return the contents, with reasons, that replace `content` because it overrules a grant."""
    return dict(_load_protections()["with_hook"].get(content, {}))


@cache
def _load_protections() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parent / "data/protections.toml").read_text("utf-8"))
