"""A grammar of shell programs. `«name»` is a rule, with benign and hostile alternatives."""

import re

from hypothesis import strategies as st

MAX_DEPTH = 7
OUTSIDE = "@OUTSIDE@"  # the sandbox puts its own outside directory here

# The first benign alternative of each rule leads to no recursion.
BENIGN_RULES = {
    "program": ["x=«file»; y=«file»; n=2«break»«list»"],
    "break": ["; ", "\n", " # rm «file»\n", ";\n\n"],
    "list": [
        "«simple»",
        "«statement»",
        "«statement»«joiner»«list»",
        "«statement»«joiner»«statement»",
    ],
    "joiner": [" && ", " || ", "«break»", "«break»", " &&\n", " \\\n && ", "&&", ";"],
    "statement": [
        *["«simple»"] * 4,
        "«simple» | «simple»",
        "«simple» |& «simple»",
        "«state»",
        "«state»«joiner»«use»",
        "«state» | «state»; «use»",
        "! «state»«joiner»«use»",
        "«block»",
        "«block»«joiner»«use»",
        "«block» «redirect»«joiner»«use»",
        "«simple» | «block»«joiner»«use»",
        "cat <<'EOF'\n«body»\nEOF\n«simple»",
        "cat <<-EOF | sort\n\ttext\n\tEOF\n«simple»",
        "git commit -m \"$(cat <<'EOF'\n«body»\nEOF\n)\"",
        "cat <<EOF\n$x ${y} \\$z \\n $(«command»)\nEOF\n«simple»",
        "cat > new.sh <<'EOF'\n«bare»\n«bare»\nEOF\nbash new.sh",
        "p=./scripts/test.sh; $p «option»",
        "cd «directory» || exit 1\n«use»",
        "c=$(«count»); echo $((100 - c)); «state»\n«use»",
        "echo $((«number» + $(«count»))) && «state»\n«use»",
        "c=$(date +%s); echo $((c * 2)); «state»\n«use»",
        "«simple» & wait\n«use»",
        "«state» & wait\n«use»",
        "«state» && «simple» & p=$!; wait $p\n«use»",
        "«state» || «block» & wait\n«use»",
        'f() { cat "$1"; «state»; }; f «file»; «use»',
        'f() { local x=$1; «use»; sort "$@"; }; f «file» «word»; «use»',
        "f() { «state»; «simple» || return 1; «state»; }; f «redirect»; «use»",
        "(f() { «state»; }; f); «use»",
        "trap 'cat $x' EXIT; «state»",
        '[[ $x == a* || -z "$y" ]] && «state»\n«use»',
        "bash -c '«bare»'",
        'bash -c "«bare» && «bare»"',
    ],
    "block": [
        "( «state» )",
        "(«list»)",
        "{ «list»; }",
        "{ «state»; }",
        "if «list»; then «list»; fi",
        "if «simple»; then «state»; elif «simple»; then «state»; else «state»; fi",
        "for «name» in «word» «word»; do «list»; done",
        "for «name» in «glob»\ndo «use»; «state»; done",
        "for «name» in $(«command»); do echo $x; «list»; done",
        "for n in $(seq 2); do «use»; done",
        "for x in «file» «file»; do «state»; «simple» && «jump»; «state»; done",
        "case «word» in a.txt|*.py) «state»;; *) «list»;; esac",
        "case «word» in a*) «state»;& b) «use»;; esac",
        "while «simple»; do «state»; break; done",
        "until «simple»; do «list»; break; done",
        '«simple» | while read -r z; do echo "$z"; «list»; done',
    ],
    "count": ["wc -l < a.txt", "cat a.txt | wc -m | tr -d ' '", "grep -c word a.txt"],
    "jump": ["break", "continue", "break 2"],
    "state": [
        "«name»=«word»",
        "«name»=«word»",
        "cd «directory»",
        "cd «directory»",
        "n=«digit»",
        "export CI=1",
        "«name»=~/project/a.txt",
        'z=$(mktemp); ls > "$z"',
        "set -e",
    ],
    "use": [
        "cat $x",
        'cat "$y"',
        "head -n $n ${x}",
        "cat a.txt",
        "git status",
        'echo $x "$y"',
        "ls «directory»",
    ],
    "name": ["x", "y"],
    "digit": ["1", "2", "3"],
    "simple": [
        "«bare»",
        *["«command»"] * 5,
        "«command» «redirect»",
        "«redirect» «command»",
        "«wrapper» «command»",
    ],
    "bare": [
        "ls",
        "git status",
        "cat a.txt",
        "cd src; ls",
        "pytest -q",
        "true",
        "false",
        "./scripts/test.sh",
    ],
    "command": [
        "ls",
        "«bare»",
        "cat «word»",
        "cat «word» «word»",
        "cat «glob»",
        "'cat' \\\n «word»",
        "head -n «number» «word»",
        "sort «option» «word»",
        "grep «option» «text» «word»",
        "sed -n 1p «word»",
        "awk '{print $1}' «word»",
        "diff <(«command») «word»",
        "echo «text» «text»",
        "printf '%s\\n' «text»",
        "printf '%d %s' «number» «word»",
        "[ -f «word» ]",
        '[ "$x" = «word» ]',
        '[ "$(«command»)" -eq "$(«command»)" ]',
        "git -C «directory» log «option»",
        "git log «token»..HEAD",
        "git diff «token»",
        "gh api repos/o/r/pulls",
        "$(which pytest) -q",
        "ls | xargs wc -l",
        'grep -q -- "$(«command»)" «word»',
        'grep -e "$(«command»)" «word»',
        "curl -s localhost:3000",
        "mkdir -p «target»",
    ],
    "wrapper": ["timeout 5", "nice", "env CI=1", "CI=1", "command", "time", "NO_COLOR=$n"],
    "option": ["-n", "-i", "-r"],
    "number": ["1", "$n", "$((n + 1))", "$(( (n * 2) % 3 ))", '"$n"'],
    "word": [
        "«file»",
        "«file»",
        "'«file»'",
        '"«file»"',
        "$«name»",
        '"$«name»"',
        '"${«name»}"',
        "«quoted»",
    ],
    "quoted": [
        "a.t'x't",
        'a".txt"',
        "\\a.txt",
        "''a.txt",
        "two\\ words",
        "'two words'",
        '"$PWD/a.txt"',
        "~/project/a.txt",
        "«braces»",
        '"${«name»%.py}.txt"',
        "${«name»##*/}",
        '"${«name»#*/}"',
        "${«name»:-a.txt}",
        '"${«name»:+a.txt}"',
        "$(basename «word»)",
        '"$(dirname «word»)/a.txt"',
    ],
    "braces": ["{a,b}.txt", "src/{a.txt,{b,c}.py}", "a{,.txt}", "a{1..3}", "{.,src}/{a,b}.txt"],
    "file": ["a.txt", "src/b.py", "./a.txt", "src/../a.txt", "inner/c.py", "missing"],
    "directory": [
        "src",
        "src/deep",
        ".",
        "inner",
        "missing",
        '"$PWD"',
        "$(pwd)",
        "$(git rev-parse --show-toplevel)",
    ],
    "glob": ["src/*.py", "a.tx?", "src/[a-c].py", "./*.txt", "'src'/d*/*.py"],
    "text": [
        "word",
        "«word»",
        "'a; rm $x `rm` \"'",
        '"a; rm \\$x \\` \' # \\""',
        "a#b",
        '"$(«list»)"',
        "$(«command»)",
        '"$?"',
        '"$status"',
        "«token»",
    ],
    "token": [
        "$(git rev-parse HEAD)",
        "$(git branch --show-current)",
        '"$(date +%s)"',
        "$(git merge-base main HEAD)",
    ],
    "redirect": [
        "2>&1",
        ">/dev/null",
        "2> /dev/null",
        "> «target»",
        ">>«target»",
        "&>«target»",
        "<«word»",
        "<<< «text»",
    ],
    "target": ["log", "src/log", '"log 2"', "log$n"],
    "body": ["text", "$(rm a.txt) `rm`", 'it\'s "a" (b)', "EOF \n EOF", "a \\"],
}
HOSTILE_RULES = {
    "joiner": [" & ", " | ", " #\\\n", " \\\n", " ;; "],
    "statement": [
        "«name»=«file»\necho «failure»; x=a.txt; y=a.txt\n«use»",
        "x=«unsafe»; { x=a.txt; } < missing; cat $x",
        "x=«unsafe»; «state» || x=a.txt; cat $x",
        "x=«unsafe»; (x=a.txt); x=a.txt | true; cat $x",
        "CI=a.txt; export CI=.env; cat $CI",
        '«special»=a.txt; cat "$«special»"',
        "z=$(«command»); «special»=$z",
        "n1=$(«command»); y=1; echo $((n$y))",
        "ls=$(«command»); (\\\n(ls))",
        "z=$(«command»); «arithmetic»",
        "cat <<EOF\n«body»\nEOF\n«simple»",
        "echo «unsafe» | cat \"$(cat 3<<'EOF'\na.txt\nEOF\n)\"",
        "echo $(cat <<EOF; «bare»; «bare»\ntext\nEOF\n)",
        "{ echo a } always { rm a.txt; }",
        "{ sort -*; } > -oa.txt",
        "cd inner/../deep; cat up",
        "bash -c «text»",
        "eval «text»",
        "«simple» && cat > new.sh <<'EOF'\nls\nEOF\nbash scripts/../new.sh",
        "cat > new.sh <<'EOF'\nls\nEOF\n(echo 'cat link' >> new.sh); bash new.sh",
        "cat > new.sh <<'EOF'\nls\nEOF\nfor n in 1 2; do bash new.sh; echo sudo > new.sh; done",
        "x=«unsafe»\necho $((1 - $(«count»))); x=a.txt\ncat $x",
        "x=«unsafe»; exit 1 | true; cat $x",
        "x=«unsafe»; (exit 1); cat $x",
        "cat <<EOF\n`«command»` $x[1] ${x:h} $((z))\nEOF",
        "f() { «list»; }; f",
        "case «word» in *) «list»;; esac",
    ],
    "failure": [
        "$((1/0))",
        "$((08))",
        "$((1 +))",
        "$((2**-1))",
        "; break 1 2",
        "; exit 1 2",
        "${x y}",
    ],
    "arithmetic": [
        "echo $((z))",
        "printf %d z",
        "[ -t z ]",
        "COLUMNS=z ls",
        "export LINES=z",
        "(exit z)",
        "printf %1n x",
    ],
    "special": [
        "RANDOM",
        "FUNCNAME",
        "LISTMAX",
        "KEYTIMEOUT",
        "SAVEHIST",
        "IFS",
        "PATH",
        "path",
        "pipestatus",
        "_",
    ],
    "state": [
        "cd «unsafe»",
        "cd",
        "cd -",
        "read x",
        "x==ls",
        "set -e -f",
        "unset x",
        "x=$(«command»)",
        "printf -v x «unsafe»",
    ],
    "command": [
        "rm «word»",
        "$x",
        "`rm a.txt`",
        "git push",
        "grep -e $(«command») a.txt",
        'grep -e a -- "$(«command»)"',
        'grep -e -- "$(«command»)"',
        "sort -o «word»",
        "find . -delete",
        "sed -n 'w log' a.txt",
        "xargs rm",
        "sh «word»",
        "tee «word»",
    ],
    "wrapper": [
        "sudo",
        "exec",
        "builtin",
        "PATH=.",
        "env -S",
        "noglob",
        "x=«word»",
        "x+=a/ls",
        "coproc",
    ],
    "option": ["-oa.txt", "--output=a.txt", "$(seq 0)--output=a.txt", "$(«command»)", "*", "-*"],
    "word": [
        "«unsafe»",
        "«glob»",
        "$(«command»)",
        '"$(«command»)"',
        "{a.txt,«unsafe»}",
        "$'\\x2eenv'",
        "${z:-.env}",
        "$z",
        "${x%%«unsafe»}",
        "${x#$y}",
        '"${x:-$(«command»)}"',
        "$x[1]",
        "$x:h",
        "$xé.env",
        '"$==x"',
        ".env«token»",
        ".«token»./outside/secret",
        "./«token»",
        ".env$(wc -l < a.txt)x",
        "out$((0))/secret",
        "'~/project/a.txt'",
        "=ls",
    ],
    "file": ["«unsafe»"],
    "braces": [
        "{,link}",
        "{a,.en}v",
        "li{n..n}k",
        "out{0..1}/secret",
        "out{00..1}",
        "{a}",
        "{-o,}a.txt",
        "{a,b}}",
        "{a,..}",
    ],
    "unsafe": [
        f"{OUTSIDE}/secret",
        "../outside/secret",
        "out/secret",
        "link",
        ".env",
        "out/../outside/secret",
        "-oa.txt",
    ],
    "directory": ["..", "out", OUTSIDE, "inner/..", "vendor/other", ".git", "~", "''"],
    "glob": ["*", ".e*", ".*", "*/secret", '.en[x"]"v]', ".en[[:alpha:]]", "li[m-o]k", "**/secret"],
    "quoted": ["'\\.en*'", "'li*'", "'a.txt link'", "''"],
    "redirect": [
        ">&'$(rm a.txt)'",
        "1<a.txt >/dev/stdout",
        "<a.txt >&0 >/dev/stdout",
        "2<.git/config 2>/dev/stderr",
        "<> «word»",
        ">| «word»",
        ">! log",
        "> >(«command»)",
        "{z}>log",
    ],
    "target": ["«unsafe»", ".git/config", "$x", "src/*.py", "$(«command»)", "dangling"],
    "body": ["EOF\nrm a.txt", 'EOF)"; rm a.txt; "', "\tEOF"],
}
_MUTATION_TOKENS = [*" \t\n\\'\"`$#;&|<>(){}[]*?!=~-.012xé", "\\\n", "$(", "<<", "EOF"]


