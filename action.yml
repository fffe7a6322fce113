name: ZenCode
description: Runs a prompt with ZenCode, and proves the result with a check.
branding:
  icon: check-circle
  color: green

inputs:
  prompt:
    description: What to do.
    required: true
  verify:
    description: A command that must pass for the work to count as done.
  model:
    description: PROVIDER/ID. By default, that of the first provider whose key is in the environment.
  base-url:
    description: The provider's address.
  mode:
    description: plan, ask, auto or yolo. By default auto.
  allow:
    description: Rules for what may run without a question, one a line.
  deny:
    description: Rules for what may not run, one a line.
  trust:
    description: true lets the repository's own settings run programs, loosen rules and name endpoints.
    default: "false"
  attempts:
    description: How many attempts to make, of which one that passes the check is kept.
  max-steps:
    description: Model replies allowed.
  max-cost:
    description: US dollars allowed.
  working-directory:
    description: The workspace.
    default: .

outputs:
  status:
    description: done, unverified, limit, failed or aborted.
    value: ${{ steps.zencode.outputs.status }}
  text:
    description: The model's answer, up to 30,000 characters.
    value: ${{ steps.zencode.outputs.text }}
  verified:
    description: true if a check ran and passed, else false.
    value: ${{ steps.zencode.outputs.verified }}
  changed:
    description: true if any file changed, else false.
    value: ${{ steps.zencode.outputs.changed }}
  changed-files:
    description: A JSON list of the first 1,000 paths that changed.
    value: ${{ steps.zencode.outputs.changed-files }}
  weakened-tests:
    description: A JSON list of the test files that the change made weaker.
    value: ${{ steps.zencode.outputs.weakened-tests }}
  cost-usd:
    description: What it cost, or nothing if the price is unknown.
    value: ${{ steps.zencode.outputs.cost-usd }}
  session-id:
    description: The session's id.
    value: ${{ steps.zencode.outputs.session-id }}
  result-file:
    description: The path of a file with the whole result as JSON.
    value: ${{ steps.zencode.outputs.result-file }}

runs:
  using: composite
  steps:
    # With the job's own Node, since setting one up here would change it for the check and for every later step.
    - name: Build ZenCode
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        if ! node -e 'const [major, minor] = process.versions.node.split("."); process.exit(major * 1000 + +minor < 20020 ? 1 : 0)'; then
          echo "::error::ZenCode needs Node 20.20 or later. Add actions/setup-node before this step."
          exit 1
        fi
        if [ ! -f dist/cli.js ]; then
          npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error
          npm run build
        fi

    # A runner that is not GitHub's outlives the job, so its set-up is left to its owner.
    - name: Set up the sandbox
      if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: |
        as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
        if ! command -v bwrap >/dev/null; then
          { as_root apt-get update -q && as_root apt-get install -qy bubblewrap; } ||
            echo "::warning::bubblewrap could not be installed, so commands have no sandbox."
        fi
        restriction=kernel.apparmor_restrict_unprivileged_userns
        if [ "$(sysctl -n "$restriction" 2>/dev/null)" = 1 ]; then
          as_root sysctl -w "$restriction=0" ||
            echo "::warning::AppArmor still forbids user namespaces, so commands have no sandbox."
        fi

    # Inputs travel in the environment. An expression inside a script would be run as part of it.
    - name: Run ZenCode
      id: zencode
      shell: bash
      env:
        ZENCODE_INPUTS: ${{ toJSON(inputs) }}
      run: exec node "$GITHUB_ACTION_PATH/scripts/action.mjs"
