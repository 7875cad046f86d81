"""The client's decision on tools other than shells and file tools."""

import posixpath
lazy from urllib.parse import urlsplit

from allowminer.claude_code.permissions.decision import (
    NO_RULE,
    READ_ONLY,
    Access,
    DecisionPart,
    make_rule_part,
    select_strictest_rule,
)
from allowminer.claude_code.rules import Rule, match_tool_name, parse_skill_pattern
from allowminer.wildcard import match_wildcard

FILE_ACCESS: dict[str, Access] = {
    "Read": "read",
    "Grep": "read",
    "Glob": "read",
    "Edit": "write",
    "Write": "write",
    "MultiEdit": "write",
    "NotebookEdit": "write",
}
# Documentation that the client fetches without a rule. It may have more.
PRE_APPROVED_HOSTS = frozenset(
    """docs.python.org developer.mozilla.org code.claude.com
    modelcontextprotocol.io doc.rust-lang.org react.dev reactnative.dev nextjs.org nodejs.org bun.sh
    vuejs.org angular.io expressjs.com tailwindcss.com getbootstrap.com jquery.com d3js.org
    threejs.org redux.js.org webpack.js.org jestjs.io reactrouter.com www.typescriptlang.org
    docs.djangoproject.com flask.palletsprojects.com fastapi.tiangolo.com pandas.pydata.org
    numpy.org www.tensorflow.org pytorch.org scikit-learn.org matplotlib.org requests.readthedocs.io
    jupyter.org laravel.com symfony.com www.php.net docs.spring.io hibernate.org tomcat.apache.org
    gradle.org maven.apache.org docs.oracle.com learn.microsoft.com dotnet.microsoft.com asp.net
    en.cppreference.com docs.swift.org kotlinlang.org ruby-doc.org docs.flutter.dev
    developer.apple.com developer.android.com keras.io spark.apache.org www.mongodb.com redis.io
    www.postgresql.org dev.mysql.com www.sqlite.org graphql.org prisma.io docs.aws.amazon.com
    cloud.google.com kubernetes.io www.docker.com www.terraform.io www.ansible.com docs.netlify.com
    devcenter.heroku.com cypress.io selenium.dev docs.unity.com docs.unrealengine.com git-scm.com
    nginx.org httpd.apache.org docs.stripe.com agentskills.io blazor.net""".split()
)
PRE_APPROVED_SECTIONS = tuple(
    """huggingface.co/docs vercel.com/docs github.com/anthropics www.kaggle.com/docs claude.com/docs
    wordpress.org/documentation dev.wix.com/docs platform.claude.com/docs
    platform.claude.com/cookbook platform.claude.com/llms.txt""".split()
)


def parse_url_host(url: str) -> str:
    return _split_url(url)[0]


def _split_url(url: str) -> tuple[str, str]:
    if "//" not in url:
        url = f"//{url}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return (parts.hostname or "").rstrip("."), parts.path


def is_pre_approved(url: str) -> bool:
    host, path = _split_url(url)
    if host in PRE_APPROVED_HOSTS:
        return True
    if any(escape in path.lower() for escape in ("%2e", "%2f", "%5c", "%25", "\\")):
        return False
    page = f"{host}{posixpath.normpath(path)}/"
    return any(page.startswith(f"{section}/") for section in PRE_APPROVED_SECTIONS)


def match_domain(domain: str, host: str) -> bool:
    """Return whether `host` matches the pattern `domain`.

    A leading `*.` matches any depth of subdomain; any other `*` matches within one label.
    """
    patterns = domain.lower().rstrip(".").split(".")
    labels = host.split(".")
    if patterns[0] == "*" and len(labels) >= len(patterns):
        patterns = patterns[1:]
        labels = labels[len(labels) - len(patterns) :]
    if len(patterns) != len(labels):
        return False
    return all(
        match_wildcard(pattern.split("*"), label)
        for pattern, label in zip(patterns, labels, strict=True)
    )


def match_tool_call(rule: Rule, tool: str, subject: str) -> bool:
    if not match_tool_name(rule, tool):
        return False
    if not rule.content:
        return True
    if tool == "WebFetch" and rule.content.startswith("domain:"):
        return match_domain(rule.content.removeprefix("domain:"), parse_url_host(subject))
    if tool == "Skill":
        return parse_skill_pattern(rule).matches(subject.lstrip("/"))
    return False


def evaluate_tool_call(rules: list[Rule], tool: str, subject: str) -> DecisionPart:
    rule = select_strictest_rule(rule for rule in rules if match_tool_call(rule, tool, subject))
    if rule:
        return make_rule_part(subject or tool, rule)
    if tool == "WebFetch" and is_pre_approved(subject):
        reason = "is documentation that Claude Code approves by itself"
        return DecisionPart(subject, "allow", READ_ONLY, reason)
    return DecisionPart(subject or tool, "ask", NO_RULE, "no rule allows it")
