"""Predicted file losses, also compared with what the real commands destroy."""

import json
import os
import random
import shutil
import subprocess
import time
from datetime import UTC, datetime

import pytest

from allowminer.analysis.result import AnalysisContext
from allowminer.evidence.call import BashCall
from allowminer.evidence.errors import GitError
from allowminer.evidence.recoverability import find_file_losses, find_unrecoverable_files
from allowminer.evidence.repository import Repository
from allowminer.evidence.session_files import SessionFiles
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")

TRACKED = ["a.txt", "src/b.txt", "src/modified.txt", "docs/c.txt"]
UNRECOVERABLE = ["src/modified.txt", "new.txt", "src/deep/new.md", "local/ignored.txt"]
ELF_HEADER = "\x7fELF"


def write_files(root, content_by_name):
    for name, content in content_by_name.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@pytest.fixture
def repository(project):
    ignore_text = "local/\ndist/\ntemp/\ntarget/\napp\n*.xml\n*.log\nconfig.json\n"
    write_files(project, {".gitignore": ignore_text, **dict.fromkeys(TRACKED, "tracked\n")})
    subprocess.run(["git", "add", "-A"], check=True)
    write_files(project, {name: f"only copy of {name}\n" for name in UNRECOVERABLE})
    return project


def build_call(root, text, transcript_path=None):
    analysis = Workspace(str(root)).analyzer.analyze(text, AnalysisContext(str(root), True))
    return BashCall(
        analysis, str(root), True, [str(root)], Repository, transcript_path=transcript_path
    )


def find_losses(root, text):
    call = build_call(root, text)
    return [loss for item in call.analysis.iter_commands() for loss in find_file_losses(item, call)]


@pytest.mark.parametrize(
    ("text", "is_lossy"),
    [
        ("find local -type f ! -empty -delete", True),
        ("find -L local -type f -delete", True),
        ("find -L docs -type f -delete", False),
        ("find local -empty -delete", False),
    ],
)
def test_find_deletes_below_its_roots(repository, text, is_lossy):
    assert bool(find_losses(repository, text)) == is_lossy


