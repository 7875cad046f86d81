import json
import subprocess
import sys

import pytest

from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.terminal import CTRL_C, DOWN, ENTER, ESC, SPACE, Terminal
from tests.transcripts import write_session


@pytest.fixture
def run_prune(allowminer):
    """Return a function that maps each rule to its finding kinds, with `?` if not preselected."""

    def run_prune(*arguments):
        kinds = {}
        for entry in allowminer("prune", "--format", "json", *arguments).json["findings"]:
            kind = entry["kind"] if entry["selected"] else f"{entry['kind']}?"
            kinds[entry["rule"]] = f"{kinds.get(entry['rule'], '')} {kind}".strip()
        return kinds

    return run_prune


def get_only_finding(allowminer, kind):
    (only_finding,) = [
        entry
        for entry in allowminer("prune", "--format", "json").json["findings"]
        if entry["kind"] == kind
    ]
    return only_finding


# The 33 kinds of entry that real files hold. A row has the kind's number, the entry, the expected
# finding, and the entries that precede it.
ENTRY_CASES = [
    (1, "Bash(done)", "dead"),
    (1, 'Bash(do gzip "$part")', "dead"),
    (1, "Bash(do echo:*)", "dead"),
    (1, "Bash(for shard in east west)", "dead"),
    (1, "Bash([ -f build/stamp ])", "one-off"),
    (1, "Bash(if exist out del out)", "dead"),
    (2, "Bash(/tmp/probe.rb <<'EOF'\nputs 1\nEOF)", "one-off"),
    (3, 'Bash(__NEW_LINE__ echo "step two")', "dead"),
    (3, "Bash(__NEW_LINE_0123456789abcdef__ printf ok)", "dead"),
    (4, "Bash(/tmp/summary.txt:*)", "one-off"),
    (4, r'Bash("C:\\Users\\sam\\shop\\notes.txt")', "one-off"),
    (4, "Bash(./tools/sync)", "gone?"),
    (5, 'Bash(ORDER_ID="42")', "one-off"),
    (5, "Bash(RUBY=ruby:*)", None),
    (5, "Bash(LOG_LEVEL=debug pytest *)", None, "Bash(pytest *)"),
    (6, "Bash(git commit -m \"$(cat <<''EOF''\nTidy the cart page\nEOF\n)\")", "one-off"),
    (6, "Bash(git commit -m 'Bump the widget version *)", "one-off"),
    (6, "Bash(git commit -m ' *)", None),
    (6, "Bash(git commit --amend --no-edit)", None),
    (7, "Bash(# count the rows wc -l data.csv)", "one-off"),
    (8, "Bash(yarn workspace web test:*", "dead repair?"),
    (8, "*", "dead"),
    (9, r'Bash(python3 -c "print\(6*7\)")', None),
    (9, 'Bash(node -e "console.log(Date.now())")', None),
    (10, "Bash(node -e \"console.log(''ready'')\")", "one-off"),
    (10, 'Bash(grep -q ""colour"" theme.css)', "one-off"),
    (10, 'Bash(A="" B="" mytool)', None),
    (10, "Bash(mytool -i '' -e '' a)", None),
    (11, "Bash(Select-Object -Last 7)", "one-off"),
    (12, "Bash(ruby -e ' *)", None),
    (12, 'Bash(venv/bin/python -c ":*)', None),
    (13, "Bash(make lint || echo failed)", None, "Bash(make lint *)"),
    (13, "Bash(make lint 2>&1 | tail -5)", "one-off", "Bash(make lint *)"),
    (13, "Bash(cd web && make *)", "dead"),
    (14, "Bash(cargo fmt:*)", "duplicate", "Bash(cargo fmt:*)"),
    (14, "Bash(cargo fmt *)", "duplicate", "Bash(cargo fmt:*)"),
    (15, "Bash(mkdir -p out/img)", "covered", "Bash(mkdir:*)"),
    (15, "Bash(git log --oneline)", "covered", "Bash(git log:*)"),
    (15, "Read(//srv/app/logs/**)", "covered", "Read(//srv/app/**)"),
    (15, "mcp__tracker__list_tickets", None, "mcp__tracker"),
    (15, "Bash(python -m pytest)", None, "Bash(python:*)"),
    (15, "Bash(npm run test:e2e)", None, "Bash(npm run test:*)"),
    (15, "Bash(jq -r .files a.json)", "covered", "Bash(jq *)"),
    (15, "Bash(jq -rf prog.jq a.json)", None, "Bash(jq *)"),
    (15, "Bash(jq --slurpfile a b.json . c.json)", None, "Bash(jq *)"),
    (15, """Bash(jq 'include "a"; .' c.json)""", None, "Bash(jq *)"),
    (15, "Bash(timeout 5 jq -f prog.jq)", None, "Bash(jq *)"),
    (15, "Bash(shopt -s dotglob)", None, "Bash(shopt *)"),
    (17, "Bash(wc:*)", "built-in?"),
    (17, "Bash(git diff *)", "built-in?"),
    (18, "Bash(timeout 45 npm start)", None),
    (19, "Bash(rm -f draft_*.txt)", None),
    (19, "Bash(git -C a status)", None, "Bash(git -C * status)"),
    (20, "Bash(git tag*)", None),
    (21, "Bash(pytest unit:*:*)", "repair?"),
    (22, "Bash(python:*)", None),
    (23, "Bash(npx:*)", None),
    (24, "Bash(*)", "duplicate", "Bash"),
    (25, "Bash(rm:*)", None),
    (26, "Bash(curl:*)", None),
    (27, "Bash(git push origin main)", None, "Bash(git push:*)"),
    (28, "Read(~/**)", None),
    (30, "Bash(git -C /home/sam/shop log --oneline)", "gone?"),
    (30, r'Bash(dir "D:\\work\\shop\\dist")', "gone?"),
    (31, "Bash(taskkill //F //PID 4242)", "one-off"),
    (31, "PowerShell(Stop-Process -Id 4242 -Force)", "one-off"),
    (31, "Bash(curl -s http://localhost:4000/orders/17)", "one-off"),
    (31, "Bash(curl -s http://localhost:4000/health)", None),
    (31, "Bash(sed -n '40,60p' src/cart.py)", "one-off"),
    (31, 'Bash(echo "exit: $?")', "one-off"),
    (31, "Bash(git show 4f2a9c1 --stat)", "one-off"),
    (31, "Bash(git checkout deadbeef-fix)", None),
    (31, "Bash(npm install -D left-pad)", "one-off"),
    (31, "Bash(npm install)", None),
    (31, 'Bash(xargs grep -l "cart")', "one-off"),
    (31, "Bash(wc -l src/*.py)", "one-off"),
    (31, "Read(//srv/shop/$dir/**)", "one-off"),
    (31, f"Bash(pytest {' '.join(['tests/test_cart.py'] * 9)})", "one-off"),
    (32, "Read(/Users/sam/go/**)", "repair?"),
    (33, "// build tools", "comment?"),
    (33, "# read-only git", "comment?"),
]


