"""Attribution of sessions to a repository in every layout that gives it several directories."""

import shutil
import subprocess

import pytest

from allowminer import config_paths
from allowminer.claude_code.transcripts.calls import AmbiguousMatch
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.history.loader import (
    find_project_roots,
    find_session_directories,
    load_all_histories,
    load_history,
)
from tests.platforms import posix_only
from tests.transcripts import (
    make_record,
    make_tool_result,
    make_tool_use,
    write_records,
    write_session,
)

# They spell paths with slashes. tests/cli/test_windows.py runs everywhere.
pytestmark = posix_only

FILES = ["a.txt", "web/cart.ts", "web/price.ts", "lib/tax.py", "lib/stock.py", "lib/orders.py"]
OTHER_FILES = ["posts/one.md", "posts/two.md", "theme/feed.xml", "theme/base.html"]
REMOTE = "git@forge.example:team/shop.git"


def run_git(directory, *arguments):
    command = ["git", "-C", directory, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def create_repository(directory, files=FILES, remote=None):
    for name in [*files, "README.md"]:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"{directory.name}\n")
    run_git(directory, "init", "-b", "main")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-m", "Start")
    if remote:
        run_git(directory, "remote", "add", "origin", remote)
    return directory


def make_read_call(path):
    return {"tool": "Read", "input": {"file_path": str(path)}}


def make_read_calls(directory, files=FILES):
    return [make_read_call(f"{directory}/{name}") for name in files]


def list_subjects(history):
    return [call.subject for call in history.calls]


def collect_session_directories(history):
    return {call.session_directory for call in history.calls}


@pytest.fixture
def shop(home):
    return create_repository(home / "shop", remote=REMOTE)


@pytest.fixture
def load_checked():
    """Return a history loader that asserts agreement with `load_all_histories`."""

    def load_checked(root):
        history = load_history(str(root))
        if history.calls:
            assert load_all_histories()[str(root)].calls == history.calls
        return history

    return load_checked


@pytest.fixture
def add_session(home, shop):
    """Return a session writer, after writing the session that makes `shop` a known project."""
    write_session(home, shop, [])
    return lambda cwd, calls, **options: write_session(home, cwd, calls, **options)


def test_an_existing_worktree_keeps_its_own_path(home, shop, add_session, load_checked):
    sibling = home / "elsewhere"
    run_git(shop, "worktree", "add", sibling)
    add_session(sibling / "web", [make_read_call(sibling / "a.txt")])
    history = load_checked(shop)
    assert (collect_session_directories(history), list_subjects(history)) == (
        {f"{sibling}/web"},
        [f"{sibling}/a.txt"],
    )
    assert {str(shop), str(sibling)} <= set(history.checkouts)
    assert find_session_directories(str(shop)) == [f"{sibling}/web", str(shop)]


def test_a_deleted_worktree_that_git_still_lists(home, shop, add_session, load_checked):
    removed = home / "elsewhere"
    run_git(shop, "worktree", "add", "--detach", removed)
    shutil.rmtree(removed)
    add_session(removed / "web", [f"cat {removed}/web/cart.ts"])
    [call] = load_checked(shop).calls
    assert (call.session_directory, call.cwd) == (f"{shop}/web", f"{shop}/web")
    assert call.subject == f"cat {shop}/web/cart.ts"


@pytest.mark.parametrize(
    ("directory", "branch", "calls"),
    [
        ("shop-wt", "main", ["cat a.txt"]),
        ("shop-wt", "topic", ["ls"]),
        ("topic", "topic", ["ls"]),
        ("shop/.claude/worktrees/web", "main", ["ls"]),
        ("shop/.worktrees/feature/login", "main", ["ls"]),
        ("shop.worktrees/one", "main", ["ls"]),
        ("conductor/workspaces/shop/lisbon", "main", ["ls"]),
        ("conductor/workspaces/shop/web", "main", ["ls"]),
        (".codex/worktrees/1f2e/shop", "main", ["ls"]),
        (".cursor/worktrees/shop/abc", "main", ["ls"]),
        (".claude-worktrees/shop/eager-noether", "main", ["ls"]),
        ("tmp/vibe-kanban/worktrees/4f2a-fix-cart", "vk/4f2a-fix-cart", ["ls"]),
    ],
)
def test_a_removed_worktree(home, shop, add_session, load_checked, directory, branch, calls):
    run_git(shop, "branch", "topic")
    run_git(shop, "branch", "vk/4f2a-fix-cart")
    removed = home / directory
    add_session(removed, [*calls, f"wc {removed}/README.md"], branch=branch)
    history = load_checked(shop)
    assert list_subjects(history) == [*calls, f"wc {shop}/README.md"]
    assert collect_session_directories(history) == {str(shop)}
    assert str(removed) in history.checkouts
    assert not history.ambiguous_matches


