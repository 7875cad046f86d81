"""The grant `pull-requests`: opening, editing and commenting, in this repository only."""

import os
import re
from collections.abc import Iterator

from allowminer.analysis.result import TOKEN, ExecutedCommand
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.evidence.repository import Repository
from allowminer.evidence.secret_content import iter_posted_sources
from allowminer.evidence.secret_scanner import SecretScanner
from allowminer.grants.bot_commands import has_bot_command
from allowminer.grants.requirements import Requirement, make_out_of_bounds_error
from allowminer.lazy_regex import compile_lazily
from allowminer.redaction import has_secret

MAX_BODY_BYTES = 200_000

_REPOSITORY_OPTIONS = ("-R", "--repo")
_FILE_OPTIONS = ("-F", "--body-file")
_LABEL_OPTIONS = ("-l", "--label", "--add-label", "--remove-label")
# Suffixes of the options whose value, such as `@me` or `.url`, is no published text.
_NON_TEXT_OPTIONS = ("-a", "-r", "assignee", "reviewer", "-q", "--jq")
_BODY_OPTIONS = "-R --repo -b --body -F --body-file"
_CREATE_OPTIONS = f"""{_BODY_OPTIONS} -t --title -l --label -a --assignee -m --milestone -p
    --project -T --template"""
_EDIT_OPTIONS = f"""{_BODY_OPTIONS} -t --title -m --milestone --remove-milestone --add-label
    --remove-label --add-assignee --remove-assignee --add-project --remove-project"""
_COMMENT_OPTIONS = f"{_BODY_OPTIONS} --edit-last --create-if-none"
_GITLAB_OPTIONS = (
    "-R --repo -t --title -d --description -l --label -a --assignee -m --milestone -y --yes"
)
# The options allowed for each command.
ALLOWED_OPTIONS = {
    "gh pr create": f"""{_CREATE_OPTIONS} -B --base -H --head -d --draft -r --reviewer -f --fill
        --fill-first --fill-verbose --no-maintainer-edit""",
    "gh pr edit": f"{_EDIT_OPTIONS} -B --base --add-reviewer --remove-reviewer",
    "gh pr comment": _COMMENT_OPTIONS,
    "gh pr review": f"{_BODY_OPTIONS} -c --comment",
    "gh pr ready": "-R --repo --undo",
    "gh issue create": _CREATE_OPTIONS,
    "gh issue edit": _EDIT_OPTIONS,
    "gh issue comment": _COMMENT_OPTIONS,
    "glab mr create": f"{_GITLAB_OPTIONS} -b --target-branch -s --source-branch --draft --reviewer",
    "glab mr update": f"{_GITLAB_OPTIONS} --target-branch --draft --ready --reviewer",
    "glab mr note": "-R --repo -m --message",
    "glab issue create": _GITLAB_OPTIONS,
    "glab issue update": _GITLAB_OPTIONS,
    "glab issue note": "-R --repo -m --message",
}

_API_OPTIONS = frozenset(
    "-X --method -f --raw-field -F --field -q --jq --silent -i --include".split()
)
_API_FIELD_OPTIONS = ("-f", "--raw-field", "-F", "--field")
_API_FIELDS = frozenset(
    """body title head base draft milestone labels[] assignees[] in_reply_to commit_id path line
    side start_line start_side""".split()
)
_API_ENDPOINT = compile_lazily(
    r"/?repos/([^/]+/[^/]+)/(?:issues|pulls)"
    r"(?:/\d+(?:/comments(?:/\d+/replies)?)?|/comments/\d+(?:/replies)?)?"
)


def check_pull_request(
    command: ExecutedCommand, call: BashCall, repository: Repository
) -> list[Requirement]:
    """Return the requirements of `command`, which is in `ALLOWED_OPTIONS`, or raise."""
    name = get_command_name(command) or ""
    arguments = command.invocation.arguments
    if name == "gh pr review" and {"-c", "--comment"}.isdisjoint(command.words):
        raise make_out_of_bounds_error("a review that is more than a comment")
    for option, value in arguments.option_pairs:
        if option not in ALLOWED_OPTIONS[name].split():
            raise make_out_of_bounds_error(f"`{name}` with {option}")
        if option in _REPOSITORY_OPTIONS:
            _check_repository(value or "", repository)
    for operand in arguments.operands:
        if "://" in operand or "#" in operand[1:]:
            _check_repository(re.split(r"/(?:pull|issues|-)/|#", operand)[0], repository)
    files = [value or "" for option, value in arguments.option_pairs if option in _FILE_OPTIONS]
    _check_published_text(command, call, files)
    requirements = [Requirement("pull-requests", command=name)]
    for option, value in arguments.option_pairs:
        if option in _LABEL_OPTIONS:
            change = "remove" if option == "--remove-label" else "add"
            requirements += _list_label_requirements(change, value or "", name)
    return requirements


