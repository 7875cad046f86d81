"""Finds the CI or release configuration that singles out a branch."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
lazy import tomllib

lazy import yaml

from allowminer.evidence.errors import UnsafePathError
from allowminer.evidence.repository import Repository
from allowminer.lazy_regex import compile_lazily
from allowminer.wildcard import match_wildcard

_MAX_CONFIG_BYTES = 2_000_000
# These are also found in the packages of a monorepo.
_PACKAGE_CONFIGS = """.releaserc* release.config.* netlify.toml vercel.json amplify.yml render.yaml
    team-provider-info.json""".split()
_ROOT_CONFIGS = """.github/workflows/*.y*ml .github/release-please.y*ml .gitea/workflows/*.y*ml
    .forgejo/workflows/*.y*ml .gitlab-ci*.y*ml .gitlab/**/*.y*ml ci/**/*.y*ml .ci/**/*.y*ml
    .circleci/*.y*ml *azure-pipelines*.y*ml .azure*/**/*.y*ml .pipelines/**/*.y*ml
    bitbucket-pipelines.yml .buildkite/*.y*ml .travis.yml .drone.yml .woodpecker.y*ml
    .woodpecker/*.y*ml *appveyor.yml .cirrus.yml .semaphore/*.yml codemagic.yaml bitrise.yml
    cloudbuild*.y*ml buildspec*.yml Jenkinsfile* .do/*.yaml .changeset/config.json
    *release-please*.json .release-it.* lerna.json package.json pyproject.toml""".split()
_CONFIG_PATTERNS = (*_ROOT_CONFIGS, *_PACKAGE_CONFIGS)
# The keys under which a manifest configures releases.
_MANIFEST_KEYS = {
    "package.json": ("release", "release-it"),
    "pyproject.toml": ("semantic_release",),
}
_SEMANTIC_RELEASE_DEFAULTS = ("next", "next-major", "beta", "alpha", r"/^\d+(\.(\d+|x))?\.x$/")

_BRANCH_KEY = compile_lazily(
    r"(?i)(?:.*branch(?:es)?(?:[_-]?(?:name|pattern))?|only|trigger|branch_patterns)"
)
# These hold branches that a push does not start, or no branches.
_SKIPPED_KEY = compile_lazily(
    r"pull[_-]request.*|pr|merge_group|ignore|except|exclude|tags|paths|changes|variables"
)
_BRANCH_VARIABLE = (
    r"(?:(?<![a-z])(?<!head_)(?<!base_)(?<!head\.)(?<!base\.)ref(?:_name|_slug)?"
    r"|(?<!target_)(?<!source_)branch(?:_?name)?)\b"
)
_LITERAL = r"""(?:['"]([^'"\n]+)['"]|(/(?:\\.|[^/\n])+/)|([\w*][\w./*-]*))"""
_COMPARISON = compile_lazily(
    rf"""(?i){_BRANCH_VARIABLE}[\]}}>'" ]*(?:[=!]?=~?|,| (?=['"]))\s*{_LITERAL}"""
)
_REVERSED_COMPARISON = compile_lazily(rf"""(?i)['"]([^'"\n]+)['"] *== *[\w.$]*{_BRANCH_VARIABLE}""")
_SUBSTRING_TEST = compile_lazily(
    rf"""(?i)(startsWith|endsWith|contains)\([^,()]*{_BRANCH_VARIABLE}[\]' ]*, *'([^']+)'"""
)
_MEMBERSHIP_TEST = compile_lazily(
    rf"""(?is)contains\( *(?:fromJSON\()?'([^']+)'\)?, *[\w.]*{_BRANCH_VARIABLE}"""
    rf"""|case [^\n]*{_BRANCH_VARIABLE}[}}" ]* in\b(.*?)esac"""
)
_WORD = compile_lazily(r"[\w*][\w./*-]*")


def find_branch_trigger(
    branch: str, revisions: Sequence[str], repository: Repository
) -> str | None:
    """Return the name of a configuration that treats `branch` unlike other branches, or None.

    The files are read from the working tree of `repository`, which must be at the root of its
    checkout, and from `revisions`, because CI runs the configuration of the pushed commit.
    """
    if branch == "gh-pages":
        return "GitHub Pages"
    configs = {*_read_working_configs(repository), *_read_committed_configs(revisions, repository)}
    for path, text in sorted(configs):
        for pattern in _iter_config_patterns(os.path.basename(path), text):
            if _match_branch(pattern, branch) and not _matches_every_branch(pattern):
                return path
    return None


def _read_working_configs(repository: Repository) -> Iterator[tuple[str, str]]:
    """Yield the relative path and the text of each configuration file on disk."""
    root = repository.directory
    # Git matches `*/NAME` by its suffix, which is much faster than a glob.
    pathspecs = [f":(glob)**/{name}" if "*" in name else f"*/{name}" for name in _PACKAGE_CONFIGS]
    paths = set(repository.run_git("ls-files", "-z", "--", *pathspecs).text.split("\0"))
    for pattern in _CONFIG_PATTERNS:
        paths.update(glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True))
    for path in paths:
        if not os.path.isfile(full_path := os.path.join(root, path)):
            continue
        try:
            with open(full_path, "rb") as file:
                yield path, _decode_config(path, file.read(_MAX_CONFIG_BYTES + 1))
        except OSError as error:
            raise UnsafePathError(f"{path} cannot be read") from error


def _read_committed_configs(
    revisions: Sequence[str], repository: Repository
) -> Iterator[tuple[str, str]]:
    """Yield the configuration files of `revisions` that differ from those on disk."""
    paths_by_blob = {}
    for revision in revisions:
        if not (pathspecs := _list_config_pathspecs(revision, repository)):
            continue
        options = ("-z", "--no-renames", "--diff-filter=DMT")
        listing = repository.run_git("diff-index", *options, revision, "--", *pathspecs)
        fields = listing.text.split("\0")
        for header, path in zip(fields[::2], fields[1::2], strict=False):
            paths_by_blob[header.split()[2]] = path
    for blob, path in paths_by_blob.items():
        yield path, _decode_config(path, repository.run_git("cat-file", "blob", blob).stdout)


def _list_config_pathspecs(revision: str, repository: Repository) -> list[str]:
    """Return the patterns whose first component exists in `revision`, as pathspecs.

    Git matches each pathspec against every file of the repository.
    """
    names = repository.run_git("ls-tree", "-z", "--name-only", revision).text.split("\0")
    return [
        f":(glob){pattern}"
        for pattern in _CONFIG_PATTERNS
        if any(match_wildcard(pattern.partition("/")[0].split("*"), name) for name in names)
    ]


def _decode_config(path: str, data: bytes) -> str:
    if len(data) > _MAX_CONFIG_BYTES:
        raise UnsafePathError(f"{path} has more than {_MAX_CONFIG_BYTES:,} bytes")
    return data.decode("utf-8-sig", errors="replace")


def _iter_config_patterns(name: str, text: str) -> Iterator[str]:
    """Yield the branch patterns in `text`, the content of the file called `name`."""
    if name in _MANIFEST_KEYS and "release" not in text:
        return
    if name.startswith((".releaserc", "release.config.")) and "branches" not in text:
        yield from _SEMANTIC_RELEASE_DEFAULTS
    if name.startswith("Jenkinsfile"):
        yield from _iter_condition_patterns(text)
        return
    try:
        content = _parse_config(name, text)
    except ValueError, RecursionError, yaml.YAMLError:  # code, or invalid: any word may be a branch
        yield from _WORD.findall(text)
        yield from re.findall(r"""['"]([^'"\s]*\([^'"\s]*)['"]""", text)
        return
    if isinstance(content, dict):
        if name in _MANIFEST_KEYS:
            table = content.get("tool", content)
            content = {key: table[key] for key in _MANIFEST_KEYS[name] if key in table}
            if '"semantic-release"' in text and "branches" not in str(content):
                yield from _SEMANTIC_RELEASE_DEFAULTS
        elif name == "netlify.toml":
            yield from content.get("context", ())
        elif name == "team-provider-info.json":
            yield from content
    yield from _iter_node_patterns(content, set(), is_branch_list=False)


def _parse_config(name: str, text: str) -> object:
    if name.endswith(".toml"):
        return tomllib.loads(text)
    if name.endswith((".yml", ".yaml", ".releaserc")):
        return list(yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    return json.loads(text)


def _iter_node_patterns(
    node: object, visited: set[tuple[int, bool]], *, is_branch_list: bool
) -> Iterator[str]:
    """Yield the branch patterns at or below `node`. `visited` keeps YAML aliases from repeating."""
    if isinstance(node, str):
        if is_branch_list:
            yield node
        yield from _iter_condition_patterns(node)
        return
    if not isinstance(node, list | dict) or (id(node), is_branch_list) in visited:
        return
    visited.add((id(node), is_branch_list))
    children = list(node.values() if isinstance(node, dict) else node)
    if "<< pipeline.git.branch >>" in children:  # CircleCI's `equal` and `matches`
        is_branch_list = True
    if isinstance(node, list):
        for child in children:
            yield from _iter_node_patterns(child, visited, is_branch_list=is_branch_list)
        return
    for key, child in node.items():
        if _SKIPPED_KEY.fullmatch(key):
            continue
        if key in ("branches", "deploymentEnabled") and isinstance(child, dict):
            yield from (name for name, value in child.items() if value is not False)
        is_step_list = key in ("step", "parallel", "stage")  # below Bitbucket's `branches`
        has_branches = bool(_BRANCH_KEY.fullmatch(key)) or (is_branch_list and not is_step_list)
        if key in ("pattern", "match") and is_branch_list and isinstance(child, str):
            yield f"/^(?:{child})$/"
        yield from _iter_node_patterns(child, visited, is_branch_list=has_branches)


def _iter_condition_patterns(text: str) -> Iterator[str]:
    """Yield the patterns that an expression or a script in `text` compares the branch with."""
    if "ref" not in text.lower() and "branch" not in text.lower():
        return
    yield from re.findall(r"refs/heads/[\w./*-]+", text)
    yield from _REVERSED_COMPARISON.findall(text)
    yield from map("".join, _COMPARISON.findall(text))
    for function, literal in _SUBSTRING_TEST.findall(text):
        templates = {"startswith": "{}*", "endswith": "*{}", "contains": "*{}*"}
        yield templates[function.lower()].format(literal)
    for groups in _MEMBERSHIP_TEST.findall(text):
        yield from _WORD.findall("".join(groups))


def _matches_every_branch(pattern: str) -> bool:
    """Return whether `pattern` matches a name that no configuration would mention."""
    return any(_match_branch(pattern, name) for name in ("zq-xj", "zq-xj/qz-jx"))


def _match_branch(pattern: str, branch: str) -> bool:
    """Return whether `branch` matches `pattern`: a glob of any CI service, or a `/regex/`."""
    pattern = pattern.removeprefix("refs/heads/")
    if regex := re.fullmatch(r"/(.+)/i?", pattern):
        with suppress(re.error):
            return bool(re.search(regex[1], branch, re.IGNORECASE))
        return branch in pattern
    if fnmatchcase(branch, pattern.partition("@")[0]):  # GitLab's `branch@project`
        return True
    if not re.search(r"[+{(]", pattern) or re.search(r"\s", pattern):
        return False
    with suppress(re.error):
        return bool(re.fullmatch(_translate_extended_glob(pattern), branch))
    return False


def _translate_extended_glob(pattern: str) -> str:
    """Return the regular expression for a glob with `{a,b}`, `+(a|b)` or GitHub's `[0-9]+`."""
    regex = re.sub(r"(?<!\[)\*+(?!\()", ".*", pattern.replace(".", r"\."))
    regex = regex.translate(str.maketrans("{,}", "(|)"))
    # The quantifier of an extended glob precedes its group. The innermost groups come first.
    while match := re.search(r"([+?*@]?)\(([^()]*)\)", regex):
        group = f"\0{match[2]}\1{match[1].strip('@')}"
        regex = f"{regex[: match.start()]}{group}{regex[match.end() :]}"
    return regex.replace("\0", "(?:").replace("\1", ")")
