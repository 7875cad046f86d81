"""The grant `run-project-code`."""

import json

import pytest

from allowminer.grants.grant import Grant
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Refusal
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git, split_commands

SOURCES = {
    "pyproject.toml": '[project]\ndependencies = ["matplotlib", "django", "h5py", "lxml"]',
    "requirements.txt": "click\n",
    "package.json": json.dumps({"dependencies": {"zod": "*", "tsx": "*", "pg": "*", "sharp": "*"}}),
    "shop/__init__.py": "",
    "shop/config.py": "import os, django\nsettings = django.Settings(os.environ['DB'])\n",
    "shop/cart.py": """import django, shutil, subprocess
class Cart:
    def total(self):
        return django.total(self)
    def finish(self):
        shutil.rmtree("data")
@django.router.delete("/cart")
def handle():
    django.session.delete()
def total(items):
    return django.total(items)
def tidy():
    subprocess.run(["git", "clean", "-fdx"])
def render(table, path):
    table.to_parquet(path)
""",
    "shop/api.py": "from .cart import *\n",
    "shop/fixtures.py": "import django\ndjango.Base.metadata.drop_all()\n",
    "shop/backfill.py": "import django\ndjango.cursor().execute('UPDATE users SET age = 0')\n",
    "shop/local.py": "import django\nVALUE = 'ghp_" + "a1B2" * 9 + "'\n",
    "src/ledger/__init__.py": "import django\ndef tidy():\n    django.db.drop_all()\n",
    "lib/cart.js": "exports.total = (items) => items.length\n",
    "lib/fixtures.js": "prisma.user.deleteMany()\n",
    "lib/config.js": "module.exports = { url: process.env.DB }\n",
    "data/raw.csv": "a,b\n",
    "data/raw.h5": "x\n",
    "notes.txt": "ghp_" + "a1B2" * 9 + "\n",
    "go.mod": "module shop\n",
    "Cargo.toml": '[package]\nname = "shop"\n',
}
SCRATCH_SOURCES = {
    "total.py": "from shop.cart import total\nprint(total([]))\n",
    "outer.py": "import helper\nhelper.step()\n",
    "helper.py": "import django\ndef step():\n    django.User.objects.update(name='x')\n",
    "total.mjs": "import { z } from 'zod'\nconsole.log(z.string().parse('a'))\n",
    "tidy.js": "require('fs').rmSync('data', { recursive: true })\n",
}

