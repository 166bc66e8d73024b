# Copy to .github/workflows/ of a private clone, and start it once by hand with `create` ticked.
# The store passes from run to run as an artifact. A cache would not do, as it may be evicted at any time.
name: Nightly forecast

on:
  schedule:
    - cron: "30 01,08,18 * * *" # UTC. The file crontab says which markets need which of these.
  workflow_dispatch:
    inputs:
      create:
        description: Start a new store
        type: boolean
        default: false

permissions:
  contents: read
  actions: read

# Runs have no disk in common, so this stands in for the store's lock.
concurrency:
  group: regimecl-store
  cancel-in-progress: false

jobs:
  retrain:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: pip install -c constraints.txt .

      - name: Fetch the store, and fail rather than start afresh
        if: ${{ !inputs.create }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          own='select(.workflow_run | .head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)'
          run=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=store" \
            --jq "[.artifacts[] | $own] | max_by(.created_at) | .workflow_run.id")
          gh run download "${run:?there is no store yet, so start this workflow with create}" --name store --dir store

      - id: retrain
        run: regimecl retrain "yahoo:^GSPC" yahoo:TLT yahoo:GLD --store store --json-logs $EXISTING
        env:
          EXISTING: ${{ !inputs.create && '--existing' || '' }}

      - name: Keep the store, with the reason if the night failed
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped' }}
        uses: actions/upload-artifact@v7
        with:
          name: store
          path: store
          retention-days: 30

      - name: Show the forecast
        if: ${{ !cancelled() && steps.retrain.outcome != 'skipped' }}
        run: regimecl forecast --store store
