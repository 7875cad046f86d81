import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import parse_rule
from tests.claude_code.cases import OTHER_TOOL_CASES, RECORDED_CASES, evaluate_case


def test_the_model_gives_every_recorded_verdict():
    assert [
        case
        for case in [*RECORDED_CASES, *OTHER_TOOL_CASES]
        if evaluate_case(case).verdict != case["verdict"]
    ] == []


@pytest.mark.parametrize(
    ("rule", "tool", "verdict"),
    [
        ("mcp__tracker", "mcp__tracker__get_issue", "allow"),
        ("mcp__tracker__*", "mcp__tracker__get_issue", "allow"),
        ("mcp__tracker__get_*", "mcp__tracker__delete_issue", "ask"),
        ("mcp__track", "mcp__tracker__get_issue", "ask"),
        ("mcp__*", "mcp__tracker__get_issue", "ask"),
    ],
)
def test_mcp_names(rule, tool, verdict):
    assert evaluate_case({"allow": [rule], "tool": tool, "subject": "x"}).verdict == verdict


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("DOTNET Build -c Release", "allow"),
        ("dotnet build; Remove-Item x", "ask"),
        ("dotnet build $(Remove-Item x)", "ask"),
        ("dotnet build > out.txt", "ask"),
        ("dotnet build | Stop-Process", "deny"),
    ],
)
def test_powershell(command, verdict):
    rules = {"allow": ["PowerShell(dotnet build *)"], "deny": ["PowerShell(Stop-Process *)"]}
    assert evaluate_case({**rules, "tool": "PowerShell", "subject": command}).verdict == verdict


def test_auto_mode_suspends_rules_that_run_any_code():
    rules = {"allow": ["Bash(python3 *)", "Bash(npm test)"], "mode": "auto"}
    assert [
        evaluate_case({**rules, "command": text}).verdict for text in ("python3 x.py", "npm test")
    ] == ["ask", "allow"]


def test_windows_paths_match_their_documented_rule_form():
    rules = (parse_rule("Read(//e/payroll/**)", "deny"),)
    client = PermissionEvaluator(Permissions("C:\\work\\shop", "C:\\Users\\dev", rules))
    paths = ("C:\\work\\shop\\a.txt", "C:/work/other/a.txt", "E:\\payroll\\a.csv")
    assert [client.evaluate_call("Read", path).verdict for path in paths] == [
        "allow",
        "ask",
        "deny",
    ]


def test_a_link_out_of_the_project_is_outside(project, home):
    (project / "link").symlink_to(home)
    assert (
        PermissionEvaluator(Permissions(str(project), str(home)), follow_links=True)
        .evaluate_call("Bash", "cat link/x")
        .verdict
        == "ask"
    )


def test_only_a_skill_that_asks_for_permissions_prompts(project, home):
    for name, extra in (("plain", ""), ("wide", "allowed-tools: Bash(ls)\n")):
        (project / ".claude/skills" / name).mkdir(parents=True)
        (project / ".claude/skills" / name / "SKILL.md").write_text(
            f"---\ndescription: a\n{extra}---\nx"
        )
    client = PermissionEvaluator(Permissions(str(project), str(home)))
    assert [client.evaluate_call("Skill", name).verdict for name in ("plain", "wide", "other")] == [
        "allow",
        "ask",
        "ask",
    ]


_TOKENS = (
    "ls git log rm -rf cd .. * $X $( ) ' \" ; && | > f \n \\ { } , for do done <<E E ` # = ~".split(
        " "
    )
)


@given(st.lists(st.sampled_from([*_TOKENS, " ", " ", " "]), max_size=14).map("".join))
def test_a_denied_part_is_never_allowed(text):
    rules = {"allow": ["Bash(*)"], "deny": ["Bash(rm *)"]}
    assert evaluate_case({**rules, "command": f"rm x; {text}"}).verdict == "deny"


@pytest.mark.parametrize(
    ("tool", "subject", "verdict"),
    [
        ("Read", "c:\\WORK\\Shop\\package.json", "allow"),
        ("Read", "C:\\work\\shop\\..\\other\\a", "ask"),
        ("Read", "D:\\LIB\\a", "allow"),
        ("Write", "C:\\Work\\shop\\SRC\\a.cs", "allow"),
        ("Write", "C:\\work\\shop\\src\\..\\.GIT\\config", "ask"),
        ("Bash", 'cat "..\\.ssh\\id_rsa"', "ask"),
        ("Bash", "cat '\\Windows\\win.ini'", "ask"),
        ("Bash", "cat '\\\\c\\work\\shop\\a'", "ask"),
        ("Bash", "cat D:notes.txt", "ask"),
        ("Bash", "cat 'web\\.env'", "deny"),
        ("Bash", "cat /c/Work/shop/a", "allow"),
        ("PowerShell", "Get-Content C:\\WORK\\shop\\src\\a.cs", "allow"),
        ("PowerShell", "gci .\\src", "allow"),
        ("PowerShell", "gci d:/lib", "allow"),
        ("PowerShell", "gci ..\\other", "ask"),
        ("PowerShell", "gci E:", "ask"),
        ("PowerShell", "type web\\.ENV", "deny"),
    ],
)
def test_on_windows_backslashes_separate_and_case_does_not_matter(tool, subject, verdict):
    rules = (parse_rule("Read(.env)", "deny"), parse_rule("Edit(src/**)"))
    client = PermissionEvaluator(
        Permissions("C:\\work\\shop", "C:\\Users\\dev", rules, ("D:\\lib",))
    )
    assert client.evaluate_call(tool, subject, cwd="c:\\Work\\SHOP").verdict == verdict


@pytest.mark.parametrize(
    ("path", "recorded_verdict"),
    [
        ("/h/.claude/plans/a-b-c.md", "allow"),
        ("/tmp/c/-p/session/scratchpad/a.py", "allow"),
        ("/tmp/c/-p/session/tasks/a", "ask"),
        ("/h/.claude/plans/x/a.md", "ask"),
        ("/h/.claude/settings.json", "ask"),
    ],
)
def test_a_recorded_call_writes_its_own_plan_and_scratch_files(path, recorded_verdict):
    client = PermissionEvaluator(
        Permissions(
            "/p", "/h", transcript_directory="/h/.claude/projects/-p", temp_directory="/tmp/c/-p"
        )
    )
    assert client.evaluate_call("Write", path).verdict == "ask"
    assert client.evaluate_call("Write", path, is_recorded=True).verdict == recorded_verdict