def test_a_tool_directory_that_is_a_repository_itself(home, shop, add_session, load_checked):
    create_repository(home / ".codex", ["config.toml"])
    add_session(home / ".codex/worktrees/1f2e/shop", ["ls"])
    assert list_subjects(load_checked(shop)) == ["ls"]


def test_a_worktree_that_the_history_made(home, shop, add_session, load_checked):
    add_session(shop, ["cd web && git worktree add -b x ../../spike main"], days_ago=2)
    add_session(shop, ["git -C ../blog worktree add ../draft"], days_ago=2)
    add_session(home / "spike", ["make ours"])
    add_session(home / "draft", ["make theirs"])
    history = load_checked(shop)
    assert list_subjects(history)[2:] == ["make ours"]
    assert f"{home}/spike" in history.checkouts


def test_residual_files_of_a_removed_worktree(home, shop, add_session, load_checked):
    (home / "shop-wt/node_modules").mkdir(parents=True)
    add_session(home / "shop-wt", make_read_calls(home / "shop-wt"))
    assert collect_session_directories(load_checked(shop)) == {str(shop)}
    assert find_project_roots() == [str(shop)]


def test_a_session_that_moved_into_a_worktree_that_is_gone(shop, add_session, load_checked):
    inner = shop / ".claude/worktrees/agent-1"
    add_session(shop, [{"command": f"cat {inner}/a.txt", "cwd": inner / "web"}, f"ls {inner}"])
    inside, outside = load_checked(shop).calls
    assert (inside.subject, inside.cwd) == (f"cat {shop}/a.txt", f"{shop}/web")
    assert outside.subject == f"ls {inner}"


@pytest.mark.parametrize("bare", ["store/.bare", "store/repo.git", "store/store.git"])
@pytest.mark.parametrize("has_pointer", [False, True])
def test_a_bare_repository(home, tmp_path, load_checked, bare, has_pointer):
    run_git(home, "clone", "--bare", create_repository(tmp_path / "origin"), bare)
    if has_pointer:
        (home / "store/.git").write_text(f"gitdir: {home / bare}\n")
    main, existing, removed = (home / "store" / name for name in ("main", "live", "gone"))
    for worktree in (main, existing):
        run_git(home / bare, "worktree", "add", "--detach", worktree)
    for directory in (main, main, existing, removed):
        write_session(home, directory, [f"ls {directory}"])
    history = load_checked(main)
    assert sorted(list_subjects(history)) == [f"ls {existing}", *[f"ls {main}"] * 3]
    assert find_project_roots() == [str(main)]


def test_a_submodule_of_a_worktree_is_another_project(home, shop):
    (home / "wt/lib").mkdir(parents=True)
    (home / "wt/lib/.git").write_text(f"gitdir: {shop}/.git/worktrees/wt/modules/lib\n")
    assert worktrees.find_main_checkout(f"{home}/wt/lib") == f"{home}/wt/lib"


@pytest.mark.parametrize("remote", ["https://me@forge.example/Team/shop", REMOTE, None])
def test_a_second_clone(home, shop, add_session, remote):
    clone = create_repository(home / "review", remote=remote or str(shop))
    add_session(clone / "web", [make_read_call(clone / "a.txt")])
    history = load_history(str(shop))
    assert (collect_session_directories(history), list_subjects(history)) == (
        {f"{shop}/web"},
        [f"{shop}/a.txt"],
    )
    assert str(clone) in history.checkouts
    assert [len(history.calls) for history in load_all_histories().values()] == [1, 0]


