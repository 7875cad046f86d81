"""Secrets that scripts print through globs, variables and shell traces."""

import pytest

from allowminer.redaction.content import find_secret_lines
from tests.evidence.test_secret_content import RANDOM, TOKEN, find_phrases
from tests.evidence.test_secret_content import repository as repository

PASSWORD = "Kd4Rw" + "8Nc2Vb6"


@pytest.mark.parametrize(
    ("shell", "script", "is_exposed"),
    [
        ("sh", "cat *.json", True),
        ("sh", 'cat "local$SUFFIX.json"', True),
        ("sh", "grep -r token loc*", True),
        ("sh", "cat *.md", False),
        ("sh", 'cat "$FILE"', False),
        ("bash", "source .env; pytest", False),
        ("bash -x", "source .env; pytest", True),
        ("bash -ev", ". ./.env; pytest", True),
        ("bash -x", "pytest", False),
        ("bash -x", f"KEY={TOKEN}; pytest", True),
        ("bash", "set -euxo pipefail; source .env; pytest", True),
        ("bash", "set -o xtrace; source .env; pytest", True),
        ("bash", "set -x; set +x; source .env; set -x; pytest", False),
        ("bash", 'source .env; set -x; pytest --key "$API_KEY"', True),
        ("bash", 'source .env; pytest --key "$API_KEY"', False),
        ("bash", 'source .env; echo "${API_KEY:-unset}"', True),
        ("bash", 'source .env; COPY=$API_KEY; printf %s "$COPY"', True),
        ("bash", "source .env; cat <<EOF\nkey: $API_KEY\nEOF", True),
        ("bash", 'source .env; echo "$PORT ${#API_KEY} ${API_KEY:+set}"', False),
        ("bash", 'source .env; echo "$API_KEY" | docker login --password-stdin', False),
        ("bash", 'echo "$DEPLOY_TOKEN"', True),
    ],
)
def test_script_output(repository, monkeypatch, shell, script, is_exposed):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    (repository / "run.sh").write_text(f"{script}\n")
    assert bool(find_phrases(f"{shell} run.sh", repository)) == is_exposed


def test_task_prints_variable_of_env_file(repository):
    recipes = "key:\n    @echo $API_KEY\nport:\n    @echo $PORT\n"
    (repository / "justfile").write_text(f"set dotenv-load\n{recipes}")
    assert find_phrases("just key", repository) == ["would print a secret in .env"]
    assert not find_phrases("just port", repository)


@pytest.mark.parametrize("file_limit", [0, 300])
@pytest.mark.parametrize(
    ("name", "is_scanned"),
    [
        ("target/notes.txt", True),
        (".venv/pip.conf", True),
        ("target/debug/build.txt", False),
        ("target/wasm32/release/build.txt", False),
        (".venv/lib/python3.15/site-packages/client.py", False),
        ("web/node_modules/client/index.js", False),
    ],
)
def test_search_skips_only_generated_output(repository, monkeypatch, file_limit, name, is_scanned):
    monkeypatch.setattr("allowminer.evidence.secret_scanner.MAX_FILES_WITHOUT_GIT", file_limit)
    (repository / name).parent.mkdir(parents=True)
    (repository / name).write_text(f"vendor {TOKEN}\n")
    assert bool(find_phrases("grep -r vendor .", repository)) == is_scanned


@pytest.mark.parametrize(
    "template",
    [
        "SMTP_PASSWORD = '{}'",
        "connect password={}",
        'const API_TOKEN: &str = "{}";',
        'password: str | None = "{}"',
        'var password string = "{}"',
        'char password[] = "{}";',
        'client.setPassword("{}")',
        "CREATE ROLE app PASSWORD '{}';",
        "CREATE USER app IDENTIFIED BY '{}';",
        "- name: DB_PASSWORD\n  value: {}",
        '<add key="ApiKey" value="{}" />',
    ],
)
def test_named_value(template):
    assert find_secret_lines(template.format(PASSWORD))
    assert find_secret_lines(template.format(RANDOM))
    assert not find_secret_lines(template.format("changeme"))
