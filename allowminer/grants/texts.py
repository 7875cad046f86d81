"""The texts that describe each kind of grant to the user. The hook does not load them."""

import re
import shlex

from allowminer.named_tuple import NamedTuple


class GrantTexts(NamedTuple):
    """The texts of one kind of grant. `{subject}` stands for the subject of the policy line."""

    description: str  # what it lets Claude do
    worst_case: str  # the most damage that it permits
    category_description: str = ""  # replaces `description` if a subject narrows it to a category
    summary: str = ""  # its title in the checklist, if the description is too long for that
    group: str = ""  # its heading in the checklist, if it has its own
    example: str = ""  # a command that it applies to
    usage: str = ""  # the message for an invalid subject


_EXAMPLE_VALUES = {"NUMBER": "1", "PATH": "example.txt", "TEXT": "'a b'", "*": "1"}
_TARGET_NOUNS = {
    "ssh": "SSH host",
    "kubectl": "Kubernetes context",
    "container": "container",
    "db": "database",
}
_LIMIT_WORST_CASE = "Nothing: it allows no command."

# By the keys of `grant.SPECS`.
TEXTS = {
    "read-project": GrantTexts(
        "Read this project with Unix tools, git and the code host's CLI.",
        "It can print a secret that is committed, or that allowminer does not recognize.",
        category_description="Read this project with the {subject} tools.",
    ),
    "run-checks": GrantTexts(
        "Run this project's tests, builds, linters and formatters.",
        "They run the project's code, which Claude can edit.",
        category_description="Run the tests, builds and other checks of the {subject} tools.",
    ),
    "everyday-git": GrantTexts(
        "Use everyday git: add, commit, branch, switch, stash, fetch, merge, rebase and worktrees.",
        "It can rewrite local commits, which the reflog keeps. It discards no work.",
        summary="Use everyday git, such as add, commit, switch, stash and rebase",
    ),
    "temporary-files": GrantTexts(
        "Write, read and remove temporary files.",
        "It can overwrite or remove a file of yours in the temporary folder.",
    ),
    "read-with-python": GrantTexts(
        "Run Python that only reads this project and prints.",
        "It can print any file that `cat` may print.",
    ),
    "shell-edits": GrantTexts(
        "Create folders, and edit files with shell commands where Claude may already edit them.",
        "It can overwrite or remove a file that Claude's own Edit tool could overwrite.",
        summary="Edit files with shell commands, where Claude may already edit them",
    ),
    "read-dependencies": GrantTexts(
        "Read the source of installed dependencies outside the project.",
        "It can print any installed package, including the private ones of other projects.",
    ),
    "run-script": GrantTexts(
        "Run `{subject}`, with exactly these arguments.",
        "allowminer can read only part of this script. "
        "It runs the project's code, which Claude can edit.",
        group="Scripts that allowminer can only partly read",
        example="{subject}",
    ),
    "read-with": GrantTexts(
        "Run the `{subject}` commands that only read.",
        "It can list and describe whatever `{subject}` has access to.",
        usage="needs the name of a cloud or container tool, as in `read-with: docker`",
    ),
    "run": GrantTexts(
        "Run `{subject}` in its safe forms{options}.",
        "No more than a test can do. A risky option or argument still brings a prompt.",
        example="{subject}",
    ),
    "set": GrantTexts(
        "Set `{subject}`, and no other value, for a command that is otherwise approved.",
        "Any approved command can be run with this setting.",
        usage="needs a name and a value, as in `set: DB=shop_test`",
        group="Environment settings",
    ),
    "localhost-page": GrantTexts(
        "Fetch {subject}, and no other page of that app.",
        "Whatever your app does when this page is asked for.",
        group="Pages of your app on localhost",
        example="curl {quoted_subject}",
    ),
    "push-branches": GrantTexts(
        "Push my branches to {subject}: never the default branch, a release branch or tags.",
        "Others see the commits, and CI runs them.",
        example="git push {subject} topic",
    ),
    "pull-requests": GrantTexts(
        "Open, edit and comment on this repository's pull requests and issues.",
        "Text is published under your name. It never merges, closes, approves or deletes.",
        example="gh pr create --fill",
        summary="Open, edit and comment on pull requests and issues",
    ),
    "pull-request-label": GrantTexts(
        "With `pull-requests`, make this change of labels: {subject}.",
        "Whatever your workflows and bots do when this label changes.",
        usage="needs `add` or `remove` and one label, as in `pull-request-label: add bug`",
        group="Optional: labels of pull requests and issues",
    ),
    "run-program": GrantTexts(
        "Run `{subject}`{options}, with no other subcommand or option.",
        "Whatever this program does: allowminer cannot see into it.",
        group="Optional: this project's own programs, and unknown tools",
        example="{subject}",
    ),
    "vouch-for": GrantTexts(
        "Run `{subject}`, with exactly these arguments, until the task's definition changes.",
        "Whatever this task does: you vouch for it. It can load code that Claude can edit.",
        usage="needs the digest that `allowminer allow` writes when it is given the task's command",
        group="Tasks that you vouch for",
    ),
    "dev-servers": GrantTexts(
        "Start this project's server and background jobs, and stop what the same call started.",
        "The server runs the project's code with its settings. It can outlive the call, "
        "and some servers listen on every interface.",
        summary="Start this project's dev server, and stop what the same call started",
    ),
    "run-project-code": GrantTexts(
        "Run inline and scratch Python or JavaScript that uses this project's modules and "
        "dependencies, and programs that the same command builds from it.",
        "Whatever that code does, as in a test. Text that visibly deletes, starts a process, "
        "sends data or reads a secret is not covered.",
        summary="Run inline and scratch code that uses this project's modules",
    ),
    "localhost-requests": GrantTexts(
        "Fetch pages from my apps on localhost, except those named like an action or a secret.",
        "Whatever your app does when a page is asked for, and wherever it redirects.",
        summary="Fetch pages from my apps on localhost",
    ),
    "localhost-write": GrantTexts(
        "Send `{subject}`, and no other method, path or fields.",
        "The request can change your app's data, and whatever that app can reach.",
        usage="needs a method other than DELETE and an address, "
        "as in `localhost-write: PUT localhost:3000/api/orders/*`",
        group="Optional: requests that write to your app on localhost",
        example="curl -d '' -X {subject}",
    ),
    "fetch-from": GrantTexts(
        "Fetch pages from {subject}.",
        "The address that Claude asks for is seen by that host, and Claude reads the answer.",
        usage="needs the name of one host, as in `fetch-from: docs.rs`",
        group="Optional: hosts to fetch pages from",
        example="curl https://{subject}/",
    ),
    "install-listed": GrantTexts(
        "Install the packages that the manifest or lock file already lists.",
        "Their install scripts run, and Claude can add a package by editing the manifest.",
    ),
    "read-folder": GrantTexts(
        "Read the folder {subject}.",
        "Claude sees all but the secret files there, and git obeys that folder's settings.",
        usage="needs a whole path, or one that starts with `~/`",
        group="Optional: folders to read outside the project",
    ),
    "read-target": GrantTexts(
        "Run commands and SQL that only read on {subject}.",
        "Claude sees the logs, processes and rows there, which may be private or hold a secret.",
        usage="needs `ssh:HOST`, `kubectl:CONTEXT`, `container:NAME` or `db:NAME`",
        group="Optional: hosts, clusters, containers and databases to read from",
    ),
    "never-run": GrantTexts(
        "Never approve `{subject}`.",
        _LIMIT_WORST_CASE,
        usage="needs one command, as in `never-run: git commit --amend`",
        example="{subject} x",
    ),
    "never-push": GrantTexts(
        "Never approve a push to the branch {subject}.",
        _LIMIT_WORST_CASE,
        usage="needs one branch name or glob, as in `never-push: team/*`",
        example="git push origin {subject}",
    ),
    "ask-before": GrantTexts(
        "Ask before data is destroyed or a secret gets out.",
        "A prompt that was not needed, which stops an unattended session.",
        usage="needs `data-loss` or `secret-exposure`. Until it is corrected, both are on",
        group="Safeguards: the hook asks, in every mode",
    ),
}