@pytest.mark.parametrize("row", ENTRY_CASES, ids=lambda row: f"{row[0]}-{row[1]}")
def test_kinds_of_entry(project, run_prune, allowminer, row):
    _, entry, expected, *before = row
    write_permissions(project, allow=[*before, entry])
    assert run_prune().get(entry) == expected
    allowminer("prune", "--yes")
    is_removed = expected and not expected.split()[0].endswith("?")
    assert read_permissions(project)["allow"] == (before if is_removed else [*before, entry])


@pytest.mark.parametrize("kind", ["ask", "deny"])
def test_kind_16_a_shadowed_allow_names_the_rule_and_its_file(project, allowminer, kind):
    write_permissions(project, "user", **{kind: ["Bash(gh *)", "Bash(git clean *)"]})
    write_permissions(project, allow=["Bash(gh run list *)", "Bash(git *)"])
    entry = get_only_finding(allowminer, "shadowed")
    assert (entry["rule"], entry["selected"]) == ("Bash(gh run list *)", False)
    assert entry["why"] == f"is overruled by {kind} `Bash(gh *)` in ~/.claude/settings.json"


def test_an_edit_rule_that_still_grants_reading_is_not_shadowed(project, run_prune):
    rules = ["Edit(docs/**)", "Edit(~/**)"]
    write_permissions(project, allow=rules, ask=rules)
    assert run_prune() == {"Edit(docs/**)": "shadowed?"}


