"""The guards of a rule, whose guard an ask rule is, and options that a restriction names."""

import pytest

from allowminer.claude_code.rules import SettingsSource, make_rule, parse_pattern
from allowminer.cleanup.guard_migration import migrate_guards
from allowminer.replay.missing_rules import RuleFinder
from allowminer.rules.guards import MAX_GUARDS
from allowminer.rules.protective_rules import is_generated_ask_rule
from allowminer.rules.restricted_options import build_restriction_guards, parse_restricted_option
from allowminer.rules.saved_guards import find_guarded_rules, find_guards
from allowminer.shell.parser import parse_single_command
from allowminer.workspace import Workspace
from tests.rules.worst_case import build_safe_wildcards, compute_verdicts, get_permissive_workspace

TEAM_SOURCE = SettingsSource("project", "/home/dev/project/.claude/settings.json")


def make_allow(content):
    return make_rule("Bash", content)


def make_ask(content):
    return make_rule("Bash", content, "ask")


def make_deny(content):
    return make_rule("Bash", content, "deny", TEAM_SOURCE)


def get_contents(rules):
    return {rule.content for rule in rules}


def get_verdict(command, rules):
    return compute_verdicts([command], rules)[0]


@pytest.fixture
def rater():
    return get_permissive_workspace().rater


@pytest.fixture
def analyzer():
    return get_permissive_workspace().analyzer


@pytest.mark.parametrize(
    ("rule", "guards"),
    [
        ("git reset *", {"git reset* --hard*", "git reset* --merge*"}),
        ("git add *", {f"git add* {end}*" for end in "-f --force -*Af -*vf -*Nf -uf".split()}),
        ("git -C web merge *", {"git -C web merge* --abort*"}),
        ("timeout 60 go vet *", {"go vet* -vettool*"}),
        (
            "git switch -c *",
            {f"git switch -c* {end}*" for end in "-f -*qf -tf --force --discard-changes".split()},
        ),
        ("./gradlew :app:test --tests *", {"./gradlew :app:test --tests * *"}),
        (
            "kubectl get pods *",
            {
                "kubectl get pods* --profile-output*",
                "kubectl get pods* -*yaml*",
                "kubectl get pods* -*json*",
                "kubectl get pods* -*template*",
                "kubectl get pods* -*custom-columns*",
            },
        ),
        ("ruby -c *", set()),
        ("git commit *", set()),
        ("cargo check *", set()),
        ("npx prettier *", {"npx prettier* --cache-location*"}),
    ],
)
def test_the_guards_of_common_rules(rater, rule, guards):
    assert get_contents(rater.build_guards(make_allow(rule))) == guards


def test_the_scripts_of_a_runner_share_its_guard(rater):
    assert "mise run* ::: *" in get_contents(rater.build_guards(make_allow("mise run lint *")))


def test_a_saved_rule_needs_only_its_required_guards():
    assessment = get_permissive_workspace().rater.rate_proposed_rule(make_allow("pytest *"))
    required = set(assessment.guards) - set(assessment.suggested_guards)
    assert "pytest* --basetemp*" in required
    assert "pytest* --junitxml*" in assessment.suggested_guards
    guarded = get_permissive_workspace().assume_rules([make_ask(content) for content in required])
    assert guarded.rater.rate_saved_rule(make_allow("pytest *")).is_safe


@pytest.mark.parametrize(
    "rule", ["gh api *", "git push *", "git push -u origin *", "git branch *", "kubectl get *"]
)
def test_a_rule_that_needs_too_many_guards_is_not_safe(rater, rule):
    assessment = rater.rate_proposed_rule(make_allow(rule))
    assert not assessment.rating.is_safe
    assert len(assessment.guards) <= MAX_GUARDS


