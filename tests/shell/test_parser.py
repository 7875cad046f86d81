import os
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.shell.parser import MAX_DEPTH, MAX_LENGTH, parse_shell, parse_single_command
from allowminer.shell.syntax import (
    Command,
    HereDocument,
    ListItem,
    Redirect,
    Script,
    ShellBlock,
    Word,
    WordPart,
)
from tests.analysis.grammar import generate_programs

TOKENS = [
    *"a x=1 a[ ] ]] if then elif else fi for in do done while time ! { } ( )".split(),
    *"; && || | |& & < > >> 2>&1 <<< <( $(".split(),
    *[
        "<<E",
        "\nE\n",
        "'",
        '"',
        "\\",
        "\\\n",
        "#",
        "$",
        "$x",
        "${x}",
        "$((1))",
        "\n",
        "for x in a; do",
        "if a; then",
    ],
]
TOKEN_STRINGS = st.lists(
    st.tuples(st.sampled_from(TOKENS), st.sampled_from(["", " ", " "])), max_size=8
).map(lambda pairs: "".join(token + separator for token, separator in pairs))


def format_tree(items):
    """Return the syntax tree `items` as text, with each word delimited by «»."""
    parts = []
    for separator, node, negated, _ in items:
        parts += [separator, *["!"] * negated]
        if isinstance(node, ShellBlock):
            head = " ".join(
                [node.kind, *[node.variable] * bool(node.variable), *map(format_word, node.items)]
            )
            parts.append(head + "".join(f"[{format_tree(body)}]" for body in node.bodies))
        else:
            parts += [
                *(f"set{format_word(word)}" for word in node.assignments),
                *map(format_word, node.words),
            ]
        for operator, target, document, descriptor in node.redirects:
            parts.append(
                descriptor
                + operator
                + format_word(target)
                + (repr(document.body) if document else "")
            )
    return " ".join(parts[1:])


def format_word(word):
    def format_part(part):
        return (
            part.text
            if part.kind == "text"
            else f"{part.kind}({format_tree(part.body) or part.text})"
        )

    return f"«{''.join(map(format_part, word.parts)) if word.has_expansion else word.text}»"


def test_complete_parse_result():
    def make_word(text):
        return Word(text, text, text, is_inert=True)

    quoted = Word(
        'a"b $x"',
        "ab $x",
        'a""',
        (
            WordPart("text", "a", False),
            WordPart("text", "b ", True),
            WordPart("variable", "$x", True),
        ),
        True,
    )
    redirect = Redirect(">", make_word("log"), None, "2")
    first = Command(
        'A=1 echo a"b $x" 2>log',
        'A=1 echo a"b $x"',
        (make_word("A=1"),),
        (make_word("echo"), quoted),
        (redirect,),
        True,
    )
    second = Command("ls", "ls", (), (make_word("ls"),), (), True)
    block = ShellBlock("subshell", ((ListItem(";", second),),), ())
    expected = Script(
        (ListItem(";", first), ListItem("&&", block, True)),
        [first, second],
        [block],
        {"negation"},
        "",
    )
    assert parse_shell('A=1 echo a"b $x" 2>log && ! (ls)') == expected