@pytest.mark.parametrize("output_format", ["table", "json", "markdown"])
def test_kind_29_secrets_are_masked(project, allowminer, output_format):
    secret = "Bash(PGPASSWORD=hunter2hunter2 psql:*)"
    write_permissions(
        project, allow=[secret, secret, "Bash(do mysql -phunter2hunter2)", secret[:-1]]
    )
    result = allowminer("prune", "--dry-run", "--format", output_format)
    assert "rotate" in result.out
    assert "hunter2" not in result.out + result.err


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("WebFetch(domain:*.a.example)", "WebFetch(domain:docs.a.example)"),
        ("Skill(notes *)", "Skill(notes)"),
        ("PowerShell(git status *)", "PowerShell(Git Status -s)"),
        ("Edit(docs/**)", "Edit(docs/api/**)"),
        ("Read(//d/work/**)", "Read(//d/work/shop/**)"),
    ],
)
def test_other_tools_cover_too(project, run_prune, wide, narrow):
    write_permissions(project, allow=[narrow, wide])
    assert run_prune()[narrow] == "covered"


def test_a_long_command_in_the_teams_file_is_not_a_one_off(project, run_prune):
    write_permissions(project, "project", allow=[f"Bash(pytest {' '.join(['tests/a.py'] * 20)})"])
    assert run_prune("--scope", "project") == {}


def test_additional_directories(project, home, run_prune):
    (home / "libs/a").mkdir(parents=True)
    (home / "elsewhere").mkdir()
    (home / "libs/link").symlink_to(home / "elsewhere")
    directories = ["~/libs", f"{home}/libs/", "~/libs/a", "~/libs/link", "../gone", "D:\\work"]
    write_permissions(project, additionalDirectories=directories)
    assert run_prune() == {
        directories[1]: "duplicate",
        "~/libs/a": "covered",
        "../gone": "gone?",
        "D:\\work": "gone?",
    }


@pytest.mark.parametrize(
    "permissions",
    [
        {"additionalDirectories": [".", "..\\libs"]},
        {"allow": ["additionalDirectories(~)"], "additionalDirectories": ["~"]},
    ],
)
def test_a_directory_that_only_seems_covered_stays(project, allowminer, permissions):
    write_permissions(project, **permissions)
    assert allowminer("prune", "--check").code == 0


@pytest.mark.parametrize(
    ("scope", "wide_scope", "is_covered"),
    [
        ("local", "project", True),
        ("local", "user", True),
        ("project", "local", False),
        ("project", "user", False),
        ("user", "project", False),
        ("user", "local", False),
    ],
)
def test_a_rule_is_covered_only_by_one_that_holds_wherever_it_does(
    project, run_prune, scope, wide_scope, is_covered
):
    write_permissions(project, wide_scope, allow=["Bash(pytest *)"])
    write_permissions(project, scope, allow=["Bash(pytest -q)", "Bash(pytest:*)"])
    expected = {"Bash(pytest -q)": "covered"} | (
        {"Bash(pytest:*)": "duplicate"} if is_covered else {}
    )
    assert run_prune("--scope", scope) == expected


def test_the_local_copy_goes_once_the_team_has_the_rule_but_its_guards_stay(project, allowminer):
    both = {"allow": ["Bash(git log *)"], "ask": ["Bash(git log* --ou*)"]}
    write_permissions(project, "project", **both)
    write_permissions(project, **both)
    allowminer("prune", "--yes")
    assert (read_permissions(project), read_permissions(project, "project")) == (
        both | {"allow": []},
        both,
    )


@pytest.mark.parametrize("record", [b"{}", b"\xff", b'{"projects": {"/": {"hasTrustDialog'])
def test_a_team_file_that_is_not_trusted_covers_nothing(project, home, run_prune, record):
    (home / ".claude/.claude.json").write_bytes(record)
    write_permissions(project, "project", allow=["Bash(pytest *)"])
    write_permissions(project, allow=["Bash(pytest *)"])
    assert run_prune() == {}


def test_a_file_that_is_a_link_to_another_is_not_its_duplicate(project, run_prune):
    get_settings_path(project).parent.mkdir()
    get_settings_path(project).symlink_to(
        write_permissions(project, "user", allow=["Bash(pytest *)"])
    )
    assert run_prune() == {}


def test_a_branch_in_a_worktree_does_not_cover_the_main_checkouts_local_file(
    project, home, run_prune
):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "branch"], check=True)
    write_permissions(home / "branch", "project", allow=["Bash(pytest *)"])
    write_permissions(project, allow=["Bash(pytest *)"])
    assert run_prune("--project", home / "branch") == {}