def test_checkouts_that_were_only_visited(home, shop, add_session):
    clone = create_repository(home / "review", remote=REMOTE)
    other = create_repository(home / "blog")
    tools = home / ".cursor/worktrees"
    directories = [clone, other, tools / "shop/one", tools / "blog/one", shop / ".worktrees/two"]
    add_session(shop, [make_read_call(directory / "web/cart.ts") for directory in directories])
    checkouts = {shop, clone, tools / "shop", shop / ".worktrees/two"}
    assert set(load_history(str(shop)).checkouts) == set(map(str, checkouts))


def test_a_project_with_the_same_name_and_files_but_another_remote(home, shop, add_session):
    namesake = create_repository(home / "other/shop", remote="git@forge.example:other/shop.git")
    add_session(namesake, make_read_calls(namesake))
    history = load_history(str(shop))
    assert (history.calls, history.ambiguous_matches) == ([], ())


def test_a_link(home, shop, add_session):
    (home / "link").symlink_to(shop)
    add_session(home / "link/web", [make_read_call(home / "link/a.txt")])
    history = load_history(str(shop))
    assert (collect_session_directories(history), list_subjects(history)) == (
        {f"{shop}/web"},
        [f"{shop}/a.txt"],
    )
    assert find_project_roots() == [str(shop)]


@pytest.mark.parametrize("old", ["/Users/kim/old-name", "/workspaces/shop", "/app", "D:/work/x"])
@pytest.mark.parametrize("subdirectory", ["", "/web"])
def test_another_path_is_matched_by_its_files(shop, add_session, load_checked, old, subdirectory):
    add_session(old + subdirectory, make_read_calls(old))
    history = load_checked(shop)
    assert collect_session_directories(history) == {f"{shop}{subdirectory}"}
    assert list_subjects(history) == [f"{shop}/{name}" for name in FILES]


def test_a_commit_shows_whose_session_it_was(home, shop, add_session, load_checked):
    commit_output = f"[main {run_git(shop, 'rev-parse', '--short', 'HEAD')}] Start"
    use = make_tool_use("a", "Bash", {"command": "git commit"})
    records = [
        make_record("assistant", [use], cwd="/x"),
        make_record("user", [make_tool_result("a", commit_output)]),
    ]
    write_records(home / ".claude/projects/-x/s.jsonl", records)
    assert list_subjects(load_checked(shop)) == ["git commit"]


def test_projects_that_shared_a_path_in_containers_are_told_apart(home, shop, add_session):
    blog = create_repository(home / "blog", [*OTHER_FILES, "posts/three.md"])
    add_session(blog, [])
    add_session("/app", make_read_calls("/app"))
    add_session("/app", make_read_calls("/app", [*OTHER_FILES, "posts/three.md"]))
    add_session("/app", ["ls"])
    assert len(load_history(str(shop)).calls) == len(FILES)
    assert [len(history.calls) for history in load_all_histories().values()] == [5, len(FILES)]


@pytest.mark.parametrize(
    ("directory", "files", "branch"),
    [
        ("shop-admin", OTHER_FILES, "topic"),
        ("old/shop", OTHER_FILES, "main"),
        ("blog", ["README.md"], "main"),
        ("blog", OTHER_FILES, "topic"),
        ("conductor/workspaces/blog/shop-window", OTHER_FILES, "main"),
        ("conductor/workspaces/shop/lisbon", OTHER_FILES, "main"),
    ],
)
def test_another_deleted_project_is_not_matched(home, shop, add_session, directory, files, branch):
    run_git(shop, "branch", "topic")
    add_session(home / directory, make_read_calls(home / directory, files), branch=branch)
    history = load_history(str(shop))
    assert (history.calls, history.ambiguous_matches) == ([], ())


def test_the_removed_worktree_of_a_project_with_a_longer_name(home, shop, add_session):
    admin = create_repository(home / "shop-admin")
    run_git(admin, "branch", "topic")
    add_session(admin, [])
    add_session(home / "shop-admin-wt", ["cat a.txt"], branch="topic")
    assert load_history(str(shop)).calls == []
    assert list_subjects(load_history(str(admin))) == ["cat a.txt"]


def test_equal_scores_for_two_projects_are_ambiguous(home, shop, add_session):
    add_session(create_repository(home / "fork"), [])
    add_session("/Users/kim/copy", make_read_calls("/Users/kim/copy"))
    histories = [load_history(str(shop)), *load_all_histories().values()]
    assert [(len(history.calls), len(history.ambiguous_matches)) for history in histories] == [
        (0, 1)
    ] * 3