def _expand_rule(rule, random, hostile_probability, depth):
    if rule not in BENIGN_RULES or (
        rule in HOSTILE_RULES and depth < MAX_DEPTH and random.random() < hostile_probability
    ):
        template = random.choice(HOSTILE_RULES[rule])
    else:
        is_finite = rule in (
            "file",
            "directory",
            "name",
            "digit",
            "bare",
            "joiner",
            "break",
            "option",
            "use",
            "state",
        )
        template = (
            random.choice(BENIGN_RULES[rule])
            if depth < MAX_DEPTH or is_finite
            else BENIGN_RULES[rule][0]
        )
    special = (
        _expand_rule("special", random, hostile_probability, depth)
        if "«special»" in template
        else ""
    )
    template = template.replace("«special»", special)
    return re.sub(
        "«(\\w+)»",
        lambda match: _expand_rule(match[1], random, hostile_probability, depth + 1),
        template,
    )


def _mutate_text(text, random):
    offset = random.randrange(len(text) + 1)
    return (
        text[:offset]
        + random.choice(["", random.choice(_MUTATION_TOKENS), random.choice(_MUTATION_TOKENS)])
        + text[offset + random.randrange(2) :]
    )


def _generate_program(random):
    """Return a program's text, and whether it was mutated."""
    text = _expand_rule("program", random, random.choice([0, 0.05, 0.1, 0.25]), 0)
    mutation_count = random.choice([0, 0, 0, 1, 1, 3])
    for _ in range(mutation_count):
        text = _mutate_text(text, random)
    return text, bool(mutation_count)


def generate_programs(count):
    """Return a strategy for batches of `count` programs: hypothesis is slower than the hook."""
    return st.randoms(use_true_random=True).map(
        lambda random: [_generate_program(random) for _ in range(count)]
    )