def test_a_relative_user_rule_is_not_covered_by_this_projects_path(project, run_prune):
    write_permissions(project, "user", allow=[f"Edit(/{project}/**)", "Edit(docs/**)"])
    assert run_prune("--scope", "user") == {}


def test_narrow_rules_stay_under_a_blanket_one(project, allowminer):
    rules = ["Bash(*)", "Bash(touch marker)", "Bash(git tag -m ':*)"]
    write_permissions(project, allow=rules)
    assert (
        "Kept 2 rules that only a risky rule such as `Bash(*)` covers"
        in allowminer("prune", "--yes").out
    )
    assert read_permissions(project)["allow"] == rules


def test_a_dead_deny_is_removed_only_if_its_working_equivalent_exists(project, allowminer):
    write_permissions(project, deny=["Write(golden/**)", "Glob(golden/**)", "Edit(golden/**)"])
    allowminer("prune", "--yes")
    assert read_permissions(project)["deny"] == ["Glob(golden/**)", "Edit(golden/**)"]
    assert [entry["rule"] for entry in get_only_finding(allowminer, "repair")["adds"]] == [
        "Read(golden/**)"
    ]


def test_denies_stay_whatever_they_look_like(project, home, allowminer):
    deny = [
        "Read(E:/payroll/**)",
        "Bash(done)",
        "Bash(rm *",
        "Bash(rm -rf *)",
        "Bash(rm:*)",
        "Read(//gone/**)",
    ]
    ask = ["Read(*.env)", "Read(!a.env)", "Read(*.env)"]
    write_permissions(project, deny=deny, ask=ask)
    write_session(home, project, ["make"])
    assert "Read(//e/payroll/**)" in allowminer("prune", "--yes").out
    assert read_permissions(project) == {"deny": deny, "ask": ask}


def test_loop_fragments_are_removed_and_similar_rules_stay(project, allowminer):
    loop = [
        "Bash(for n in x y)",
        "Bash(do)",
        "Bash(done)",
        "Bash(__NEW_LINE_00ff00ff00ff00ff__ date)",
    ]
    write_permissions(project, allow=[*loop, "Bash(docker:*)", "Bash(format:*)"])
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == ["Bash(docker:*)", "Bash(format:*)"]


def test_a_scattered_here_document_is_one_finding(project, allowminer):
    entries = ["Bash(tee cfg <<'END'", "size: 3", "END)"]
    write_permissions(project, allow=entries)
    assert [entry["rule"] for entry in get_only_finding(allowminer, "dead")["removes"]] == entries


def test_words_from_a_here_document(project, run_prune):
    write_permissions(project, allow=["Bash(2031-04-09)", "Bash(summary)", "Bash(pytest)"])
    assert run_prune() == {"Bash(2031-04-09)": "one-off", "Bash(summary)": "review?"}


def test_exact_rules_fold_into_a_labelled_widening(project, allowminer):
    write_permissions(
        project, allow=["Bash(jq . /tmp/run-81/a.json)", "Bash(jq . /tmp/run-97/b.json)"]
    )
    entry = get_only_finding(allowminer, "fold")
    assert (entry["rule"], entry["widens"], entry["selected"], len(entry["removes"])) == (
        "Bash(jq *)",
        True,
        False,
        2,
    )
    assert "with any arguments" in entry["why"]


def test_a_repeated_rule_with_one_slash(project, run_prune, allowminer):
    write_permissions(project, allow=["Read(/home/sam/lib/**)"] * 3)
    assert run_prune() == {"Read(/home/sam/lib/**)": "duplicate repair?"}
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == ["Read(/home/sam/lib/**)"]


def test_spellings_of_a_windows_program_are_grouped_and_kept(project, run_prune):
    rules = ['Bash("C:/Apps/Mesh Tool/mesh.exe" *)', 'Bash("/c/Apps/Mesh Tool/mesh.exe":*)']
    write_permissions(project, allow=rules)
    assert run_prune() == dict.fromkeys(rules, "review?")


def test_a_colon_star_that_misses_the_scripts_it_was_meant_for(project, allowminer):
    (project / "package.json").write_text(
        json.dumps({"scripts": {"test:unit": "vitest run", "test:x": "rm -rf /"}})
    )
    write_permissions(project, allow=["Bash(npm run test:*)"])
    entry = get_only_finding(allowminer, "repair")
    assert [rule["rule"] for rule in entry["adds"] if rule["list"] == "allow"] == [
        "Bash(npm run test:unit *)"
    ]
    assert entry["widens"]


