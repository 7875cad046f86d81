"""Generates Bash commands with the variety, syntax and lengths of those in recent transcripts.

There, a command has about four parts, 22% have several lines and 97% are distinct. The median
length is 250 characters, the 90th percentile 1,200 and the 99th 6,000. Of all commands, 30% start
with `cd`, 9% edit files with a Python here-document, 5% write a file with `cat`, 4% use
`python -c`, and about 1.5% each import the project, run a scratch script or start a background job.
"""

import re
from random import Random

WORDS = """account address archive audit basket batch billing bucket cache carrier
catalog channel checkout client config coupon cursor customer digest discount draft
event export feed filter gateway handler import index invoice ledger locale member
message metric order parcel parser payment policy price profile queue quota receipt
refund region report review route schema search session shipment stock tenant ticket
token upload vendor webhook worker""".split()

_RECURRING_COMMANDS = [
    "git status",
    "git status --short",
    "git diff --stat",
    "git log --oneline -10",
    "git push",
    "ls -la",
    "make lint",
    "pnpm test 2>&1 | tail -20",
    "pnpm typecheck",
    "pnpm build 2>&1 | tail -5",
    "uv run pytest -q",
    "uv run ruff check . && uv run mypy .",
    "go build ./... && go vet ./...",
    "cargo clippy --all-targets 2>&1 | tail -30",
    "docker compose ps",
]
_PROGRAMS = [
    'grep -rn "{name}\\|{name}" {dir} --include="*.ts"',
    'grep -n -A{n} "{name}" {file}',
    "rg -n '{name}' {dir} {dir}",
    "sed -n '{n},{big}p' {file}",
    "cat {file}",
    "ls -la {dir} {dir}",
    "wc -l {file} {file}",
    'find {dir} -name "*{word}*" -not -path "*/node_modules/*"',
    "awk -F, 'NR>{n} { print $2 }' {dir}/{word}.csv",
    "git diff HEAD~{n} -- {file}",
    "git log --oneline -{n} -- {dir}",
    "git show {hex} --stat",
    "git add {file} {file}",
    "git checkout -b {word}/{word}-{big}",
    "git -C {root} diff -- {file}",
    "git push -u origin {word}/{word}-{big}",
    "gh pr view {big} --json title,state,reviews",
    "gh run view {big}{big} --log-failed",
    "gh api repos/example/{word}/pulls/{big}/comments --jq '.[].body'",
    "pnpm vitest run {dir}/{word}.test.ts",
    "pnpm --filter {word} test -- -t '{name}'",
    "npx eslint {file} {file}",
    "npm run test -- {dir}",
    "uv run pytest tests/{word}/test_{word}.py -k {name} -x -q",
    "uv run ruff check {dir}",
    "python -m mypy {dir}",
    "go test ./{dir}/... -run Test{name} -count=1",
    "CGO_ENABLED=0 go build -o /tmp/{name} ./cmd/{word}",
    "cargo test -p {word} {name}",
    "make test PKG={dir}",
    "docker compose logs --tail {big} {word}",
    "kubectl get pods -n {word} -l app={name}",
    "curl -s http://localhost:3000/api/{word}/{big}",
    "mkdir -p {dir}/{word}",
    "rm -f /tmp/{name}.log",
    "./scripts/{word}.sh --only {name}",
    "{word}ctl {word} --id {big}",
    'echo "=== {word} {word} ==="',
]
_FILTERS = [
    "head -{n}",
    "tail -{n}",
    'grep -v "{word}"',
    'grep -E "FAIL|{name}" | head -{n}',
    "sort | uniq -c",
    "wc -l",
]
_TEMPLATE_WEIGHTS = {
    "{program}": 6,
    "{program} 2>&1 | {filter}": 10,
    "{chain}": 26,
    "{program} && {program} && {program} 2>&1 | {filter}": 7,
    "{program} 2>/dev/null || echo 'no {word}'; {chain}": 3,
    "{program} > /tmp/{name}.log 2>&1; tail -{n} /tmp/{name}.log": 2,
    'for f in {file} {file} {dir}/*.ts; do echo "== $f"; grep -c {name} "$f"; done; {chain}': 7,
    'OUT=$({program}); echo "$OUT" | {filter}; {chain}': 6,
    "{script}": 2,
    "git add {file} && git commit -m \"$(cat <<'EOF'\n{prose}\nEOF\n)\"": 3,
    "python3 - <<'EOF'\nfrom pathlib import Path\n{edits}\nEOF\n{program} 2>&1 | {filter}": 9,
    "uv run python - <<'EOF'\n{project_calls}\nEOF": 1.5,
    "{program} | python3 -c \"import json, sys\nfor row in json.load(sys.stdin)['{word}']:\n"
    "    print(row['{name}'], row.get('{word}'))\"": 4,
    "cat > {file} <<'EOF'\n{code}\nEOF\n{program} 2>&1 | {filter}": 4,
    "S=/tmp/scratch{big}; mkdir -p $S; cat > $S/probe.py <<'EOF'\n{project_calls}\nEOF\n"
    "PYTHONPATH=. python3 $S/probe.py 2>&1 | {filter}": 1.5,
    "pnpm dev --port 3{big} > /tmp/{name}.log 2>&1 & sleep 3; "
    "curl -s http://localhost:3000/{word} | {filter}; kill $!": 1.5,
}
_EDIT = """path = Path("app/{word}.py")
text = path.read_text()
old = '''{code}'''
assert text.count(old) == 1
path.write_text(text.replace(old, '''{code}'''))"""
_SLOT = re.compile(r"\{(\w+)\}")