@pytest.mark.parametrize("rule", ["git push *", "git push origin *", "git push -u origin fix/*"])
def test_no_wildcard_for_pushes_is_offered(rater, rule):
    assert rater.rate_proposed_rule(make_allow(rule)).rating.risk == "dangerous"


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("ruby -c app/models/cart.rb", "ruby -c *"),
        ("./gradlew test --tests com.acme.CartTest", "./gradlew test --tests *"),
        ("./gradlew :app:test -q --tests '*Cart*'", "./gradlew :app:test -q --tests *"),
        ("./gradlew publish --tests Cart", "./gradlew publish --tests Cart"),
        ("kubectl get pods -n web", "kubectl get pods *"),
    ],
)
def test_one_rule_covers_every_file_or_test(command, rule):
    missing = RuleFinder(get_permissive_workspace()).find_for_command(parse_single_command(command))
    assert missing.content == rule


def test_no_guard_matches_letters_in_a_path_or_branch_name():
    names = "src/abcdefghijklmnopqrstuvwxyz/ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    operands = f"{names} topic/a-file my-output/test-exec--force.py x-o x-D"
    matching_guards = []
    for prefix, (_, *guards) in build_safe_wildcards().items():
        if prefix.endswith("--tests"):
            continue  # its guard is there for any second word
        command = f"{prefix} -k {operands}"
        matching_guards += [
            guard.content for guard in guards if parse_pattern(guard.content).matches(command)
        ]
    assert matching_guards == []


@pytest.mark.parametrize(
    ("guard", "rule", "reason", "origin"),
    [
        ("git reset* --hard*", "git reset *", "discards uncommitted changes", "current"),
        ("git reset* --har*", "git reset:*", "discards uncommitted changes", "outdated"),
        ("git add* -*f*", "git add *", "stages ignored files, such as .env", "handwritten"),
        ("git reset --hard *", "git reset *", "discards uncommitted changes", "handwritten"),
        ("git clean *", "git *", "deletes untracked files", "handwritten"),
        ("git clean *", "*", "deletes untracked files", "handwritten"),
    ],
)
def test_an_ask_rule_is_matched_to_its_allow_rule(analyzer, guard, rule, reason, origin):
    rules = [
        make_allow("npm test *"),
        make_allow("git status *"),
        make_allow(rule),
        make_ask(guard),
    ]
    (match,) = find_guarded_rules(make_ask(guard), rules, analyzer)
    assert (match.allow.content, match.reason, match.origin) == (
        make_allow(rule).content,
        reason,
        origin,
    )
    assert find_guards(make_allow(rule), rules, analyzer) == [match]


@pytest.mark.parametrize(
    ("guard", "rule"),
    [
        ("git reset* --har*", "git -C web reset *"),
        ("git reset* --har*", "git reset --soft HEAD~1"),
        ("git reset *", "git reset *"),
        ("git *", "git reset *"),
        ("git commit --amend *", "git commit *"),
    ],
)
def test_ask_rules_that_are_no_guard(analyzer, guard, rule):
    assert find_guarded_rules(make_ask(guard), [make_allow(rule)], analyzer) == []


def test_every_generated_guard_is_recognised(analyzer):
    for rule, *guards in build_safe_wildcards().values():
        matches = find_guards(rule, guards, analyzer)
        assert [(match.ask, match.origin) for match in matches] == [
            (guard, "current") for guard in guards
        ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [("git push *", True), ("git push* --force*", True), ("git push:*", False), ("rm *", False)],
)
def test_generated_ask_rules_are_recognised(project, content, expected):
    workspace = Workspace(str(project))
    rules = [make_allow("git reset *"), *workspace.rater.build_guards(make_allow("git reset *"))]
    assert is_generated_ask_rule(rules[1], rules, workspace.analyzer)
    assert is_generated_ask_rule(make_ask(content), rules, workspace.analyzer) == expected
    assert not is_generated_ask_rule(make_deny(content), rules, workspace.analyzer)