def test_a_repair_is_not_offered_where_it_would_be_dangerous(project, run_prune):
    write_permissions(project, allow=["Bash(rm:*"])
    assert run_prune() == {"Bash(rm:*": "dead"}


def test_history_shows_what_is_unused_and_what_recurs(project, home, run_prune):
    used = [
        "Bash(python:*)",
        "Bash(python a.py)",
        "Read(~/**)",
        "WebFetch(domain:a.example)",
        "mcp__s__get",
        "NewTool",
    ]
    unused = ["Bash(make lint)", "Skill(notes)", "mcp__s__put", "PowerShell(git status)"]
    write_permissions(project, allow=[*used, *unused, "Bash(git commit -m wip)"])
    fetch = {"tool": "WebFetch", "input": {"url": "https://a.example/"}}
    write_session(
        home,
        project,
        ["python a.py", "cat ~/a", fetch, {"tool": "mcp__s__get"}, *["git commit -m wip"] * 2],
    )
    assert run_prune() == dict.fromkeys(unused, "unused?") | {"Bash(git commit -m wip)": "one-off?"}


@pytest.mark.parametrize("scope", ["local", "user"])
@pytest.mark.parametrize(
    "rule", ["Bash(git commit -m wip)", "Bash(git commit -m 'Bump the version' *)"]
)
def test_a_one_off_that_recurs_as_part_of_a_call_stays(project, home, run_prune, scope, rule):
    write_permissions(project, scope, allow=[rule])
    write_session(
        home, project, [f"git add {name} && {rule[5:-1].removesuffix(' *')}" for name in "ab"]
    )
    assert run_prune("--scope", scope) == {rule: "one-off?"}


def test_a_user_rule_is_unused_only_if_no_project_uses_it(project, home, run_prune):
    write_permissions(project, "user", allow=["Bash(make lint)", "Bash(tox)"])
    (home / "other").mkdir()
    write_session(home, project, ["ls"])
    write_session(home, home / "other", ["make lint"])
    assert run_prune("--scope", "user") == {}
    assert run_prune("--scope", "user", "--all-projects") == {"Bash(tox)": "unused?"}


def test_other_bytes_are_preserved_and_undo_restores_the_file(project, allowminer):
    text = '\ufeff{\r\n\t"x": 1,\r\n\t"permissions": '
    text += '{"allow": [7, {"a": 1}, "NewTool(x)", %s"// note"]}\r\n}'
    path = write_permissions(project)
    path.write_bytes(before := (text % '"Bash(done)", ').encode())
    allowminer("prune", "--yes")
    assert path.read_bytes() == (text % "").encode()
    allowminer("undo", "--yes")
    assert path.read_bytes() == before


@pytest.mark.parametrize("command", [["prune", "--yes"], ["audit", "--fix", "--yes"]])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n  // note\n  "permissions": {}\n}', "line 2, column 3: a comment"),
        ('{"permissions": {"allow": ["Bash(done)",]}}', "line 1, column 40: a trailing comma"),
        ("{\n<<<<<<< HEAD\n}", "line 2, column 1: merge conflict markers"),
    ],
)
def test_invalid_json_is_not_modified(project, allowminer, command, text, message):
    path = write_permissions(project)
    path.write_text(text)
    result = allowminer(*command)
    assert (result.code, path.read_text()) == (2, text)
    assert f"{path}, {message}" in result.err


@pytest.mark.parametrize("data", [{}, {"permissions": []}, {"permissions": {"allow": "Bash"}}])
def test_unexpected_json_types_are_preserved(project, allowminer, data):
    path = write_permissions(project)
    path.write_text(json.dumps(data))
    result = allowminer("prune", "--yes")
    assert (result.code, json.loads(path.read_text())) == (0, data)
    assert ("left alone" if data else "nothing to remove") in result.out


def test_a_directory_with_an_invalid_path(project, run_prune):
    write_permissions(project, additionalDirectories=["a\0", "a\ud800"])
    assert list(run_prune().values()) == ["gone?", "gone?"]


