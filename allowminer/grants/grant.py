"""A grant is one line of the hook's policy, such as `push-branches` or `fetch-from: docs.rs`.

To add a kind of grant, add its rows to `SPECS` and to `texts.TEXTS`, and a check that returns a
`Requirement` for it.
"""

import os
import re
from collections.abc import Callable, Iterable
from typing import Literal

from allowminer import config_paths
from allowminer.catalog.risk import Risk
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.grants.texts import (
    GrantTexts,
    format_example,
    format_target_summary,
    get_texts,
)
lazy from allowminer.heuristics.keywords import (
    has_risky_action,
    is_trigger_label,
    list_action_words,
)

EVERY_PROJECT = "*"
TASK_DIGEST_SEPARATOR = " # definition "  # between the command and the digest of a `vouch-for` line
DANGEROUS_TASK_LABEL = ", dangerous"  # after that digest
ANY_OPTION = "*"  # any option that the catalog does not list as risky


class GrantSpec(NamedTuple):
    """The behavior of one kind of grant."""

    risk: Risk
    # A default grant is preselected. A limit excludes commands from the other grants.
    # A safeguard makes the hook ask.
    role: Literal["default", "optional", "limit", "safeguard"] = "default"
    is_initial: bool = True  # a default grant with no subject is offered even with no history
    requires_subject: bool = False
    default_subject: str = ""  # if set, the subject is optional, and texts use this in its absence
    subject_pattern: str = ""  # a regular expression that matches the start of a valid subject
    # Takes the subjects of a grant and of a requirement. The default is equality.
    subject_matcher: Callable[[str, str], bool] | None = None
    # The catalog categories that an optional subject can narrow it to, as in `run-checks: node`.
    categories: tuple[str, ...] = ()
    has_many_commands: bool = False  # so a rejection excludes one command, not the grant
    downloads: bool = False


def expand_directory(subject: str) -> str:
    """Return the normalized path that the `subject` of a `read-folder` line names."""
    return to_posix_path(os.path.normpath(os.path.expanduser(subject)))


def _is_path_covered(subject: str, path: str) -> bool:
    directory = expand_directory(subject)
    return is_subpath(path, directory) and not is_subpath(
        to_posix_path(config_paths.get_home_dir()), directory
    )


# In the order in which grants are listed and stored.
SPECS = {
    "read-project": GrantSpec("read", categories=("unix", "git", "forge"), has_many_commands=True),
    "run-checks": GrantSpec(
        "project",
        categories=(*"apple dotnet elixir go jvm native node php python ruby rust tasks".split(),),
        has_many_commands=True,
    ),
    "everyday-git": GrantSpec("project", has_many_commands=True),
    "temporary-files": GrantSpec("project"),
    "read-with-python": GrantSpec("read"),
    "shell-edits": GrantSpec("project"),
    "read-dependencies": GrantSpec("read", is_initial=False),
    "run-script": GrantSpec("project", requires_subject=True),
    "read-with": GrantSpec("read", requires_subject=True),
    "run": GrantSpec("project", requires_subject=True),
    "set": GrantSpec("project", requires_subject=True, subject_pattern=r"[^\s=]+="),
    "localhost-page": GrantSpec("read", requires_subject=True),
    "push-branches": GrantSpec("external", role="optional", default_subject="origin"),
    "pull-requests": GrantSpec("external", role="optional"),
    "pull-request-label": GrantSpec(
        "external",
        role="optional",
        requires_subject=True,
        subject_pattern=r"(?:add|remove) [^\s,][^,]*\Z",
        subject_matcher=lambda subject, change: subject.lower() == change,
    ),
    "run-program": GrantSpec("unknown", role="optional", requires_subject=True),
    "vouch-for": GrantSpec(
        "external",
        role="optional",
        requires_subject=True,
        subject_pattern=rf".+{TASK_DIGEST_SEPARATOR}[\da-f]+(?:{DANGEROUS_TASK_LABEL})?\Z",
    ),
    "dev-servers": GrantSpec("unknown", role="optional"),
    "run-project-code": GrantSpec("unknown", role="optional"),
    "localhost-requests": GrantSpec("external", role="optional"),
    "localhost-write": GrantSpec(
        "external",
        role="optional",
        requires_subject=True,
        subject_pattern=r"(?:GET|HEAD|POST|PUT|PATCH|OPTIONS) localhost(?::\d+)?(?:[/?]\S*)?"
        r"(?: -d \S+)*\Z",
    ),
    "fetch-from": GrantSpec(
        "external",
        role="optional",
        requires_subject=True,
        subject_pattern=r"[\w.-]+(?::\d+)?\Z",
        subject_matcher=lambda subject, host: subject.lower() == host,
        downloads=True,
    ),
    "install-listed": GrantSpec("external", role="optional", downloads=True),
    "read-folder": GrantSpec(
        "read", role="optional", requires_subject=True, subject_matcher=_is_path_covered
    ),
    "read-target": GrantSpec(
        "external",
        role="optional",
        requires_subject=True,
        subject_pattern=r"(?:ssh|kubectl|container|db):\S",
    ),
    "never-run": GrantSpec("read", role="limit", requires_subject=True),
    "never-push": GrantSpec("read", role="limit", requires_subject=True),
    "ask-before": GrantSpec(
        "read",
        role="safeguard",
        requires_subject=True,
        subject_pattern=r"(?:data-loss|secret-exposure)\Z",
    ),
}
LIMIT_KINDS = tuple(kind for kind, spec in SPECS.items() if spec.role == "limit")
SAFEGUARD_SUBJECTS = ("data-loss", "secret-exposure")
_READ_ONLY_RUN_SUBJECTS = ("curl", "sqlite3")  # their safe forms only read