COVERED = r"""
    python -c 'from shop.cart import total; print(total([1]))'
    uv run python -c 'from shop.cart import Cart; print(Cart().total())'
    .venv/bin/python -c 'import django; print(django.__version__, django.get_version())'
    python -c 'from shop.config import settings; print(settings.page_size)'
    python -c 'import inspect, django; print(inspect.signature(django.setup))'
    python - <<'EOF'⏎import django⏎rows = []⏎rows.insert(0, django.User.objects.count())⏎EOF
    python -c 'import pandas; print(pandas.read_parquet("data/raw.csv").pivot_table())'
    python -c 'import matplotlib.pyplot as plt; plt.plot([1]); plt.savefig("TEMP/plot.png")'
    python -c 'from shop.api import *; print(total([1]))'
    python -c 'import ledger'
    python TEMP/total.py --limit 3
    cat > TEMP/new.py <<'EOF'⏎from shop.cart import total⏎print(total([]))⏎EOF⏎python TEMP/new.py
    node -e 'console.log(require("./lib/cart").total([1]))'
    node -p 'require("./package.json").dependencies'
    node -e 'const fs = require("fs"); console.log(fs.readFileSync("README.md", "utf8").length)'
    node --input-type=module <<'EOF'⏎import { z } from "zod"⏎console.log(z.string())⏎EOF
    npx tsx -e 'import { total } from "./lib/cart.js"; console.log(total([]))'
    node -e 'import {readFileSync, statSync as s} from "fs"; readFileSync("README.md")'
    node -e 'import {createRequire} from "module"; const require = createRequire(import.meta.url)'
    bun -e 'console.log(1 + 1)'
    node TEMP/total.mjs
    echo 'import django' > TEMP/new.py && python TEMP/new.py
    printf '%s\n' 'import django' 'print(django.VERSION)' > TEMP/new.py; python < TEMP/new.py
    tee TEMP/new.js > /dev/null <<'EOF'⏎console.log(1)⏎EOF⏎node TEMP/new.js
    go build -o TEMP/shop . && TEMP/shop orders list --json
    cargo build && ./target/debug/shop --help
    cargo build --release 2>&1 | tail -3; target/release/shop parse README.md
"""
EXCLUDED = r"""
    python -c 'from shop.db import reset; reset()'
    python -c 'from shop.db import reset as step; step()'
    python -c 'import django; django.Model.objects.all().delete()'
    python -c 'import django; django.Model.objects.update(price=0)'
    python -c 'import django; django.Model.objects.create(price=0)'
    python -c 'import django; user = django.get_user(); user.save()'
    python -c 'import django; django.session.commit()'
    python -c 'import django; django.query("UPDATE users SET name = 1")'
    python -c 'import django; django.client.get("/admin/reset")'
    python -c 'import django; getattr(django, "purge")()'
    python -c 'from shop.cart import Cart; Cart().finish()'
    python -c 'from shop.cart import tidy; tidy()'
    python -c 'from shop.cart import handle; handle()'
    python -c 'from shop.cart import render; import django; render(django.table, "data/raw.csv")'
    python -c 'from shop.cart import *; from json import *; tidy()'
    python -c 'from shop.api import *; Cart().finish()'
    python -c 'from shop.api import tidy; tidy()'
    python -c 'import shop.fixtures'
    python -c 'import ledger; ledger.tidy()'
    python -c 'from shop.config import settings; print(settings.SECRET_KEY)'
    python -c 'from shop.config import settings; print(settings.DATABASE_URL)'
    python -c 'from shop.config import settings as s; print(s)'
    python -c 'from shop.config import settings; print(settings.model_dump())'
    python -c 'from shop import config; print(vars(config))'
    python -c 'from shop.local import VALUE; print(VALUE)'
    python -c 'import django, os; print(os.environ)'
    python -c 'from dotenv import load_dotenv; load_dotenv()'
    python -c 'import django; print(django.parse(".env"))'
    python -c 'import django; print(django.parse("notes.txt"))'
    python -c 'import django; print(open(django.path).read())'
    python -c 'import django, requests; requests.post(django.url)'
    python -c 'import django; django.get("https://shop.test/orders")'
    python -c 'import django; django.get_engine("production")'
    python -c 'import django; django.table().to_csv("data/raw.csv")'
    python -c 'import django; django.table().to_parquet(django.path)'
    python -c 'import django; django.table().to_sql("orders", django.engine)'
    python -c 'import django; django.convert("README.md", "data/raw.csv")'
    python -c 'import lxml; lxml.tree().write("data/raw.csv")'
    python -c 'import h5py; h5py.File("data/raw.h5", "w")'
    python -c 'import django, os; os.remove("TEMP/x")'
    python -c 'import django, os; os.execv("x", [])'
    python -c 'import django, subprocess; subprocess.run(["ls"])'
    python -c 'import django, sqlite3'
    python -c 'import django; exec(django.text)'
    python -c 'import django, numpy; numpy.save("data/raw", 1)'
    python -c 'import django; django.train(output_dir="data")'
    python -c 'import django; django.redis.set("a", 1)'
    python -c 'import django; django.app.run()'
    python -c 'import django; django.path.rename("x")'
    python -c 'import django; print(django.path.read_text())'
    python -c 'import django, glob; [print(django.parse(path)) for path in glob.glob("*.txt")]'
    python -c 'import os; print(os.path.expandvars("$API_TOKEN"))'
    python -c 'import undeclared'
    python -c "import django; print($(cat README.md))"
    uv run --with six python -c 'import django'
    docker compose exec web python -c 'import django'
    python TEMP/missing.py
    python TEMP/outer.py
    python TEMP/total.py reset
    cp README.md TEMP/total.py; python TEMP/total.py
    cat > step.py <<'EOF'⏎import django⏎django.cache.clear()⏎EOF⏎python -c 'import step'
    node -e 'require("fs").rmSync("data", {recursive: true})'
    node -e 'const {unlinkSync: step} = require("fs"); step("x")'
    node -e 'require("fs").writeFileSync("data/raw.csv", "")'
    node -e 'require("fs").writeFileSync(process.argv[1], "")' x
    node -e 'require("fs").copyFileSync("a", "b")'
    node -e 'import {writeFileSync as w} from "fs"; w(path.join("data", "raw.csv"), "")'
    node -e 'import {readFileSync as r} from "fs"; console.log(r(process.argv[1]))' x
    node -e 'import {createRequire} from "module"; const r = createRequire("/"); r("pg")'
    node -e 'fs.appendFileSync("data/raw.csv", "", {flag: "w"})'
    node -e 'new fs.Utf8Stream({dest: path.join("data", "raw.csv"), append: false})'
    node -e 'new fs.ReadStream(process.argv[1]).pipe(process.stdout)' x
    node -e 'module.constructor._load("pg")'
    node -p 'require("fs").readFileSync(".env", "utf8")'
    node -p 'require("fs").readFileSync("notes.txt", "utf8")'
    node -p 'require("fs").readFileSync("../outside/secret", "utf8")'
    node -p 'require("fs").readFileSync("." + name, "utf8")'
    node -e 'require("child_process").execSync("ls")'
    node -p 'process.env'
    node -p 'process'
    node -p 'require("node:process")'
    node -e 'https.get(url)'
    node -e 'require("./lib/cart").redis.set("a", "b")'
    node -e 'fs.writeFileSync("scripts/test.sh", "x")'; sh scripts/test.sh
    node -e 'fetch(url)'
    node -e 'require("pg")'
    node -e 'require("undeclared")'
    node -e 'require("./lib/fixtures")'
    node -p 'require("./lib/config")'
    node -e 'require("./lib/cart").orders.deleteMany()'
    node -e 'require("sharp")("a.png").toFile("data/raw.csv")'
    node -e 'console.log(1)' --env-file=.env
    node -r dotenv/config -e 'console.log(1)'
    bun -e 'await Bun.write("data/raw.csv", "")'
    cat README.md | node
    node TEMP/tidy.js
    node TEMP/missing.js
    TEMP/shop list
    target/debug/shop list
    go build -o TEMP/shop . && TEMP/shop deploy
    go build -o TEMP/shop . && TEMP/shop db reset
    go build -o TEMP/shop . && TEMP/shop list --force
    go build -o TEMP/shop . && TEMP/shop list --server https://shop.test
    go build -o TEMP/shop . && TEMP/shop list --out data/raw.csv
    go build -o TEMP/shop ./cmd/migrate && TEMP/shop
    go build -o TEMP/shop . && TEMP/other list
    go build -o TEMP/shop . && cp README.md TEMP/shop && TEMP/shop list
    cargo build && target/debug/shop purge
    cargo build && target/debug/seed
    cargo build && target/debug/shop convert README.md data/raw.csv
    python TEMP/total.py --output data/raw.csv
    python -c 'from shop.config import STRIPE_KEY; print(STRIPE_KEY)'
    python -c 'from shop.config import settings; print(settings.stripe_key)'
    python -c 'import shop.backfill'
    echo 'import shutil; shutil.rmtree("data")' > TEMP/new.py; python < TEMP/new.py
"""


