"""Losses at paths that a command does not name as its targets."""

import os
import shutil
import subprocess

import pytest

from allowminer.evidence import implicit_paths
from allowminer.evidence.errors import UnsafePathError
from tests.evidence.test_recoverability import find_losses, write_files

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")


@pytest.fixture
def repository(project):
    manifests = ["Cargo.toml", "go.mod", "pom.xml", "app/build.gradle", "src/a.rs"]
    write_files(project, dict.fromkeys(manifests, "tracked\n"))
    write_files(project, {"mkdocs.yml": "site_dir: www\n"})
    subprocess.run(["git", "add", "-A"], check=True)
    write_files(project, {".gitignore": "*\n"})
    return project


@pytest.mark.parametrize(
    ("command", "output_file", "authored_file"),
    [
        ("cargo clean", "target/debug/deps/a-1", "target/results/a.csv"),
        ("cd src && cargo clean", "target/debug/app", "target/notes/plan.md"),
        ("mvn clean package", "target/classes/schema.sql", "target/notes.txt"),
        ("./gradlew :app:clean", "app/build/tmp/jar/MANIFEST.MF", "app/build/dev.sqlite3"),
        ("flutter clean", "build/web/main.dart.js", "build/upload.jks"),
        ("mkdocs build", "www/index.html", "www/notes.md"),
        ("mdbook build", "book/.nojekyll", "book/draft.md"),
        ("mdbook build -d design", "book/draft.md", "design/logo.svg"),
        ("bundle exec jekyll build", "_site/feed.xml", "_site/survey.csv"),
        ("npx vite build", "dist/assets/a.js", "dist/notes.md"),
        ("tsup -d design", "notes.md", "design/logo.svg"),
        ("go mod vendor", "src/b.go", "vendor/example.com/a/patch.go"),
        ("sed -i.orig s/a/b/ src/a.rs", "src/a.rs.bak", "src/a.rs.orig"),
        ("perl -pi.bak -e s/a/b/ src/a.rs", "src/a.rs.orig", "src/a.rs.bak"),
        ("cp -b go.mod src/a.rs", "src/a.rs.orig", "src/a.rs~"),
        ("gzip -9f src/a.rs", "src/a.rs.xz", "src/a.rs.gz"),
        ("gunzip -f a.csv.gz", "a.csv.gz", "a.csv"),
        ("sort -o b.txt a.txt", "a.txt", "b.txt"),
        ("jupyter nbconvert --clear-output a.ipynb", "b.ipynb", "a.ipynb"),
    ],
)
def test_only_the_authored_file_is_lost(repository, command, output_file, authored_file):
    write_files(repository, {output_file: "x"})
    assert not find_losses(repository, command)
    write_files(repository, {authored_file: "x"})
    assert authored_file.rpartition("/")[2] in find_losses(repository, command)[0]


@pytest.mark.parametrize(
    "command", ["cargo build", "cargo clean --doc", "cargo clean -p a", "mvn test", "npm ci"]
)
def test_other_commands_keep_the_output_directory(repository, command):
    write_files(repository, {"target/a.csv": "x", "node_modules/a/a.csv": "x"})
    assert not find_losses(repository, command)


@pytest.mark.parametrize(("content", "is_loss"), [("<testsuites/>", False), ("<audit/>", True)])
def test_a_report_is_identified_by_content(repository, content, is_loss):
    write_files(repository, {"reports/a.xml": content})
    assert bool(find_losses(repository, "pytest --junitxml=reports/a.xml")) == is_loss


@pytest.mark.parametrize(("modification_time", "is_loss"), [(1, False), (2**32, True)])
def test_a_vendored_file_is_lost_if_modified(repository, modification_time, is_loss):
    write_files(repository, {"vendor/a/a.go": "x", "vendor/modules.txt": "# a"})
    os.utime(repository / "vendor/a/a.go", (modification_time, modification_time))
    assert bool(find_losses(repository, "go mod vendor")) == is_loss


@pytest.mark.parametrize(
    ("command", "is_loss"),
    [
        ("tar xzf a.tar.gz -C data", True),
        ("tar -xkf a.tar.gz -C data", False),
        ("tar -tf a.tar.gz", False),
        ("tar -xf a.tar.gz", False),
        ("unzip -qo a.zip -d data", True),
        ("unzip -n a.zip -d data", False),
    ],
)
def test_extraction_overwrites_the_members(repository, command, is_loss):
    write_files(repository, {"data/a.csv": "x"})
    for archive_format in ("gztar", "zip"):
        shutil.make_archive(str(repository / "a"), archive_format, repository / "data")
    assert bool(find_losses(repository, command)) == is_loss


@pytest.mark.parametrize(("content", "is_loss"), [("tracked\n", False), ("revised\n", True)])
def test_a_copy_outside_an_output_directory_must_be_identical(repository, content, is_loss):
    write_files(repository, {"design/a.rs": content})
    assert bool(find_losses(repository, "mdbook build -d design")) == is_loss


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("sbt clean compile", "build.sbt", 'cleanFiles += baseDirectory.value / "a" / "state"'),
        ("sbt clean", "build.sbt", 'cleanFiles ++= Seq(\n file("b"),\n file("a/state"))'),
        ("gradle clean", "build.gradle", "clean {\n delete 'a/state'\n}"),
        ("gradle clean", "build.gradle.kts", 'tasks.clean { delete("$projectDir/a") }'),
    ],
)
def test_build_file_extends_clean_task(repository, command, name, text):
    write_files(repository, {name: text})
    assert not find_losses(repository, command)
    write_files(repository, {"a/state/events.log": "x"})
    assert "events.log" in find_losses(repository, command)[0]


@pytest.mark.parametrize(
    ("name", "is_lost"),
    [
        ("state/events.log", True),
        ("test.log", False),
        ("storage/logs/app.log", True),
        ("last-pytest.log", False),
        ("incident.log", True),
    ],
)
def test_tool_output_replaces_log(repository, name, is_lost):
    write_files(repository, {name: "x"})
    assert bool(find_losses(repository, f"pytest | tee {name}")) == is_lost


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_ARCHIVE_MEMBERS"])
def test_archive_beyond_limit_raises(repository, monkeypatch, limit):
    shutil.make_archive(str(repository / "a"), "tar", repository / "src")
    monkeypatch.setattr(implicit_paths, limit, 1)
    with pytest.raises(UnsafePathError):
        find_losses(repository, "tar xf a.tar")
    assert not find_losses(repository, "tar xf a.tar -C new")
