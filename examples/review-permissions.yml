# Judges each pull request's change to Claude Code's settings files and to the team's grants.
# Copy it to .github/workflows/.
name: Review Claude Code permissions

on: pull_request

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write # for the last step only
    env:
      # Anything that pip can install. Pin it to a commit or version that you trust.
      ALLOWMINER: ${{ vars.ALLOWMINER_SOURCE }}
    steps:
      # This checks out the pull request merged into its base, so the base is the first parent.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - name: Install allowminer
        run: pip install "${ALLOWMINER:?Set the repository variable ALLOWMINER_SOURCE}"
      - name: Write the findings as SARIF
        id: sarif
        # Exit code 1 means findings, which the next step reports.
        run: allowminer review --base HEAD^1 --format sarif > "$RUNNER_TEMP/allowminer.sarif" || [ "$?" -eq 1 ]
      - name: Judge the change
        shell: bash # with pipefail, so that tee does not hide the exit code
        run: allowminer review --base HEAD^1 --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      # Remove this step where code scanning is not available.
      - name: Show the findings on their lines
        if: ${{ !cancelled() && steps.sarif.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/allowminer.sarif
          category: allowminer
