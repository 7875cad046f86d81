"""The analyzer's caches and early exit never change a result."""

from random import Random

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext
from allowminer.claude_code.rules import make_rule
from allowminer.grants.approver import Approver
from allowminer.workspace import Workspace

COMMANDS = [
    *("head -20", "ls -la src 2>/dev/null", "cat a.txt", "cat < a.txt", "echo hi 2>&1"),
    *("cd src", "cd gone", "export DB=test", "DB=x pytest", "pytest -q", "F=a.txt", "cat $F"),
    *("cat > a.txt", "cp -r src copy", "cat copy/a.txt", "rm a.txt", "ls *", "ls '*'"),
    *("sh", "bash -c 'head -20'", "npm test", "cargo b", "eval x", "curl localhost:80"),
    *("for f in a b; do head -20; done", "echo $(cat a.txt)", "head() { ls; }", "cat <<< x"),
    *("case x in y) head -20;; esac", "grep -rn x", "unknown-tool --go", "sleep 1 &\nls"),
    *("git tag v$(date +%Y)", "for n in $(seq 1 3); do ls $n; done", "cat /tmp/a", "git status"),
]


def generate_texts(count):
    random = Random(7)
    for _ in range(count):
        text = random.choice(COMMANDS)
        for _ in range(random.randrange(4)):
            text += random.choice([" | ", " && ", "; ", " || ", "\n"]) + random.choice(COMMANDS)
        yield text


def make_project(directory):
    (directory / "src").mkdir()
    (directory / "a.txt").write_text("a")
    (directory / "package.json").write_text('{"scripts": {"test": "head -20"}}')
    return str(directory)


def test_earlier_texts_change_no_result(tmp_path):
    root = make_project(tmp_path)
    warm_analyzer = Analyzer(root)
    for text in generate_texts(600):
        expected = Analyzer(root).analyze(text, AnalysisContext(root))
        assert warm_analyzer.analyze(text, AnalysisContext(root)) == expected, text


def test_earlier_texts_change_no_requirements(tmp_path):
    root = make_project(tmp_path)
    rules = [make_rule("Bash", "git status:*", "ask"), make_rule("Read", "./src/**", "deny")]
    for workspace in (Workspace(root), Workspace(root).assume_rules(map(set_local_scope, rules))):
        for text in generate_texts(300):
            cold_approver = Approver(workspace.permissions, Analyzer(root), check_filesystem=False)
            assert workspace.approver.compute_requirements(
                text, root
            ) == cold_approver.compute_requirements(text, root), text


def set_local_scope(rule):
    return rule._replace(source=rule.source._replace(scope="local"))


def test_stop_at_unresolved_agrees_with_the_full_analysis(tmp_path):
    root = make_project(tmp_path)
    analyzer = Analyzer(root)
    unresolved_count = 0
    for text in generate_texts(600):
        partial_result = analyzer.analyze(text, AnalysisContext(root, stop_at_unresolved=True))
        full_result = analyzer.analyze(text, AnalysisContext(root))
        assert partial_result.unresolved == full_result.unresolved[:1], text
        assert full_result.unresolved or partial_result.commands == full_result.commands, text
        unresolved_count += bool(full_result.unresolved)
    assert 100 < unresolved_count < 500