def check_api_call(
    command: ExecutedCommand, call: BashCall, repository: Repository
) -> list[Requirement]:
    """Return the requirement of a `gh api` call that writes, or raise if no grant covers it."""
    arguments = command.invocation.arguments
    endpoint = _API_ENDPOINT.fullmatch(" ".join(arguments.operands).replace(TOKEN, "0"))
    if not endpoint:
        raise make_out_of_bounds_error("this change through `gh api`")
    if endpoint[1] not in ("{owner}/{repo}", ":owner/:repo"):
        _check_repository(endpoint[1], repository)
    requirements = [Requirement("pull-requests", command="gh api")]
    for option, value in arguments.option_pairs:
        field = (value or "").partition("=")[0]
        if option not in _API_OPTIONS:
            raise make_out_of_bounds_error(f"a change through `gh api` with {option}")
        if option in ("-X", "--method") and (value or "").upper() not in ("POST", "PATCH"):
            raise make_out_of_bounds_error(f"a {value} request through `gh api`")
        if option in _API_FIELD_OPTIONS and field not in _API_FIELDS:
            raise make_out_of_bounds_error(f"setting `{field}` through `gh api`")
        if field == "labels[]":
            if not endpoint[0].endswith("/issues"):
                raise make_out_of_bounds_error("replacing all labels through `gh api`")
            label = (value or "").partition("=")[2]
            requirements += _list_label_requirements("add", label, "gh api")
    values = [
        value or "" for option, value in arguments.option_pairs if option in ("-F", "--field")
    ]
    files = [value.partition("=@")[2] for value in values if "=@" in value]
    _check_published_text(command, call, files)
    return requirements


def _list_label_requirements(change: str, labels: str, command_name: str) -> list[Requirement]:
    """Return a requirement for each of the comma-separated `labels`. `change` is add or remove."""
    if not labels.isprintable() or labels.startswith("@"):
        raise make_out_of_bounds_error("a label that is computed")
    return [
        Requirement("pull-request-label", f"{change} {label.strip().lower()}", command_name)
        for label in labels.split(",")
        if label.strip()
    ]


def _check_repository(text: str, repository: Repository) -> None:
    """Raise unless `text`, a URL or `[HOST/]OWNER/NAME`, names a remote of `repository`."""
    target = _normalize_remote_url(text)
    for urls in repository.remotes.values():
        for remote in map(_normalize_remote_url, urls):
            if target in (remote, remote.partition("/")[2]):
                return
    raise make_out_of_bounds_error("changes in another repository")


def _normalize_remote_url(url: str) -> str:
    """Return `github.com/o/r` for both `git@github.com:o/r.git` and `https://github.com/o/r`."""
    location = re.sub(r"^(?:\w+://)?(?:[^/@]*@)?", "", url.lower())
    return re.sub(r":(?:\d+/)?", "/", location, count=1).removesuffix("/").removesuffix(".git")


def _check_published_text(command: ExecutedCommand, call: BashCall, files: list[str]) -> None:
    for name in files:
        if os.path.splitext(name)[1] not in ("", ".md", ".txt", ".markdown"):
            raise make_out_of_bounds_error(f"publishing {name}, which is no text file")
    words = [get_command_name(command) or "", *command.invocation.arguments.operands]
    is_comment = any("comment" in word or word.endswith((" note", " review")) for word in words)
    for text in _iter_published_texts(command, call, files):
        if has_secret(text):
            raise make_out_of_bounds_error("text that holds a secret")
        if has_bot_command(text, is_comment=is_comment):
            raise make_out_of_bounds_error("text that reads as a command to a bot")


def _iter_published_texts(
    command: ExecutedCommand, call: BashCall, files: list[str]
) -> Iterator[str]:
    """Yield each known text that `command` may publish. `files` are its body files."""
    for option, value in command.invocation.arguments.option_pairs:
        is_file = option in (*_FILE_OPTIONS, "--field") and (value or "").split("=@")[-1] in files
        if not is_file and not option.endswith(_NON_TEXT_OPTIONS):
            yield (value or "").removeprefix("body=")
    for source in iter_posted_sources(command, call):
        if source.kind not in ("text", "file"):
            raise make_out_of_bounds_error(f"publishing text from {source.value}")
        if source.kind == "text" and source.value not in command.words:
            yield source.value
        elif source.kind == "file" and call.check_filesystem and os.path.isfile(source.value):
            if os.path.getsize(source.value) > MAX_BODY_BYTES:
                raise make_out_of_bounds_error(f"a text of more than {MAX_BODY_BYTES:,} bytes")
            yield SecretScanner(call).read_text(source.value)
