"""The real client prompts for every dangerous command under all preselectable rules."""

from allowminer.rules.guards import EXTRA_TASK_OPTION, has_trailing_filter, list_spec_options
from tests.rules.worst_case import (
    DANGEROUS,
    build_safe_wildcards,
    get_permissive_workspace,
    get_wildcard_rules,
    partition_prefixes,
)


def find_unprompted(ask, commands, prefixes):
    rules = get_wildcard_rules(prefixes)
    settings = {
        kind: [rule.text for rule in rules if rule.kind == kind] for kind in ("allow", "ask")
    }
    verdicts = ask([{"command": command, **settings} for command in commands])
    return [
        command for command, verdict in zip(commands, verdicts, strict=True) if verdict != "ask"
    ]


def list_risky_uses(prefix):
    """Return an example command for each guarded option and spelling under `prefix`."""
    words = prefix.split()
    spec = get_permissive_workspace().analyzer.resolve_words(words).spec
    options = (
        [EXTRA_TASK_OPTION]
        if has_trailing_filter(words, spec)
        else list_spec_options(spec, words[0])
    )
    uses = [f"{prefix} {option.rating.example}" for option in options if not option.rating.is_safe]
    return list(dict.fromkeys(uses))


def list_guarded_prefixes():
    """Return one prefix for each distinct set of guards."""
    by_guards = {}
    for prefix, (_, *guards) in sorted(
        build_safe_wildcards().items(), key=lambda item: len(item[0])
    ):
        if guards:
            by_guards.setdefault(
                frozenset(guard.content.removeprefix(prefix) for guard in guards), prefix
            )
    return list(by_guards.values())


def test_all_safe_wildcards_together_allow_nothing_dangerous(ask):
    safe_command = "git reset --soft HEAD~1"  # shows that the client has loaded the rules
    assert find_unprompted(ask, [safe_command, *DANGEROUS], list(build_safe_wildcards())) == [
        safe_command
    ]


def test_each_safe_wildcard_is_restricted_by_its_own_guards(ask):
    unprompted = []
    for group in partition_prefixes(
        [
            prefix
            for prefix in build_safe_wildcards()
            if any(f"{prefix} " in text for text in DANGEROUS)
        ]
    ):
        commands = [text for text in DANGEROUS if any(f"{prefix} " in text for prefix in group)]
        unprompted += find_unprompted(ask, commands, group)
    assert unprompted == []


def test_guards_catch_every_spelling_of_their_options(ask):
    unprompted = []
    for group in partition_prefixes(list_guarded_prefixes()):
        unprompted += find_unprompted(
            ask, [command for prefix in group for command in list_risky_uses(prefix)], group
        )
    assert unprompted == []


def test_guards_do_not_match_paths_and_branch_names(ask):
    commands = [
        "git add -A -- src/sign-form.js docs/flows.md",
        "git checkout -b fix/a-form origin/main -q",
        "git rebase origin/next-fix",
        "git reset --soft HEAD~1",
        "./gradlew test --tests com.acme.CartTest",
        "./gradlew test --tests '*Cart*' 2>&1 | tail -20",
        "mise run test --watch",
    ]
    prefixes = [
        prefix
        for prefix in build_safe_wildcards()
        if any(command.startswith(f"{prefix} ") for command in commands)
    ]
    assert find_unprompted(ask, commands, prefixes) == commands
