"""Which servers the grant `dev-servers` covers, and wrappers around approved commands."""

import json

import pytest

from allowminer.grants.grant import SPECS
from tests.hook.fixtures import split_commands

PRESELECTED_GRANTS = [
    kind for kind, spec in SPECS.items() if spec.role == "default" and not spec.requires_subject
]
SCRIPTS = {
    "dev": "vite",
    "start": "next start",
    "api": "eslint . && uvicorn app.main:app --reload",
    "both": "concurrently 'npm:dev' 'npm:api'",
    "lan": "vite --host",
    "wide": "HOST=0.0.0.0 react-scripts start",
    "fresh": "prisma migrate reset --force && vite",
    "prepared": "node scripts/prepare.js && vite",
    "hooked": "vite",
    "prehooked": "mytool",
    "public": "concurrently vite 'ngrok http 5173'",
    "outside": "cat ~/notes.txt; vite",
    "files": "python -m http.server --bind 127.0.0.1 --directory web",
}
SERVERS = r"""
    npm run dev
    PORT=3001 npm start &
    source .venv/bin/activate && uvicorn app.main:app & kill $!
    npm run dev -- --port 5174 --strictPort > TEMP/dev.log 2>&1 &
    npm run api
    npm run both
    nohup uv run uvicorn app.main:app --host 127.0.0.1 --port 8000 > TEMP/api.log 2>&1 &
    python -m uvicorn app.main:app --port=8000 & echo $! > TEMP/api.pid; kill $(cat TEMP/api.pid)
    flask --app src/app.py run -p 5001
    python manage.py runserver 127.0.0.1:8000 --noreload
    bundle exec rails s -p 3001 -b localhost
    php artisan serve --port 8001
    python3 -m http.server 8000 --bind 127.0.0.1 --directory web
"""
OTHER_COMMANDS = r"""
    npm run lan
    npm run wide
    npm run fresh
    npm run prepared
    npm run hooked
    npm run public
    npm run outside
    npm run files
    npm run dev -- --host
    npm run dev -- --mode production
    vite --host 0.0.0.0
    vite ../outside
    vite optimize
    next telemetry
    uvicorn app.main:app --host 0.0.0.0
    uvicorn app.main:app --env-file .env
    uvicorn app.main:app --app-dir ../outside
    uvicorn scripts.reset_db:app
    UVICORN_HOST=0.0.0.0 uvicorn app.main:app
    streamlit run TEMP/app.py
    streamlit run https://example.com/app.py
    python manage.py runserver 0.0.0.0:8000
    python manage.py runserver 0:8000
    rails s -e production
    php artisan migrate
    go run ./cmd/server &
    python3 -m http.server 8000
    python3 -m http.server --bind 127.0.0.1
    python3 -m http.server --bind 127.0.0.1 --directory ~
    python3 -m http.server --bind 127.0.0.1 --directory out
    python3 -m http.server --bind 127.0.0.1 --directory web --cgi
    cd .. && python3 -m http.server --bind 127.0.0.1
    docker compose exec web vite
    npm run dev & pkill -f vite
"""
WRAPPED = r"""
    systemd-run --user --scope -q -p MemoryMax=4G -p CPUQuota=200% -- npm test
    systemd-run --quiet --scope --user nice -19 pytest
    taskset -c 0-3 pytest -q
    chrt -i 0 ionice -c3 pytest
    prlimit --nofile=1024 pytest
    arch -arm64 pytest
    unbuffer pytest
    hyperfine --warmup 3 'npm test' 'npm run lint'
    perl -e 'alarm 30; exec @ARGV' pytest -q
    perl -e 'alarm shift; exec @ARGV' 30 npm test
    scripts/limited.sh pytest -q
"""
MISUSED_WRAPPERS = r"""
    systemd-run --user pytest
    systemd-run --scope pytest
    systemd-run --user --scope -H other pytest
    systemd-run --user --scope -E LD_PRELOAD=x pytest
    systemd-run --user --scope --working-directory=/ cat README.md
    systemd-run --user --scope cat '${HOME}/.netrc'
    systemd-run --user --scope git clean -fdx
    taskset -cp 0 1234
    taskset 1 cat .env
    chrt -i rm ls
    prlimit --pid 1 --nofile=1
    arch -arm64 -e PATH=. ls
    hyperfine ls --prepare='rm -r src'
    hyperfine ls --export-json README.md
    hyperfine 'git clean -fdx'
    perl -e 'alarm 30; exec @ARGV' 'ls; rm -r src'
    perl -e 'alarm 30; exec @ARGV' -e 'unlink "README.md"' ls
    perl -e 'alarm 30; unlink @ARGV' ls
    perl -e 'alarm shift; exec @ARGV' ls rm -r src
    perl -e 'alarm 30; exec @ARGV' cat .env
    scripts/limited.sh git clean -fdx
    scripts/limited.sh cat .env
"""


@pytest.fixture
def list_approved(tree, temp, get_refusal, write_policy):
    """A function that returns those of `commands` that the preselected grants and `lines` cover."""
    manifest = json.loads((tree / "package.json").read_text())
    manifest["scripts"] |= SCRIPTS
    (tree / "package.json").write_text(json.dumps(manifest))
    (tree / ".env").write_text("API_KEY=" + "a1B2" * 6)
    (tree / "scripts/limited.sh").write_text('#!/bin/sh\nulimit -n 1024\nexec "$@"\n')

    def list_approved(commands, *lines):
        write_policy(*PRESELECTED_GRANTS, *lines)
        return [
            command
            for command in split_commands(commands)
            if not get_refusal(command.replace("TEMP", str(temp)))
        ]

    return list_approved


def test_a_server_needs_the_grant(list_approved):
    assert list_approved(SERVERS) == []
    assert list_approved(SERVERS, "dev-servers") == split_commands(SERVERS)


def test_the_grant_covers_nothing_that_only_resembles_a_local_server(list_approved):
    assert list_approved(OTHER_COMMANDS, "dev-servers") == []


def test_a_run_program_line_covers_its_server_only_in_the_foreground(list_approved):
    commands = "npm run dev\nnpm run dev &"
    assert list_approved(commands, "run-program: npm run dev") == ["npm run dev"]


def test_a_wrapper_is_judged_by_its_command(list_approved):
    assert list_approved(WRAPPED) == split_commands(WRAPPED)
    assert list_approved(MISUSED_WRAPPERS) == []


def test_a_line_for_an_unknown_wrapper_covers_only_approved_checks(list_approved):
    checks = "with-gpu pytest -q\ntimeout 9 with-gpu npm test | tail\nwith-gpu -- npm run lint"
    others = r"""
        with-gpu pytest
        with-gpu --host other pytest -q
        with-gpu add pytest ruff
        with-gpu npm run build
        with-gpu cargo run
        with-gpu cat README.md
        with-gpu pytest --basetemp=src
        with-gpu pytest ../outside
        echo '{}' > package.json; with-gpu npm test
        git switch other && with-gpu npm test
    """
    assert list_approved(checks) == []
    assert list_approved(checks, "run-program: with-gpu COMMAND") == split_commands(checks)
    assert list_approved(others, "run-program: with-gpu COMMAND") == []
    assert list_approved(checks, "run-program: with-gpu pytest -q") == ["with-gpu pytest -q"]
