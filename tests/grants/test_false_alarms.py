"""Arguments and variables that only look like a path or a risk, beside those that are one."""

import pytest

from tests.hook.fixtures import split_commands

APPROVED = """
    bazel test //tools:x //src/...
    dotnet build /nologo /v:q
    pytest -k '/api or sync'
    rspec -e '/api works'
    git grep -n /api/users
    sort -t/ -k2 README.md
    df -h /
    cat .env.app.example
    ps -p 12 -o pid,etime
    go test -run /sub -tags src ./...
    go vet -tags src ./...
    vitest run -t '/api/users returns'
    playwright test -g '/login page'
    php -m
    php -d memory_limit=-1 vendor/bin/phpunit --filter /testA/
    GOFLAGS=-count=1 go test
    entire trail show 7
    nvidia-smi --query-gpu=memory.used --format=csv
    docker --version
    mktemp -d
    OMP_NUM_THREADS=1 PYTHONHASHSEED=0 pytest
    PYTHONPATH=src pytest
    PYTHONPATH= ruff check
"""
REFUSED = """
    bazel test //tools:x /etc/x
    dotnet build /p:OutDir=src
    dotnet build /v:q /other/App.sln
    pytest -k a /other/test_a.py
    git grep -e x .env
    git grep x -- .env
    sort -t/ /etc/hosts
    ps -o etime e
    cat .env.app
    go test -run a -exec sh
    playwright test --project=production
    php -d auto_prepend_file=a.php vendor/bin/phpunit
    php -d memory_limit=-1 -r 'unlink("README.md");'
    entire explain 3f2a9c1 --generate
    entire trail delete 7
    ./entire status
    ps -o pid,environ
    nvidia-smi -i 0 -pl 100
    nvidia-smi --gpu-reset
    nvidia-smi -f README.md
    nvidia-smi mig -dgi
    mktemp -p src
    MPLBACKEND=module://other pytest
    PYTHONPATH=/other/src pytest
    PYTHONPATH=src:.. pytest
    PYTHONPATH=src python -c 'import json'
"""


@pytest.mark.parametrize("command", split_commands(APPROVED))
def test_safe_command_is_approved(get_refusal, command):
    assert get_refusal(command) is None


@pytest.mark.parametrize("command", split_commands(REFUSED))
def test_similar_command_is_refused(get_refusal, command):
    assert get_refusal(command)


def test_url_path_is_no_file_for_an_unknown_program(get_refusal, write_policy):
    write_policy("run-program: acme get /api/orders", "run-program: acme get /etc/hosts")
    assert get_refusal("acme get /api/orders") is None
    assert get_refusal("acme get /etc/hosts")


def test_line_covers_the_calls_that_a_partial_entry_omits(get_refusal, write_policy):
    write_policy("run-program: entire trail update NUMBER", "run-program: entire explain --full")
    assert get_refusal("entire trail update 7") is None
    assert get_refusal("entire explain --full") is None


def test_script_after_in_place_option_is_no_path(get_refusal):
    assert get_refusal("sed -i '/^a/d' README.md", mode="acceptEdits") is None
    assert get_refusal("sed -i '/^a/w /etc/x' README.md", mode="acceptEdits")
    assert get_refusal("sed -i'/etc/*' s/a/b/ README.md", mode="acceptEdits")
    assert get_refusal("sed --in-place=/etc/x s/a/b/ README.md", mode="acceptEdits")