def test_check(project, allowminer):
    write_permissions(project, "project", allow=["Bash(done)", "// note"])
    assert allowminer("prune", "--check").code == 0
    assert allowminer("prune", "--check", "--scope", "project") == (
        1,
        "Can never match: 1 to remove\n"
        "  Bash(done)\n"
        "      is a piece of a shell loop or `if`\n"
        "\n"
        ".claude/settings.json: 1 of 2 entries can go.\n",
        "",
    )
    assert allowminer("prune", "--check", "--yes").code == 2
    allowminer("prune", "--yes", "--scope", "project")
    assert allowminer("prune", "--check", "--scope", "project").code == 0


@pytest.mark.parametrize(
    "arguments", [[], ["--dry-run"], ["--dry-run", "--yes"], ["--format", "markdown"]]
)
def test_nothing_is_written_without_consent(project, allowminer, arguments):
    write_permissions(project, allow=["Bash(done)"])
    assert "Bash(done)" in allowminer("prune", *arguments).out
    assert read_permissions(project) == {"allow": ["Bash(done)"]}


def test_all_projects_on_the_samples(samples, home, allowminer):
    write_permissions(home / "api", allow=["Bash(done)"])
    assert allowminer("prune", "--all-projects", "--yes").code == 0
    assert read_permissions(home / "api") == {"allow": []}
    assert "Bash(done)" not in read_permissions(samples)["allow"]
    assert allowminer("prune", "--all-projects", "--check").code == 0


def test_the_picker_is_not_imported(samples):
    command = [sys.executable, "-X", "importtime", "-m", "allowminer", "prune"]
    imports = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
    ).stderr
    assert "prompt_toolkit" not in imports


def run_picker(*keys):
    terminal = Terminal("prune")
    terminal.answer_prompt("Which rules should go", *keys, ENTER)
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert terminal.wait_for_exit() == 0


def test_a_selected_repair_replaces_the_dead_entry(project):
    write_permissions(project, allow=["Write(docs/**)", "Bash(done)", "Bash(pytest)"])
    run_picker(DOWN, DOWN, SPACE)
    assert read_permissions(project) == {"allow": ["Edit(docs/**)", "Bash(pytest)"]}


def test_a_covered_rule_stays_if_the_covering_rule_is_removed(project, home):
    write_permissions(project, allow=["Bash(mkdir *)", "Bash(mkdir out)"])
    write_session(home, project, ["make"])
    run_picker(DOWN, SPACE)
    assert read_permissions(project) == {"allow": ["Bash(mkdir out)"]}


@pytest.mark.parametrize("user_rules", [[], ["Bash(git *)"], ["Bash(GIT_TRACE=1 git *)"]])
def test_guards_are_removed_with_their_rule_unless_they_restrict_another(
    project, home, allowminer, user_rules
):
    write_permissions(project, allow=["Bash(git add *)"])
    allowminer("audit", "--fix", "--yes")
    before = read_permissions(project)["ask"]
    write_permissions(project, "user", allow=user_rules)
    write_session(home, project, ["make"])
    run_picker(SPACE)
    assert len(before) > 1
    assert read_permissions(project) == {
        "allow": [],
        "ask": before if user_rules else ["Bash(git push *)"],
    }


def test_a_rule_that_the_client_saves_meanwhile_is_kept(project):
    write_permissions(project, allow=["Bash(done)"])
    terminal = Terminal("prune")
    terminal.answer_prompt("Which rules should go", ENTER)
    terminal.wait_for("Write this?")
    write_permissions(project, allow=["Bash(done)", "Bash(make)"])
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert (terminal.wait_for_exit(), read_permissions(project)) == (0, {"allow": ["Bash(make)"]})


def test_esc_at_the_diff_returns_to_the_list_as_it_was_left(project):
    write_permissions(project, allow=["Bash(done)", "Bash(fi)"])
    terminal = Terminal("prune", rows=24)
    terminal.answer_prompt("Which rules should go", SPACE, ENTER)
    terminal.answer_prompt("Write this?", ESC)
    terminal.answer_prompt("1 of 2 checked", ENTER)
    terminal.wait_until_absent("1 of 2 checked")
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert (terminal.wait_for_exit(), read_permissions(project)) == (0, {"allow": ["Bash(done)"]})


def test_ctrl_c_writes_nothing(project):
    write_permissions(project, allow=["Bash(done)"])
    terminal = Terminal("prune")
    terminal.answer_prompt("Which rules should go", CTRL_C)
    assert (terminal.wait_for_exit(), read_permissions(project)) == (130, {"allow": ["Bash(done)"]})
