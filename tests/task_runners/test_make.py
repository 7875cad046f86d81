import shutil
import subprocess

import pytest


def build_makefile(text):
    """Return `text` without indentation, and with each leading `>` replaced by a tab."""
    lines = [line.strip() for line in text.strip().split("\n")]
    return "".join("\t" + line[1:] + "\n" if line[:1] == ">" else line + "\n" for line in lines)


CASES = {
    "prerequisites": (
        "test: a | b\n>@jest\na: ; -one # kept\nb:\n>+two",
        "test",
        "one # kept, two, jest",
    ),
    "default goal": (".PHONY: b\na:\n>one\nb:\n>two", "", "one"),
    "named default": ("a:\n>one\nb:\n>two\n.DEFAULT_GOAL := b", "", "two"),
    "flavours": (
        "A = $(B)\nB := 1\nC := $(A)\nB := 2\nB ?= 3\nB += 4\nt:\n>x $A ${C}",
        "t",
        "x 2 4 1",
    ),
    "override": ("A = 1\noverride B = 2\nt:\n>x $(A) $(B)", "t A=8 B=9", "x 8 2"),
    "functions": (
        "S = a.c b.h\nt:\n>x $(patsubst %.c,%.o,$(filter %.c,$(S))) $(S:.h=.d) $(words $(S))",
        "t",
        "x a.o a.c b.d 2",
    ),
    "define and call": (
        "define run\none $(1)\n@two $2\nendef\nt:\n>$(call run,a,b)",
        "t",
        "one a, two b",
    ),
    "eval": (
        "define rule\n$(1):\n>x $$@\nall: $(1)\nendef\n$(foreach n,a b,$(eval $(call rule,$(n))))",
        "all",
        "x a, x b",
    ),
    "conditionals": (
        "M = b\nifeq ($(M),a)\nX = 1\nelse ifeq '$(M)' \"b\"\nX = 2\nelse\nX = 3\nendif\n"
        "t:\nifdef M\n>x $(X)\nelse\n>never\nendif\n>$(if $(M),y,z)",
        "t",
        "x 2, y",
    ),
    "pattern": ("test: db-reset\ndb-%:\n>rake db:$*", "test", "rake db:reset"),
    "chain": (
        "%.b: %.a\n>b $< $@\n%.c: %.b\n>c $^\nx.a:\n>a\n.SECONDARY:",
        "x.c",
        "a, b x.a x.b, c x.b",
    ),
    "static pattern": ("t: a.o\na.o: %.o: %.x\n>cc $<\na.x:\n>gen", "t", "gen, cc a.x"),
    "double colon": ("t::\n>one\nt::\n>two", "t", "one, two"),
    "escaped colon": ("test: db\\:reset\ndb\\:reset:\n>dropdb", "test", "dropdb"),
    "target variable": ("D = dev\nt: D = prod\nt: a\na:\n>x $(D)", "t", "x prod"),
    "second expansion": (".SECONDEXPANSION:\nt: $$(t_NEEDS)\nt_NEEDS = a\na:\n>x", "t", "x"),
    "catch-all": (".DEFAULT:\n>run $@", "deploy", "run deploy"),
    "dollar and hash": ("A = a\\#b# note\nt:\n>echo $$HOME $(A)", "t", "echo $HOME a#b"),
    "continued": ("A = a \\\n b\nt: \\\n u\nu:\n>x $(A)", "t", "x a b"),
    "cycle": ("a: b\n>one\nb: a\n>two", "a", "two, one"),
    "two goals": ("a:\n>one $(MAKECMDGOALS)\nb:\n>two", "a b", "one a b, two"),
}


@pytest.mark.parametrize("name", CASES)
def test_expanded_commands(app, name):
    text, words, expected = CASES[name]
    app.write_files({"Makefile": build_makefile(text)})
    expansion = app.expand_invocation(f"make {words}")
    assert expansion.unresolved == ()
    assert [command.text for command in expansion.commands] == expected.split(", ")


@pytest.mark.skipif(not shutil.which("make"), reason="needs GNU make")
@pytest.mark.parametrize("name", CASES)
def test_real_make_agrees(app, name):
    text, words, expected = CASES[name]
    app.write_files({"Makefile": build_makefile(text)})
    command = ["make", "--dry-run", "--ignore-errors", "--no-print-directory", *words.split()]
    output = subprocess.run(command, cwd=app.path, capture_output=True, text=True).stdout
    assert output.splitlines() == expected.split(", ")