class CommandGenerator:
    def __init__(self, random: Random, root: str) -> None:
        self.random = random
        self.slots = {
            "root": lambda: root,
            "word": lambda: random.choice(WORDS),
            "name": lambda: "_".join(random.choices(WORDS, k=2)),
            "dir": lambda: "src/" + "/".join(random.choices(WORDS, k=2)),
            "file": lambda: self.fill_template("{dir}/{name}.") + random.choice(["ts", "py", "go"]),
            "n": lambda: str(random.randint(2, 60)),
            "big": lambda: str(random.randint(100, 999)),
            "hex": lambda: f"{random.getrandbits(28):07x}",
            "program": lambda: self.fill_template(random.choice(_PROGRAMS)),
            "filter": lambda: self.fill_template(random.choice(_FILTERS)),
            "script": lambda: self.generate_lines("{program} 2>&1 | {filter}", 3),
            "chain": lambda: self.generate_lines("{program} | {filter}", 3, "; "),
            "edits": lambda: self.generate_lines(_EDIT, 1),
            "project_calls": self.generate_project_calls,
            "prose": lambda: self.generate_lines(
                "Keep the {word} {word} when the {word} of a {word} has no {name}.", 9
            ),
            "code": lambda: self.generate_lines('{name} = load("{file}").get("{word}", {n})', 6),
        }

    def generate_command(self) -> str:
        if self.random.random() < 0.04:
            return self.random.choice(_RECURRING_COMMANDS)
        (template,) = self.random.choices(list(_TEMPLATE_WEIGHTS), list(_TEMPLATE_WEIGHTS.values()))
        prefix = "cd {root} && " if self.random.random() < 0.3 else ""
        return self.fill_template(prefix + template)

    def generate_project_calls(self) -> str:
        """Return Python that imports a module of `project_files` and prints what it computes."""
        module = self.random.choice(WORDS)
        call = f'print({module}.compute_{{word}}([dict({{word}}={{n}})], "{{name}}"))'
        return f"from app import {module}\n{self.generate_lines(call, 5)}"

    def fill_template(self, template: str) -> str:
        return _SLOT.sub(lambda slot: self.slots[slot[1]](), template)

    def generate_lines(self, template: str, median: int, separator: str = "\n") -> str:
        count = min(250, 1 + int(median * self.random.lognormvariate(0, 0.9)))
        return separator.join(self.fill_template(template) for _ in range(count))