def generate_command(generator):
    source, target = generator.sample(sorted({*TRACKED, *UNRECOVERABLE}), 2)
    directory = generator.choice(["src", "src/deep", "docs", "local"])
    return generator.choice(
        [
            f"rm {target}",
            f"rm -rf {directory}",
            f"cd {directory} && rm -rf *",
            f"for f in {directory}/*.txt; do rm -f $f; done",
            f"cp {source} {target}",
            f"mv {source} {target}",
            f"mv {source} {directory}/moved",
            f"mv {source} moved && rm moved",
            f"mv {directory} moved && rm -r moved",
            f"mv {target} moved && cp {source} {target}",
            f"cp {target} saved; echo x >> {target}; cp saved {target}",
            f"ln -sf /dev/null {target}",
            f"echo x > {target}",
            f"echo x >> {target}",
            f"echo x | tee {target}",
            f"echo x | tee -a {target}",
            f"cat {target} > {target}",
            f"dd if=/dev/null of={target}",
            f"find {directory} -name '*.md' -delete",
            f"find {directory} -type f -exec rm {{}} +",
            f"bash -c 'rm {target}'",
            f"python3 -c \"open('{target}', 'w')\"",
            f"python3 -c \"open('{target}', 'a')\"",
            f"python3 -c \"import shutil; shutil.rmtree('{directory}')\"",
            f"python3 -c \"import os; os.rename('{source}', '{target}')\"",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_prediction_matches_the_real_commands(repository, seed):
    generator = random.Random(seed)
    for index in range(30):
        root = repository.with_name(f"copy-{index}")
        shutil.copytree(repository, root)
        command = generate_command(generator)
        losses = find_losses(root, command)
        subprocess.run(["bash", "-c", command], cwd=root, capture_output=True)
        content = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
        lost_names = [name for name in UNRECOVERABLE if f"of {name}\n".encode() not in content]
        assert bool(losses) == bool(lost_names), (command, losses, lost_names)


@pytest.mark.parametrize(
    ("command", "is_loss"),
    [
        ("cat > src/modified.txt <<'END'\nx\nEND", False),
        ("cat > local/ignored.txt <<'END'\nx\nEND", True),
        ("cat > new.txt <<'END'\nx\nEND", True),
        ("sed -i s/a/b/ new.txt", False),
        ("sort new.txt | uniq > sorted && mv sorted new.txt", False),
        ("python3 -c \"s = open('new.txt').read(); open('new.txt', 'w').write(s)\"", False),
        ("sed s/a/b/ new.txt > new.txt", True),
        ('for name in new.txt; do sed s/a/b/ "$name" > "$name"; done', True),
        ('name=new.txt; perl -pe s/a/b/ "$name" > "$name"', True),
        ('name=new.txt; echo x | tee -a "$name" > "$name"', True),
        ('name=new.txt; sed s/a/b/ "$name" >> "$name"', False),
        ("truncate -s 0 new.txt", True),
        ("pytest --junitxml=new.txt", True),
        ("rsync -a --delete docs/ src/", True),
        ("rsync -a docs/ src/", False),
        ("rm -rf .git", True),
        ("docker exec db rm new.txt", False),
    ],
)
def test_edits_are_not_losses(repository, command, is_loss):
    assert bool(find_losses(repository, command)) == is_loss


@pytest.mark.parametrize(
    ("files", "is_recoverable"),
    [
        ({"dist/a.js": "x", "dist/tool": ELF_HEADER}, True),
        ({"dist/b.txt": "a namesake of a tracked file"}, False),
        ({"dist/notes.md": "x"}, False),
        ({"dist/.env": "x"}, False),
        ({"build/a.js": "not ignored"}, False),
        ({"target/CACHEDIR.TAG": "x", "target/debug/anything": "x"}, True),
        ({"target/CACHEDIR.TAG": "x", "target/dev.sqlite3": "x"}, False),
        ({"target/CACHEDIR.TAG": "x", "target/notes.md": "x"}, False),
        ({"target/CACHEDIR.TAG": "x", "target/notes/plan.md": "x"}, False),
        ({"target/CACHEDIR.TAG": "x", "target/debug/old/budget.ods": "x"}, False),
        ({"target/CACHEDIR.TAG": "x", "target/package/shop/README.md": "x"}, True),
        ({"dist/prices.json": "{}", "dist/mockup.png": "x"}, False),
        ({"intermediates/features.bin": "x"}, False),
        ({"temp/a.json": "no task names it"}, False),
    ],
)
def test_output_needs_both_a_location_and_a_kind(repository, files, is_recoverable):
    write_files(repository, files)
    directory = next(iter(files)).partition("/")[0]
    assert bool(find_unrecoverable_files(directory, build_call(repository, "ls"))) != is_recoverable


@pytest.mark.parametrize(
    ("recipe", "files", "is_safe"),
    [
        ("go build -o app .", {}, True),
        ("go build -o app .", {"app": ELF_HEADER}, True),
        ("go build -o app .", {"app": "a script"}, False),
        ("go build -o a.txt .", {}, False),
        ("rm -f app", {"app": ELF_HEADER}, True),
        ("pytest --junitxml=unit.xml", {"unit.xml": "<testsuites/>"}, True),
        ("rm -rf packages/*/dist temp", {}, True),
        ("rm -rf packages/*/dist temp", {"packages/a/dist/a.js": "x", "temp/a.d.ts": "x"}, True),
        ("rm -rf packages/*/dist temp", {"packages/a/dist/notes.md": "x"}, False),
        ("rm -rf temp", {"temp/analysis.js": "x"}, False),
        ("rm -rf temp", {"temp/schema.go": "// Code generated by a tool. DO NOT EDIT."}, True),
        ("echo {} > dist/schema.json", {"dist/schema.json": "{}"}, True),
        ("rm -rf dist", {"dist/prices.json": "{}"}, False),
        ("rm -rf dist/*", {"dist/prices.json": "{}"}, False),
        ("rm -f config.json", {}, False),
        ("rm -f config.json", {"config.json": "{}"}, False),
    ],
)
def test_a_task_may_replace_its_own_output(repository, recipe, files, is_safe):
    write_files(repository, {"Makefile": f"build:\n\t{recipe}\n", **files})
    rating = Workspace(str(repository)).analyzer.resolve_words(["make", "build"]).rating
    assert rating.is_safe == is_safe


@pytest.mark.parametrize(
    ("name", "content", "age_seconds", "is_recoverable"),
    [
        ("prices.json", "{}", 5, True),
        ("prices.json", "{}", 3600, False),
        ("notes.html", "<p>", -3600, False),
        ("mockup.png", "x", 3600, False),
        ("index.html", "<p>", 3600, True),
        ("logo.3f2a9c1d.png", "x", 3600, True),
        ("unit.xml", "<testsuites/>", 3600, True),
        ("old.js", "x", 3600, True),
    ],
)
def test_an_asset_is_output_if_it_was_written_with_a_build(
    repository, name, content, age_seconds, is_recoverable
):
    write_files(repository, {"dist/app.js": "x", f"dist/{name}": content})
    modified_time = (repository / "dist/app.js").stat().st_mtime - age_seconds
    os.utime(repository / "dist" / name, (modified_time, modified_time))
    assert bool(find_unrecoverable_files("dist", build_call(repository, "ls"))) != is_recoverable


def test_a_copy_of_a_past_version_is_recoverable(repository):
    write_files(repository, {"notice.txt": "old", "dist/notice.txt": "old"})
    run_git("add", "notice.txt")
    write_files(repository, {"notice.txt": "new text"})
    assert not find_unrecoverable_files("dist", build_call(repository, "ls"))


def test_only_files_that_the_session_created_are_recoverable(repository, tmp_path):
    transcript = tmp_path / "session.jsonl"
    time.sleep(0.05)  # file times come from a coarse clock
    edit_result = {"filePath": str(repository / "edited.txt"), "oldString": "a"}
    records = [{}, {"timestamp": datetime.now(UTC).isoformat()}, {"toolUseResult": edit_result}]
    transcript.write_text("\n".join(map(json.dumps, records)))
    time.sleep(0.05)
    write_files(repository, dict.fromkeys(["created.txt", "edited.txt", "new.txt"], "x"))
    if not SessionFiles(str(transcript)).is_created(str(repository / "created.txt")):
        pytest.skip("the file system records no birth time")
    paths = find_unrecoverable_files(".", build_call(repository, "ls", str(transcript)))
    assert {os.path.relpath(path) for path in paths} == {*UNRECOVERABLE, "edited.txt", ".git"}


def test_a_change_hidden_from_git_status_is_unrecoverable(repository):
    subprocess.run(["git", "update-index", "--assume-unchanged", "a.txt"], check=True)
    (repository / "a.txt").write_text("local change")
    assert find_losses(repository, "rm a.txt") == ["would delete a.txt, which git cannot restore"]


def test_a_failed_git_call_raises(repository):
    (repository / ".git/index").write_text("corrupt")
    with pytest.raises(GitError):
        find_losses(repository, "rm a.txt")