@pytest.mark.parametrize(
    ("text", "expected", "constructs"),
    [
        ("", "", ""),
        ("a; b && c || d | e", "«a» ; «b» && «c» || «d» | «e»", ""),
        ("a &&\n b\n\nc", "«a» && «b» ; «c»", "newline"),
        ("a & b |& c", "«a» ; «b» | «c»", "background,|&"),
        ("! a | b", "! «a» | «b»", "negation"),
        ("a b#c # d; e\\\nf", "«a» «b#c» ; «f»", "comment,newline"),
        ("a \\\n b", "«a» «b»", "continuation"),
        (r"""a 'b; "c' "d; 'e\" \$ \x" f\ g ''""", r"""«a» «b; "c» «d; 'e" $ \x» «f g» «»""", ""),
        ("A=1 B='2 3' a C=4", "set«A=1» set«B=2 3» «a» «C=4»", ""),
        ("a $x ${y}z $? $", "«a» «variable($x)» «variable(${y})z» «variable($?)» «$»", ""),
        (
            "a ${x:-y} $'b' $((1+(2)))",
            "«a» «other(${x:-y})» «other($'b')» «arithmetic($((1+(2))))»",
            "",
        ),
        ('a "$(b ")" | c)"', "«a» «substitution(«b» «)» | «c»)»", "nested pipe"),
        ("a <(b) > >(c)", "«a» «process(«b»)» >«process(«c»)»", ""),
        (
            "<f a 2>&1 >>g b &>h <<<i 3<>j >|k",
            "«a» «b» <«f» 2>&«1» >>«g» &>«h» <<<«i» 3<>«j» >|«k»",
            "",
        ),
        ("a <<E\nb\n E\nE\nc", "«a» <<«E»'b\\n E\\n' ; «c»", "newline"),
        ("a <<-'E'\n\tb\n\tE", "«a» <<-«E»'\\tb\\n'", ""),
        ("a <<E | b <<F\n1\nE\n2\nF", "«a» <<«E»'1\\n' | «b» <<«F»'2\\n'", "crowded here-document"),
        ("a \"$(cat <<'E'\n$(b) )\nE\n)\"", "«a» «document($(b) ))»", "newline"),
        ("a \"$(cat 3<<'E'\nb\nE\n)\"", "«a» «substitution(«cat» 3<<«E»'b\\n')»", "newline"),
        ("for x in a 'b c'; do d; done >f", "for x «a» «b c»[«d»] >«f»", ""),
        (
            "while a; do b; done; until c; do d; done",
            "while while[«a»][«b»] ; while until[«c»][«d»]",
            "",
        ),
        ("if a; then b; elif c; then d; else e; fi", "if[«a»][«b»][«c»][«d»][«e»]", ""),
        ("(a; b) | { c; }", "subshell[«a» ; «b»] | group[«c»]", ""),
        ("a if done }", "«a» «if» «done» «}»", ""),
        # tree-sitter-bash takes the second line for arguments of `head`, and drops the `-`.
        ("ls | sort | head\nrm x > f", "«ls» | «sort» | «head» ; «rm» «x» >«f»", "newline"),
        ("python3 - <<'EOF'\npass\nEOF", "«python3» «-» <<«EOF»'pass\\n'", ""),
    ],
)
def test_each_construct(text, expected, constructs):
    for _ in range(2):  # the second time, commands come from the cache
        script = parse_shell(text)
        assert (script.error, format_tree(script.body), ",".join(sorted(script.constructs))) == (
            "",
            expected,
            constructs,
        )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("a `b`", "backticks"),
        ("a 'b", "an unclosed quote"),
        ('a "b', "an unclosed quote"),
        ('a $"b"', "an unusual quote"),
        ("a ${x:-$(b)}", "a complex expansion"),
        ("a $[1]", "a complex expansion"),
        ("a\rb", "a control character"),
        ("a\\\nb", "a word that continues on the next line"),
        ("a &&", "a dangling operator"),
        ("a; ; b", "an unexpected ;"),
        ("(a", "an unfinished command"),
        ("((a))", "an unexpected (("),
        ("(\\\n(a))", "an unexpected (("),
        ("!(a)", "an extended pattern"),
        ("f() { a; }", "an unexpected ("),
        ("x=(a)", "an unexpected ("),
        ("a[ ; b ; ]=1", "an array subscript"),
        ("time { a", "`time` without a simple command"),
        ("a {x}>f", "an unexpected >"),
        ("case a in b) c;; esac", "a case statement"),
        ("[[ a ]]", "a [[ test"),
        ("for x; do a; done", "a loop without a list"),
        ("a <<E\nb", "an unfinished here-document"),
        ("a <<E\nb\\\nE\nE", "a continued line in a here-document"),
        ("a <<$x\n$x", "an unusual here-document delimiter"),
        ("a $(b <<E\nE)\nE\n)", "an unfinished here-document"),
        ("a <<E $(b\nE\n)", "a substitution beside a here-document"),
    ],
)
def test_parsing_stops_at_an_unsupported_construct(text, error):
    assert (parse_shell(text).error, parse_shell(text).body) == (error, ())