@pytest.fixture
def get_grants(tree, temp):
    """A function that returns the optional grants that a command requires, or its refusal."""
    for root, sources in ((tree, SOURCES), (temp, SCRATCH_SOURCES)):
        for name, text in sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    run_git("add", "shop/cart.py", "README.md")

    def get_grants(command):
        workspace = Workspace(str(tree), check_filesystem=True).assume_mode("acceptEdits")
        result = workspace.approver.compute_requirements(
            command.replace("TEMP", str(temp)), str(tree)
        )
        if isinstance(result, Refusal):
            return [result.reason]
        return sorted({item.grant.text for item in result if item.grant.is_optional})

    return get_grants


def test_covers_code_without_visible_effects(get_grants):
    results = {command: get_grants(command) for command in split_commands(COVERED)}
    assert {key: value for key, value in results.items() if value != ["run-project-code"]} == {}


def test_excludes_visible_accidents(get_grants):
    results = {command: get_grants(command) for command in split_commands(EXCLUDED)}
    assert [key for key, value in results.items() if value in ([], ["run-project-code"])] == []


@pytest.mark.parametrize(
    ("code", "is_covered"),
    [
        ('CliRunner().invoke(total, ["--help"])', True),
        ('runner = CliRunner(); print(runner.invoke(total, ["orders", "list"]).output)', True),
        ('CliRunner().invoke(total, ["init"])', False),
        ('CliRunner().invoke(total, ["orders", "--force"])', False),
        ('CliRunner().invoke(total, ["list", "-o", "data/raw.csv"])', False),
        ('CliRunner().invoke(total, ["list", name])', False),
        ('CliRunner().invoke(total, ["list"], input="y")', False),
        ("CliRunner().invoke(total)", False),
        ('runner = CliRunner(); runner = total(); runner.invoke(total, ["list"])', False),
        ('runner = CliRunner(); step = lambda runner: runner.invoke(total, ["list"])', False),
        ('total().invoke(total, ["list"])', False),
    ],
)
def test_covers_a_cli_runner_only_with_literal_safe_words(get_grants, code, is_covered):
    imports = "from click.testing import CliRunner; from shop.cart import total"
    assert (get_grants(f"python -c '{imports}; {code}'") == ["run-project-code"]) == is_covered