def test_includes(app):
    app.write_files(
        {
            "Makefile": build_makefile("include mk/*.mk\n-include local.mk\ntest: reset"),
            "mk/db.mk": build_makefile("include Makefile\nreset:\n>dropdb x"),
        }
    )
    assert app.list_commands("make test") == ["dropdb x"]
    names = {
        path.removeprefix(f"{app.path}/") for path in app.expand_invocation("make test").manifests
    }
    assert names == {"Makefile", "mk/db.mk", "GNUmakefile", "makefile"}


def test_a_rule_for_an_included_file_runs_first(app):
    app.write_files({"Makefile": build_makefile("include a.mk\na.mk:\n>fetch\nt:\n>x"), "a.mk": ""})
    assert app.list_commands("make t") == ["fetch", "x"]


def test_a_dotenv_file_is_named_and_not_opened(app):
    app.write_files(
        {"Makefile": build_makefile("include .env\nexport\nt:\n>x $(KEY)"), ".env": "KEY=hunter2"}
    )
    expansion = app.expand_invocation("make t")
    assert expansion.env_files == (str(app.path / ".env"),)
    assert "hunter2" not in repr(expansion)


def test_the_environment(app):
    app.write_files(
        {"Makefile": build_makefile("export A = 1\nB ?= 2\nt: export C = $(B)\nt:\n>x $(ARGS)")}
    )
    assert app.list_commands("make t") == ["A=1 C=2 x "]
    assert app.list_commands("make t", environment=(("B", "prod"),)) == ["B=prod A=1 C=prod x "]


def test_a_recursive_make_inherits_assignments(app):
    app.write_files({"Makefile": build_makefile("t:\n>$(MAKE) -C web t")})
    assert app.list_commands("make t D=prod") == ["D=prod make D=prod -C web t"]


def test_shell_functions_run_whatever_the_goal(app):
    app.write_files(
        {"Makefile": build_makefile("A := $(shell one)\nB = $(shell two)\nt:\n>x\nu:\n>y $(B)")}
    )
    assert app.list_commands("make t") == ["one", "x"]
    assert [command.text for command in app.expand_invocation("make u").commands] == [
        "one",
        "two",
        "y $(two)",
    ]


def test_an_environment_condition_expands_both_branches(app):
    text = "ifdef CI\nifeq ($(OS),a)\nX = 1\nelse\nX = 2\nendif\nelse\nX = 3\nendif\nt:\n>x $(X)"
    app.write_files({"Makefile": build_makefile(text)})
    assert sorted(app.list_commands("make t")) == ["x 1", "x 2", "x 3"]


def test_one_shell_and_other_shells(app):
    app.write_files(
        {"Makefile": build_makefile(".ONESHELL:\nSHELL = python3\nt:\n>a = 1\n>print(a)")}
    )
    (command,) = app.expand_invocation("make t").commands
    assert (command.text, command.language) == ("a = 1\nprint(a)", "python")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("include other.mk\nt:", "missing_include"),
        ("include $(shell find)\nt:", "computed"),
        ("t: reset", "missing_task"),
        ("t: $(shell ls)", "computed"),
        ("t:\n>psql '$(DATABASE_URL)'", "computed"),
        ("t:\n>$(call missing)", "computed"),
        ("load plugin.so\nt:", "unknown_key"),
        ("t:\nnot a rule", "unreadable"),
        ("ifdef A\nt:", "unreadable"),
        ("t:\n>$(A", "unreadable"),
        ("A = $(A)\nt:\n>$(A)", "too_large"),
        ("A := xx\n" + "A := $A$A\n" * 40 + "t:", "too_large"),
        (
            "".join(f"A{n} = $(A{n + 1})$(A{n + 1})\n" for n in range(40)) + "A40 =\nt: $(A0)",
            "too_large",
        ),
    ],
)
def test_unresolved_kinds(app, text, kind):
    app.write_files({"Makefile": build_makefile(text)})
    assert app.collect_unresolved_kinds("make t") == {kind}


def test_a_missing_goal(app):
    app.write_files({"Makefile": build_makefile("t:\n>x")})
    assert not any(app.expand_invocation("make deploy"))
    assert app.collect_unresolved_kinds("make t deploy") == {"missing_task"}
