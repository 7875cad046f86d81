"""Writes a team's proposals, of any number and size.

Half of each proposal is drawn from rules that the team shares, and half is its author's own. So the
number of distinct rules, each of which has to be rated, grows with the number of proposals.
"""

import json
from pathlib import Path
from random import Random

from allowminer.team.proposal_file import VERSION

_KNOWN_COMMANDS = [
    *(
        "git add",
        "git commit",
        "git fetch",
        "git push",
        "gh pr view",
        "gh pr create",
        "gh run list",
        "gh api",
    ),
    *(
        "npm test",
        "npm run lint",
        "uv run pytest",
        "cargo test",
        "go vet",
        "docker compose logs",
        "npx",
        "curl",
    ),
]
_RULE_TEMPLATES = [
    "Bash(pnpm --filter {name} test *)",
    "Bash(npm run lint:{name}:*)",
    "Bash(make check-{name})",
    "Bash(uv run pytest tests/{name} *)",
    "Bash({name} status *)",
    "Edit(packages/{name}/**)",
    "WebFetch(domain:{name}.docs.example)",
    "mcp__{name}__get_issue",
]


def write_proposals(directory: Path, count: int, rules_per_proposal: int) -> list[Path]:
    """Write `count` deterministic proposals to `directory`, and return their paths."""
    random = Random(0)
    shared = [f"Bash({command} *)" for command in _KNOWN_COMMANDS] + _generate_rules(
        "shared", 2 * rules_per_proposal
    )
    directory.mkdir(parents=True, exist_ok=True)
    paths = []
    for number in range(count):
        rules = random.sample(shared, rules_per_proposal // 2)
        rules += _generate_rules(f"own{number}x", rules_per_proposal - len(rules))
        proposal = {
            "version": VERSION,
            "author": f"{number:032x}",
            "created": "2027-01-04T09:00:00Z",
            "rules": [_build_rule_entry(rule, random) for rule in rules],
            "rejections": [{"rule": rule, "calls": 1} for rule in random.sample(shared, 2)],
            "reason": "Daily checks.",
        }
        paths.append(directory / f"proposal-{number}.json")
        paths[-1].write_text(json.dumps(proposal, indent=2))
    return paths


def _generate_rules(prefix: str, count: int) -> list[str]:
    return [
        _RULE_TEMPLATES[index % len(_RULE_TEMPLATES)].format(name=f"{prefix}{index}")
        for index in range(count)
    ]


def _build_rule_entry(rule: str, random: Random) -> dict[str, object]:
    calls = random.randint(2, 60)
    narrower = [rule.replace(" *)", ")")] if rule.endswith(" *)") and random.random() < 0.3 else []
    counts = {
        "calls": calls,
        "sessions": 1 + calls // 5,
        "approved": calls // 2,
        "prompts_removed": calls - 1,
    }
    return {"rule": rule, **counts, "narrower": narrower}