def test_a_missing_script_is_evidence_in_a_replay_but_is_never_covered(tree, temp):
    approver = Workspace(str(tree), check_filesystem=False).approver
    requirements = approver.compute_requirements(f"python {temp}/missing.py", str(tree))
    policy = Policy((Grant("run-project-code"), Grant("temporary-files")))
    unmet = policy.find_unmet_requirements(requirements)
    assert [requirement.grant.text for requirement in unmet] == ["run-project-code"]


def test_a_stored_shape_still_covers_a_built_program(get_grants, tree, write_policy):
    write_policy("run-checks", "run-program: target/debug/shop list")
    workspace = Workspace(str(tree), check_filesystem=True)
    command = "cargo build && target/debug/shop list"
    assert not workspace.approver.get_refusal_reason(command, str(tree), workspace.stored_policy)


@pytest.mark.parametrize(
    ("command", "is_approved"),
    [
        ("""python -c 'd = {}; d["README.md"] = 1; [open(k).read() for k in d]'""", True),
        ("""python -c 'd = {}; d[".env"] = 1; [open(k).read() for k in d]'""", False),
        ("""python -c 'd = {}; d.update({".env": 1}); [open(k).read() for k in d]'""", False),
        ("echo 'git status' > TEMP/step.sh; sh TEMP/step.sh", True),
        ("printf 'git status\\nls\\n' > TEMP/step.sh; sh TEMP/step.sh", True),
        ("echo 'ls #\\ngit clean -fdx' > TEMP/step.sh; sh TEMP/step.sh", False),
        ("echo ls > TEMP/step.sh; echo 'git clean -fdx' >> TEMP/step.sh; sh TEMP/step.sh", False),
        ("echo 'print(1)' > TEMP/step.py; python < TEMP/step.py", True),
        ("true || echo 'print(1)' > TEMP/outer.py; python < TEMP/outer.py", False),
    ],
)
def test_default_grants_follow_added_keys_and_written_files(get_grants, command, is_approved):
    assert (get_grants(command) == []) == is_approved
