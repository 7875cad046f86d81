- id: allowminer-prune
  name: allowminer prune
  description: Fail when the team's Claude Code settings hold rules that do nothing.
  entry: allowminer prune --scope project --check
  language: python
  files: (^|/)\.claude/settings\.json$
  pass_filenames: false
- id: allowminer-audit
  name: allowminer audit
  description: Fail when the team's Claude Code settings hold a dangerous rule, a secret or a deny that is not in force.
  entry: allowminer audit --scope project
  args: [--fail-on, dangerous]
  language: python
  files: (^|/)\.claude/settings\.json$
  pass_filenames: false