def test_the_loose_guards_of_version_0_2_are_replaced(analyzer):
    old = [make_ask(f"git push* {end}") for end in ("-*f*", "-*d*", "+*", ":**", "--m*", "--pr*")]
    rules = [make_allow("git push *"), *old]
    assert get_verdict("git push -u origin fix/form", rules) == "ask"

    replacement = migrate_guards(rules[0], rules, analyzer)
    after = [rule for rule in rules if rule not in replacement.removes] + list(replacement.adds)
    assert get_verdict("git push -u origin fix/form", after) == "allow"
    for words in ("-f", "-uf", "--force-with-lease", "--delete x", "-d x", "+x", ":x", "--mirror"):
        assert get_verdict(f"git push origin {words}", after) == "ask"
    assert migrate_guards(rules[0], after, analyzer) is None


def test_replaced_guards_still_catch_bundles(analyzer):
    old = [make_ask(f"gh api* {end}") for end in ("-X*", "-f*", "-F*", "-i*")]
    rules = [make_allow("gh api *"), *old]
    replacement = migrate_guards(rules[0], rules, analyzer)
    after = [rule for rule in rules if rule not in replacement.removes] + list(replacement.adds)
    for words in ("-iX DELETE", "-if a=b", "-iF a=b", "--method PUT", "--input a.json"):
        assert get_verdict(f"gh api user {words}", after) == "ask"
    assert get_verdict("gh api user -i", after) == "allow"


def test_a_guard_of_0_2_on_an_output_option_is_current_again(analyzer):
    rules = [make_allow("go test *"), make_ask("go test* -o*"), make_ask("go test* -race*")]
    assert migrate_guards(rules[0], rules, analyzer) is None


@pytest.mark.parametrize("rule", ["git commit *", "git -C web commit *", "git *"])
@pytest.mark.parametrize("restriction", ["git commit --no-verify", "git commit --no-verify:*"])
def test_a_restricted_option_is_guarded_in_each_spelling(analyzer, rule, restriction):
    rules = [make_allow(rule), make_deny(restriction)]
    rules += build_restriction_guards(rules[0], rules, analyzer)
    commit = "git -C web commit" if "-C" in rule else "git commit"
    for words in ("--no-verify -m x", "-m x --no-verify", "-n -m x", "-nm x"):
        assert get_verdict(f"{commit} {words}", rules) != "allow"
    assert get_verdict(f"{commit} -m 'Fix the sign-in form' --no-edit", rules) == "allow"


def test_a_restricted_option_is_guarded_behind_a_runner_and_for_unknown_programs(analyzer):
    rules = [make_deny("pytest --pdb"), make_ask("acme sync --all")]
    assert get_contents(
        build_restriction_guards(make_allow("uv run pytest *"), rules, analyzer)
    ) == {"uv run pytest* --pdb*"}
    assert get_contents(build_restriction_guards(make_allow("acme sync *"), rules, analyzer)) == {
        "acme sync* --all*"
    }
    assert build_restriction_guards(make_allow("acme logs *"), rules, analyzer) == []


def test_the_repair_of_a_narrow_restriction_needs_no_further_guard(analyzer):
    restricted = parse_restricted_option(make_deny("git commit --no-verify"), analyzer)
    assert restricted.is_exact
    repair = restricted.build_repair()
    assert {rule.source for rule in repair} == {TEAM_SOURCE}
    assert get_verdict("git commit -n -m x", [make_allow("git commit *"), *repair]) == "deny"
    assert get_verdict("git commit -m x -n", [make_allow("git commit *"), *repair]) == "ask"
    rules = [restricted.restriction, *repair]
    assert build_restriction_guards(make_allow("git commit *"), rules, analyzer) == []


@pytest.mark.parametrize(
    "content",
    [
        "git push *",
        "git push origin main",
        "git push --force origin main",
        "git commit* --no-verify*",
        "git commit --amend --no-edit",
        "git checkout -b *",
        "python -c *",
    ],
)
def test_restrictions_that_name_no_single_option(analyzer, content):
    assert parse_restricted_option(make_deny(content), analyzer) is None