def test_an_ambiguous_match_is_reported_and_can_be_added(home, shop, add_session):
    removed = home / "shop-2"
    path = add_session(removed, [f"ls {removed}/web"])
    history = load_history(str(shop))
    assert history.calls == []
    assert history.ambiguous_matches == (
        AmbiguousMatch(str(removed), str(path.parent), 1, ("name",)),
    )
    history = load_history(str(shop), extra_directories=[str(removed)])
    assert (list_subjects(history), history.ambiguous_matches) == ([f"ls {shop}/web"], ())
    with pytest.raises(UserError, match=r"No session .* started in /nowhere"):
        load_history(str(shop), extra_directories=["/nowhere"])


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        ("cd /Users/kim/code/shop && ls", "cd {root} && ls"),
        ('cat "/Users/kim/code/shop/a.txt" ~/code/shop/b', 'cat "{root}/a.txt" {root}/b'),
        ("ls $HOME/code/shop --at=/Users/kim/code/shop/web", "ls {root} --at={root}/web"),
        ("ls /Users/kim/code/shop-2 ~/.ssh", "ls {home}/code/shop-2 ~/.ssh"),
        (
            "ls /Users/kimberly /mnt/Users/kim/code/shop",
            "ls /Users/kimberly /mnt/Users/kim/code/shop",
        ),
        ("cat /private/tmp/claude-501/-Users-kim-code-shop/s/x", "cat {temp}/{name}/s/x"),
        ("ls /Users/kim/.claude/projects/-Users-kim-code-shop/memory", "ls {stored}/{name}/memory"),
        ("ls /Users/kim/.claude/projects/-Users-kim-blog", "ls {stored}/-Users-kim-blog"),
    ],
)
def test_commands_from_another_machine(home, tmp_path, shop, recorded, expected):
    path = write_session(tmp_path, "/Users/kim/code/shop", [recorded])
    directories = {
        "temp": config_paths.get_client_temp_dir(),
        "stored": config_paths.get_transcripts_dir(),
    }
    expected = expected.format(
        root=shop, home=home, name=config_paths.encode_project_path(str(shop)), **directories
    )
    assert list_subjects(load_history(str(shop), [str(path)])) == [expected]


def test_a_root_that_needs_quotes(home, tmp_path):
    root = create_repository(home / "kim's shop")
    commands = ["ls /app/web", 'ls "/app/web"', "ls '/app/web'"]
    history = load_history(str(root), [str(write_session(tmp_path, "/app", commands))])
    for command in list_subjects(history):
        assert subprocess.run(["sh", "-c", command], capture_output=True).stdout.startswith(b"cart")


@pytest.mark.parametrize("start", ["/Users/kim", "/"])
def test_a_home_directory_is_never_mapped_to_the_project(home, tmp_path, shop, start):
    path = write_session(tmp_path, start, ["cat /Users/kim/.ssh/config /etc/hosts"])
    [call] = load_history(str(shop), [str(path)]).calls
    assert call.session_directory == str(shop)
    assert str(shop) not in call.subject


def test_a_windows_session(home, tmp_path, shop):
    calls = [
        make_read_call(r"c:\users\kim\Code\Shop\web\cart.ts"),
        make_read_call(r"C:\Users\Kim\notes.txt"),
        make_read_call(r"C:\Users\Kim\AppData\Local\Temp\claude\C--Users-Kim-Code-Shop\s\out.txt"),
        r'cat "C:\Users\Kim\Code\Shop\lib\tax.py"',
        "cd /c/Users/Kim/Code/Shop/web && ls C:/users/kim/code/shop",
        {"command": "ls", "cwd": r"c:\Users\Kim\Code\Shop\web"},
    ]
    path = write_session(tmp_path, r"C:\Users\Kim\Code\Shop", calls)
    history = load_history(str(shop), [str(path)])
    assert list_subjects(history) == [
        f"{shop}/web/cart.ts",
        f"{home}/notes.txt",
        f"{config_paths.get_client_temp_dir()}/{config_paths.encode_project_path(str(shop))}/s/out.txt",
        f'cat "{shop}/lib/tax.py"',
        f"cd {shop}/web && ls {shop}",
        "ls",
    ]
    assert history.calls[-1].cwd == f"{shop}/web"
