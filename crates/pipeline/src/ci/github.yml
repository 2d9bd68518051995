# crashlane's night: one job plans, one job works on each crash, and one publishes.
# `crashlane init --ci github` wrote this, and it is yours to edit. See crashlane's docs/ci.md.
name: crashlane

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

# One night at a time, since each starts from the state that the last one left.
concurrency:
  group: crashlane
  cancel-in-progress: false

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  plan:
    if: github.event_name == 'schedule' || github.ref_name == github.event.repository.default_branch
    runs-on: %LINUX%
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      workers: ${{ steps.plan.outputs.workers }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      %INSTALL%
      # A cache never changes, so each job saves under a new key and the newest is restored.
      - uses: actions/cache/restore@v5
        with:
          path: crashlane-ci/state
          key: crashlane-state-${{ github.run_id }}-${{ github.run_attempt }}-plan
          restore-keys: crashlane-state-
      - name: Plan
        id: plan
        env:
          %PLAN_SECRETS%
        run: |
          # The log quotes crash reports, and none of that may pass for a workflow command.
          echo "::stop-commands::$(openssl rand -hex 16)"
          %GOOGLE%
          # Status 1 means that some app failed. The others go on, and the last job reports it.
          crashlane ci plan --json >"$RUNNER_TEMP/plan.json" || [ $? -eq 1 ]
          # Lists alone: GitHub drops an output that holds any line of a secret, such as a JSON key's "{".
          workers=$(jq --compact-output '.workers | map([.runner, .slot, .slots, .labels])' "$RUNNER_TEMP/plan.json")
          echo "workers=$workers" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: crashlane-orders
          path: crashlane-ci/orders
          if-no-files-found: ignore
          compression-level: 0
          retention-days: 3
          overwrite: true
      - uses: actions/upload-artifact@v6
        with:
          name: crashlane-plan
          path: crashlane-ci/plan
          retention-days: 3
          overwrite: true
      - uses: actions/cache/save@v5
        if: always() && hashFiles('crashlane-ci/state/state') != ''
        with:
          path: crashlane-ci/state
          key: crashlane-state-${{ github.run_id }}-${{ github.run_attempt }}-plan

  work:
    name: work (${{ matrix.worker[0] }} ${{ matrix.worker[1] }})
    needs: plan
    if: needs.plan.outputs.workers != '[]'
    strategy:
      fail-fast: false
      matrix:
        # Each is [runner, slot, slots, labels].
        worker: ${{ fromJSON(needs.plan.outputs.workers) }}
    runs-on: ${{ matrix.worker[3] }}
    timeout-minutes: 330
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      %INSTALL%
      - name: Install the sandbox
        if: runner.os == 'Linux' && runner.environment == 'github-hosted'
        run: |
          sudo apt-get update --quiet && sudo apt-get install --quiet --yes bubblewrap
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      # Add what your build needs here, such as a JDK or a version of Xcode.
      - uses: actions/download-artifact@v7
        with:
          name: crashlane-orders
          path: crashlane-ci/orders
      # If this job is run again, it pays for nothing that its last try returned.
      - uses: actions/download-artifact@v7
        with:
          pattern: crashlane-return-${{ matrix.worker[0] }}-${{ matrix.worker[1] }}
          merge-multiple: true
          path: crashlane-ci/returns
      - name: Work
        timeout-minutes: 300
        env:
          RUNNER: ${{ matrix.worker[0] }}
          SLOT: ${{ matrix.worker[1] }}
          SLOTS: ${{ matrix.worker[2] }}
          %WORK_SECRETS%
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          crashlane ci work "$RUNNER" "$SLOT" "$SLOTS" || crashlane ci work "$RUNNER" "$SLOT" "$SLOTS"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crashlane-return-${{ matrix.worker[0] }}-${{ matrix.worker[1] }}
          path: crashlane-ci/returns
          retention-days: 3
          overwrite: true

  publish:
    needs: [plan, work]
    if: ${{ !cancelled() && needs.plan.result != 'skipped' }}
    runs-on: %LINUX%
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      %INSTALL%
      - uses: actions/cache/restore@v5
        with:
          path: crashlane-ci/state
          key: crashlane-state-${{ github.run_id }}-${{ github.run_attempt }}-publish
          restore-keys: crashlane-state-
      # crashlane itself reports whatever is missing.
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: crashlane-plan
          path: crashlane-ci/plan
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          pattern: crashlane-return-*
          merge-multiple: true
          path: crashlane-ci/returns
      - name: Publish
        env:
          %PUBLISH_SECRETS%
        run: |
          echo "::stop-commands::$(openssl rand -hex 16)"
          crashlane ci publish --result crashlane-result.json
      - uses: actions/cache/save@v5
        if: always() && hashFiles('crashlane-ci/state/state') != ''
        with:
          path: crashlane-ci/state
          key: crashlane-state-${{ github.run_id }}-${{ github.run_attempt }}-publish
      # For `crashlane ci restore`.
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crashlane-state
          path: crashlane-ci/state
          retention-days: 14
          overwrite: true
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: crashlane-result
          path: crashlane-result.json
          retention-days: 14
          overwrite: true
