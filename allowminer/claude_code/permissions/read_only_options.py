"""The options that the client accepts on its read-only commands, found by probing each.

Before `|` are the options without a separate value, and after it those with one. Short options are
bundled.
"""

READ_ONLY_OPTIONS = {
    "grep": """-abchilnoqrsuvwxzEFGHILPRTUVZ --basic-regexp --binary --byte-offset --count
        --dereference-recursive --extended-regexp --files-with-matches --files-without-match
        --fixed-strings --ignore-case --initial-tab --invert-match --line-buffered --line-number
        --line-regexp --no-filename --no-group-separator --no-ignore-case --no-messages --null
        --null-data --only-matching --perl-regexp --quiet --recursive --silent --text
        --with-filename --word-regexp --help --version | -defmABCD --after-context --before-context
        --binary-files --color --colour --context --devices --directories --exclude --exclude-dir
        --exclude-from --file --group-separator --include --label --max-count --regexp""",
    "rg": """-achilnoquvwFHLS --column --count --debug --files-with-matches --files-without-match
        --fixed-strings --follow --heading --hidden --ignore-case --invert-match --json
        --line-number --no-heading --no-ignore --only-matching --quiet --smart-case --stats --text
        --type-list --word-regexp --help --version | -defgmtABCT --after-context --before-context
        --color --context --glob --max-count --max-depth --regexp --type --type-not""",
    "fd": """-aghipqsFHILV --absolute-path --case-sensitive --fixed-strings --follow --full-path
        --glob --hidden --ignore-case --no-ignore --no-ignore-parent --no-ignore-vcs
        --one-file-system --print0 --prune --quiet --regex --show-errors --strip-cwd-prefix --help
        --version | -cdejotES --and --base-directory --batch-size --changed-before --changed-within
        --color --exact-depth --exclude --extension --ignore-file --max-depth --max-results
        --min-depth --owner --path-separator --search-path --size --threads --type""",
    "sort": """-bcdfghimnrsuzCMRV --check --dictionary-order --general-numeric-sort
        --human-numeric-sort --ignore-case --ignore-leading-blanks --ignore-nonprinting --merge
        --month-sort --numeric-sort --random-sort --reverse --stable --unique --version-sort
        --zero-terminated --help --version | -ktS --batch-size --buffer-size --field-separator --key
        --parallel --sort""",
    "file": """-bchiklnprsvL --apple --brief --dereference --keep-going --list --mime
        --mime-encoding --mime-type --no-buffer --no-dereference --preserve-date --print0 --raw
        --special-files --help --version | -F --exclude --exclude-quiet --separator""",
    "tree": """-acdfghilnpqrstuvxACDFJNQSUX --device --dirsfirst --du --fflinks --filesfirst
        --fromfile --gitignore --ignore-case --inodes --matchdirs --metafirst --nolinks
        --noreport --prune --si --help --version | -HILPT --charset --filelimit --gitfile --hintro
        --houtro --sort --timefmt""",
    "date": """-uIR --debug --rfc-email --universal --utc --help --version | -dr --date --reference
        --rfc-3339""",
    "base64": "-dhD --decode --ignore-garbage --help --version | -biw --wrap",
    "sha256sum": """-bctwz --binary --check --ignore-missing --quiet --status --strict --tag --text
        --warn --zero --help --version |""",
    "md5sum": """-bctwz --binary --check --ignore-missing --quiet --status --strict --tag --text
        --warn --zero --help --version |""",
    "hostname": """-adfhisvAIV --alias --all-fqdns --all-ip-addresses --domain --fqdn --ip-address
        --long --short --help --version |""",
    "pgrep": """-acfilnovwxLV --count --exact --full --ignore-case --inverse --lightweight
        --list-full --list-name --logpidfile --newest --oldest --help --version | -dgrstuFGOPU
        --delimiter --euid --group --ns --nslist --older --parent --pgroup --pidfile --runstates
        --session --terminal --uid""",
    "ps": "-acdefjlmwyAFHLNTV | -gnpqstuCGU",
    "lsof": "-abghilnorstvxCEFHKLNOPQRSTUVX | -cdekpuA",
    "ss": "-abdehilmnopstuwxzEHMOSVZ | -fA",
    "netstat": "-agilmnrsvL | -fI",
    "man": "-adfhkw | -sS",
    "docker logs": "-ft --follow --timestamps | -n --since --tail --until",
    "docker inspect": "-s --size | -f --format --type",
    "git log": """-ps --abbrev-commit --all --ancestry-path --boundary --branches --cherry-mark
        --cherry-pick --color --date-order --decorate --first-parent --follow --full-history --graph
        --left-right --merges --name-only --name-status --no-color --no-decorate --no-ext-diff
        --no-merges --no-patch --no-walk --numstat --oneline --patch --pickaxe-all --pickaxe-regex
        --relative-date --remotes --reverse --shortstat --source --stat --tags --topo-order
        --walk-reflogs | -nGS --after --author --before --committer --date --diff-filter --grep
        --max-count --since --skip --until --format --pretty""",
    "git show": """-mps --abbrev-commit --color --color-words --decorate --first-parent --graph
        --name-only --name-status --no-color --no-decorate --no-ext-diff --no-patch --numstat
        --oneline --patch --quiet --raw --relative-date --shortstat --stat --word-diff | --date
        --diff-filter --format --pretty""",
    "git diff": """-lpsuBCDMR --binary --cached --check --color --color-words --dirstat --exit-code
        --find-copies --find-renames --full-index --histogram --ignore-all-space
        --ignore-blank-lines --ignore-space-at-eol --ignore-space-change --minimal --name-only
        --name-status --no-color --no-ext-diff --no-index --no-renames --numstat --patience
        --pickaxe-all --pickaxe-regex --quiet --shortstat --staged --stat --summary --word-diff |
        -GOS --abbrev --diff-algorithm --diff-filter --relative""",
    "git rev-list": """--abbrev-commit --all --ancestry-path --branches --count --first-parent
        --full-history --graph --merges --no-merges --oneline --remotes --reverse --source --tags
        --walk-reflogs | -n --abbrev --after --author --before --committer --grep --max-count
        --max-parents --min-parents --since --skip --until --format""",
    "git shortlog": """-cens --all --branches --committer --no-merges --remotes --summary --tags |
        --after --author --before --since --until --format""",
    "git reflog": """--all --branches --decorate --graph --no-decorate --oneline --relative-date
        --remotes --tags | -n --after --author --before --committer --date --grep --max-count
        --since --until""",
    "git stash list": """--all --branches --decorate --graph --no-decorate --oneline --relative-date
        --remotes --tags | -n --date --max-count""",
    "git stash show": """-ps --color --name-only --name-status --no-color --no-ext-diff --no-patch
        --numstat --patch --shortstat --stat --word-diff | --abbrev --diff-filter""",
    "git status": """-bsv --ahead-behind --branch --column --ignored --long --no-renames --porcelain
        --short --verbose | -uM --find-renames --ignore-submodules --untracked-files""",
    "git blame": """-eflnpstwCM --incremental --line-porcelain --porcelain --root --score-debug
        --show-email --show-name --show-number --show-stats | -L --abbrev --ignore-rev""",
    "git branch": """-ailrv --all --color --column --ignore-case --list --merged --no-merged
        --remotes --show-current --verbose | --contains --no-contains --points-at --sort""",
    "git tag": """-il --column --ignore-case --list --no-column | -n --contains --merged
        --no-contains --no-merged --points-at --sort --format""",
    "git ls-files": """-cdfikmostuvz --cached --debug --deleted --directory --eol --error-unmatch
        --exclude-standard --full-name --ignored --killed --modified --others --recurse-submodules
        --stage --unmerged | -xX --abbrev --exclude --exclude-from --exclude-per-directory""",
    "git ls-remote": "-bhqt --exit-code --get-url --heads --quiet --refs --symref --tags |",
    "git grep": """-chilnoqvwEFGHLP --and --basic-regexp --break --cached --color --count
        --extended-regexp --files-with-matches --files-without-match --fixed-strings --full-name
        --heading --ignore-case --invert-match --line-number --no-index --not --only-matching --or
        --perl-regexp --quiet --recurse-submodules --untracked --word-regexp | -eABC --after-context
        --before-context --context --max-depth --threads""",
    "git describe": """--always --broken --contains --dirty --exact-match --long --tags | --abbrev
        --candidates --exclude --match""",
    "git merge-base": "--all --fork-point --independent --is-ancestor --octopus |",
    "git cat-file": "-epst --batch-check |",
    "git for-each-ref": """| --contains --count --merged --no-contains --no-merged --points-at
        --sort --format""",
    "git worktree list": "-v --porcelain --verbose | --expire",
    "git rev-parse": """--abbrev-ref --absolute-git-dir --git-common-dir --git-dir
        --is-bare-repository --is-inside-git-dir --is-inside-work-tree --is-shallow-repository
        --show-cdup --show-prefix --show-toplevel --symbolic --symbolic-full-name --verify |
        --short""",
    "git config --get": """-z --bool --global --int --local --show-origin --show-scope --system |
        --default --type""",
}