class Grant(NamedTuple):
    kind: str  # a key of `SPECS`
    subject: str | None = None  # the command, setting, host, directory or branch
    options: tuple[str, ...] = ()  # the options that a `run` or `run-program` grant permits

    @property
    def spec(self) -> GrantSpec:
        return SPECS[self.kind]

    @property
    def texts(self) -> GrantTexts:
        return get_texts(self.kind, self.subject)

    @property
    def text(self) -> str:
        """Its line in the policy."""
        if self.subject is None:
            return self.kind
        if self.kind == "run-program":
            return " ".join([f"run-program: {self.subject}", *map("[{}]".format, self.options)])
        if self.kind != "run" or self.options == (ANY_OPTION,):
            return f"{self.kind}: {self.subject}"
        options = " ".join(f"[{option}]" for option in self.options)
        return f"run: {self.subject} {options or '[]'}"

    @property
    def kind_index(self) -> int:
        """The position of its kind in listings."""
        return list(SPECS).index(self.kind)

    @property
    def is_optional(self) -> bool:
        return self.spec.role == "optional"

    @property
    def is_limit(self) -> bool:
        return self.kind in LIMIT_KINDS

    @property
    def is_safeguard(self) -> bool:
        return self.spec.role == "safeguard"

    @property
    def description(self) -> str:
        if self.kind == "run-program":
            optional = f", also with {', '.join(self.options)}" if self.options else ""
            return self.texts.description.format(subject=self.subject, options=optional)
        if self.kind == "vouch-for":
            return self.texts.description.format(subject=get_task_text(self.subject or ""))
        template = (self.subject and self.texts.category_description) or self.texts.description
        return template.format(
            subject=self.subject or self.spec.default_subject,
            options=_describe_options(self.options),
        )

    @property
    def summary(self) -> str:
        """Its title in the checklist."""
        if self.kind == "read-target":
            return format_target_summary(self.subject or "")
        return self.texts.summary or self.description.removesuffix(".")

    @property
    def worst_case(self) -> str:
        return self.texts.worst_case.format(subject=self.subject)

    @property
    def risk(self) -> Risk:
        if self.kind == "run" and self.subject in _READ_ONLY_RUN_SUBJECTS:
            return "read"
        return "dangerous" if self.has_risky_name else self.spec.risk

    @property
    def has_risky_name(self) -> bool:
        """Whether its shape is named like deleting or deploying, so that only a user selects it."""
        if self.kind == "vouch-for":
            return (self.subject or "").endswith(DANGEROUS_TASK_LABEL)
        if self.kind == "pull-request-label":
            return is_trigger_label((self.subject or "").partition(" ")[2])
        if self.kind == "localhost-write":
            route, _, fields = (self.subject or "").partition(" -d ")
            return has_risky_action(route) or bool(list_action_words(fields))
        is_shape = self.kind in ("run-program", "localhost-page")
        return is_shape and has_risky_action(self.subject or "")

    @property
    def example(self) -> str:
        """A command that it applies to, or an empty string."""
        return format_example(self.kind, self.subject or self.spec.default_subject)


def sort_grants(grants: Iterable[Grant]) -> list[Grant]:
    """Return the distinct `grants` in the order of listings and stored files."""
    return sorted(set(grants), key=lambda grant: (grant.kind_index, grant.text))


def get_task_text(subject: str) -> str:
    """Return the command in the `subject` of a `vouch-for` line."""
    return subject.rpartition(TASK_DIGEST_SEPARATOR)[0]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//"))


def _describe_options(options: tuple[str, ...]) -> str:
    if not options:
        return ", with no options"
    names = " ".join(option for option in options if option != ANY_OPTION)
    if not names:
        return ""
    return f", also with {names}" if ANY_OPTION in options else f", with no options but {names}"


def parse_grant(text: str) -> Grant | None:
    """Return the grant or limit in the policy line `text`, or None."""
    kind, _, subject = map(str.strip, text.partition(":"))
    if kind not in SPECS or kind == "ask-before":
        return parse_limit(text) or _parse_safeguard(text)
    if subject and SPECS[kind].default_subject:
        return Grant(kind, subject) if re.fullmatch(r"\w[\w./-]*", subject) else None
    if bool(subject) != SPECS[kind].requires_subject and not SPECS[kind].categories:
        return None
    if kind not in ("run", "run-program"):
        return Grant(kind, subject or None)
    command, bracket, option_text = subject.partition(" [")
    if not bracket:
        return Grant(kind, command, (ANY_OPTION,) if kind == "run" else ())
    return Grant(kind, command, tuple(re.findall(r"\[(.+?)\](?: +|$)", bracket + option_text)))


def _parse_safeguard(line: str) -> Grant | None:
    """Return the safeguard in `line`, whatever its case and punctuation, or None."""
    letters = "".join(filter(str.isalpha, line.lower()))
    if is_comment(line) or not letters.startswith("askb"):
        return None
    for subject in SAFEGUARD_SUBJECTS:
        if letters == "askbefore" + subject.replace("-", ""):
            return Grant("ask-before", subject)
    return Grant("ask-before", line.partition(":")[2].strip() or line.strip())


def parse_limit(line: str) -> Grant | None:
    """Return the limit in `line`, whatever the case and punctuation of its name."""
    if "never" not in line.lower():  # saves the hook compiling the pattern for a safeguard's line
        return None
    match = re.fullmatch(r"(?is)[\s*-]*never[\W_]{0,3}(push|run)(?![\w-])[\s:=\uff1a]*(\S.*)", line)
    if not match or not (subject := match[2].strip(": \t\r\n")):
        return None
    return Grant("never-push" if match[1].lower() == "push" else "never-run", subject)
