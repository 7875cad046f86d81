"""No command prints a secret, or writes one to a shared file."""

import json
import random
import string
import subprocess

import pytest

from tests.transcripts import write_session

SECRET = "q7Zk2Lw9xT4mB8vR1cHd"
COMMANDS = [
    f"echo {SECRET} | gh auth login --with-token",
    f"STRIPE_SK={SECRET} cargo test",
    f"SUPABASE_SERVICE_ROLE={SECRET} cargo test",
    f"fly secrets set X={SECRET}",
    f"kubectl create secret generic x --from-literal=db={SECRET}",
    f"mvn verify -Dsonar.login={SECRET}",
    f"DB=postgresql+asyncpg://app:ab/{SECRET}@h pytest",
    f"psql -c \"alter user app password '{SECRET}'\"",
    f"printf %s {SECRET} | mytool filter | docker login --password-stdin",
]


@pytest.mark.parametrize("output_format", ["table", "json", "markdown"])
def test_explain(allowminer, project, output_format):
    for command in COMMANDS:
        result = allowminer("explain", "--format", output_format, command)
        assert result.code == 0
        assert SECRET[:8] not in result.out + result.err, command


@pytest.mark.parametrize(
    "command",
    [
        "suggest --yes",
        "suggest --hook --optional --yes",
        "suggest --format json",
        "propose --yes",
        "propose --output proposal.json --yes",
        "stats --full",
        "stats --format json",
        "stats --format html",
    ],
)
def test_commands_that_read_the_history(allowminer, home, project, command):
    for days_ago, mode in enumerate(["default", "default", "bypassPermissions"], 1):
        write_session(home, project, [*COMMANDS, "go test"] * 2, days_ago=days_ago, mode=mode)
    result = allowminer(*command.split())
    written = [path.read_text("utf-8") for path in home.rglob("*.json")]
    assert result.code == 0
    assert SECRET[:8] not in "".join([result.out, result.err, *written])


PASSWORD = "Tigerlily"  # only its position in a command identifies it as a secret
EXPANDING_COMMANDS = [
    f"DB_PASSWORD={PASSWORD}; mytool $DB_PASSWORD",
    f"export DB_PASSWORD={PASSWORD}; mytool $DB_PASSWORD",
    f"TOKEN={PASSWORD}; curl -X POST http://localhost:3000/a/$TOKEN",
    f"TOKEN={PASSWORD}; cat ~/data/$TOKEN/a",
]


def test_a_secret_that_a_variable_expands_to_is_in_no_grant(allowminer, home, project):
    allowminer("hook", "install", "--yes")
    for days_ago in (1, 2):
        write_session(home, project, EXPANDING_COMMANDS * 2, days_ago=days_ago)
    results = [allowminer("explain", "--format", "json", text) for text in EXPANDING_COMMANDS]
    results += [allowminer(name, "--format", "json") for name in ("suggest", "stats", "propose")]
    results.append(allowminer("suggest", "--hook", "--optional", "--yes"))
    assert {result.code for result in results} == {0}
    texts = [result.out + result.err for result in results]
    texts += [path.read_text("utf-8") for path in home.rglob("*.json")]
    assert [line for line in "".join(texts).splitlines() if PASSWORD in line] == []


def test_the_classifier_s_reason_is_masked_with_its_command(allowminer, home, project):
    call = {"command": f"redis-cli -a {PASSWORD}", "outcome": "blocked", "decider": "classifier"}
    path = write_session(home, project, [call], mode="auto")
    path.write_text(path.read_text().replace("Risky.", f"It sends {PASSWORD}."))
    [refusal] = allowminer("suggest", "--format", "json").json["classifier_refusals"]
    assert refusal["reason"] == "It sends <secret>."


TEMPLATES = [
    "curl localhost:3000/bot/KEY/status",
    "curl -s https://api.example/v2/KEY/items.json",
    'curl -d \'{"a": "KEY"}\' localhost:3000',
    "snyk auth KEY",
    "./bin/acme -k KEY",
    "./bin/KEY list",
    "acme -kKEY",
    "pytest --acme=KEY",
    "npm run KEY",
    "CLAVE=KEY pytest",
    "echo KEY > notes.txt",
    "cat > notes.txt <<END\nKEY\nEND",
    "for key in KEY; do acme $key; done",
]


@pytest.mark.parametrize("seed", range(3))
def test_generated_secrets_appear_in_no_output(allowminer, home, project, seed):
    generator = random.Random(seed)
    alphabets = [string.ascii_letters + string.digits, "0123456789abcdef"]
    keys = []

    def insert_key(template):
        alphabet = generator.choice(alphabets)
        keys.append("".join(generator.choices(alphabet, k=generator.randint(24, 40))))
        return template.replace("KEY", keys[-1])

    def run_git(*arguments):
        identity = ["-c", "user.name=Sam", "-c", "user.email=sam@host.example"]
        subprocess.run(["git", *identity, *arguments], cwd=project, check=True, capture_output=True)

    commands = [insert_key(template) for template in TEMPLATES]
    for days_ago in (1, 2):
        write_session(home, project, [*commands, "go test"], days_ago=days_ago)
    run_git("init")
    run_git("commit", "--allow-empty", "-m", "Start")
    outputs = [allowminer("propose", "--yes").out]
    outputs += [path.read_text("utf-8") for path in project.rglob("*.json")]

    rules = [f"Bash({command})" for command in commands]
    rules += map(insert_key, ["PowerShell(acme -Value KEY)", "mcp__acme__get(project:KEY)"])
    settings = {
        "apiKeyHelper": insert_key("echo KEY"),
        "env": {"acme": insert_key("KEY")},
        "permissions": {"allow": rules, "deny": [insert_key("Bash(acme delete KEY *)")]},
    }
    (project / ".claude" / "settings.json").write_text(json.dumps(settings, indent=2))
    invocations = [
        *(f"stats --format {name}" for name in ("json", "html", "markdown")),
        *(f"review --base HEAD --format {name}" for name in ("table", "json", "sarif")),
        "stats --full",
        "suggest --format json",
        "suggest --hook --yes",
        "hook log",
        "audit",
        "audit --format json",
        "prune --scope project",
        "prune --scope project --format json",
        "audit --fix --scope project --yes",
        "undo --yes",
    ]
    results = [allowminer(*invocation.split()) for invocation in invocations]
    assert [result.err for result in results if result.code not in (0, 1)] == []
    results += [allowminer(name, command) for name in ("explain", "allow") for command in commands]
    text = "\n".join([*outputs, *(result.out + result.err for result in results)])
    assert "<secret>" in text
    fragments = [part for key in keys for part in (key[:8], key[-8:])]
    assert [line for line in text.splitlines() if any(part in line for part in fragments)] == []