# For a `run` grant of these programs, "its safe forms" would be too vague.
_RUN_TEXTS = {
    "curl": TEXTS["run"]._replace(
        description="Fetch pages from localhost with `curl`{options}.",
        worst_case="Whatever your app does when a page is asked for.",
    ),
    "sqlite3": TEXTS["run"]._replace(
        description="Run `sqlite3` queries that only read{options}.",
        worst_case="It can print whatever a database in the project holds.",
    ),
}

# By the subject of the `ask-before` line.
_SAFEGUARD_TEXTS = {
    "data-loss": TEXTS["ask-before"]._replace(
        description="Ask before work, a volume, a database or infrastructure is destroyed."
    ),
    "secret-exposure": TEXTS["ask-before"]._replace(
        description="Ask before a secret is committed, pushed, posted or uploaded."
    ),
}


def get_texts(kind: str, subject: str | None) -> GrantTexts:
    """Return the texts of the grant with `kind` and `subject`."""
    if kind == "run" and subject in _RUN_TEXTS:
        return _RUN_TEXTS[subject]
    if kind == "ask-before" and subject in _SAFEGUARD_TEXTS:
        return _SAFEGUARD_TEXTS[subject]
    return TEXTS[kind]


def format_target_summary(subject: str) -> str:
    """Return the title in the checklist of the `read-target` grant with `subject`."""
    target_kind, _, name = subject.partition(":")
    return f"Read from the {_TARGET_NOUNS.get(target_kind, 'target')} {name}, and change nothing"


def format_example(kind: str, subject: str) -> str:
    """Return a command that the grant with `kind` and `subject` applies to, or an empty string."""
    if kind in ("run-program", "localhost-write"):
        subject = re.sub(
            r"(?<=[ =/])(?:NUMBER|PATH|TEXT|\*)(?![\w=])",
            lambda match: _EXAMPLE_VALUES[match[0]],
            subject,
        )
        subject = re.sub(r"\{([^|}]+)\|\S*\}", r"\1", subject).replace(" <words>", "")
        subject = subject.replace("<id>", "0a1b2c3d4e5f6g").replace("<name>", "example")
    return TEXTS[kind].example.format(subject=subject, quoted_subject=shlex.quote(subject))