@pytest.mark.parametrize("text", ["x+=1 rm a", "A=1 x+=1 rm a", "ls; time x+=1 rm a"])
def test_an_append_assignment_is_not_parsed_as_the_program(text):
    assert parse_shell(text).error == "an assignment with +="


def test_commands_before_an_error_are_listed_in_execution_order():
    assert [
        command.text for command in parse_shell("a $(b); for x in $(c); do d; done; `e`").commands
    ] == [
        "b",
        "a $(b)",
        "c",
        "d",
    ]


def test_parse_single_command():
    assert parse_single_command("a 'b; c'").text == "a 'b; c'"
    assert [
        parse_single_command(text) for text in ("", "a; b", "a $(b)", "(a)", "a &", "a # b", "a '")
    ] == [None] * 7


def test_the_limit_on_length():
    assert parse_shell("a" * MAX_LENGTH).error == ""
    assert parse_shell("a" * (MAX_LENGTH + 1)).error == "more than 200,000 characters"


@pytest.mark.parametrize(
    ("opener", "closer"), [("( ", ")"), ("{ ", "; }"), ('a "$(', ')"'), ("if a; then ", "; fi")]
)
def test_the_limit_on_nesting(opener, closer):
    assert parse_shell(opener * (MAX_DEPTH - 1) + "a" + closer * (MAX_DEPTH - 1)).error == ""
    assert (
        parse_shell(opener * 5000 + "a" + closer * 5000).error == "more than 40 levels of nesting"
    )


@pytest.mark.hypothesis
@given(st.lists(st.one_of(st.text(), TOKEN_STRINGS), min_size=5, max_size=5))
def test_it_never_raises(texts):
    for text in texts:
        script = parse_shell(text)
        assert all(command.source in text for command in script.commands)
        assert not (script.error and script.body)


def strip_inert_flags(value):
    if isinstance(value, Word):
        return strip_inert_flags(tuple(value[:-1]))
    if isinstance(value, HereDocument):
        return vars(value)
    return [strip_inert_flags(item) for item in value] if isinstance(value, tuple | list) else value


@pytest.mark.hypothesis
@given(generate_programs(2), st.lists(TOKEN_STRINGS, min_size=10, max_size=10))
def test_the_fast_path_matches_the_full_parser(batch, soups):
    texts = [
        *(text for text, _ in batch),
        *soups,
        "a; 2>&1",
        "a  2>&1 |b",
        "a\xa0b",
        "a' 2>&1' 2>/dev/null;",
    ]
    fast_results = [parse_shell(text) for text in texts]
    with mock.patch("allowminer.shell.parser.FAST_PATH_COMMAND", re.compile("(?!)")):
        assert strip_inert_flags(fast_results) == strip_inert_flags(
            [parse_shell(text) for text in texts]
        )


@pytest.mark.hypothesis
@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("bash"), reason="needs a recent bash"
)
@given(generate_programs(2), st.lists(TOKEN_STRINGS, min_size=10, max_size=10))
def test_bash_accepts_all_that_the_parser_accepts(batch, soups):
    for text in [*(text for text, _ in batch), *soups]:
        if not parse_shell(text).error:
            result = subprocess.run(
                ["bash", "-n"], input=text.encode(), capture_output=True, env={"PATH": os.defpath}
            )
            assert (result.returncode, result.stderr) == (0, b""), text
