#!/bin/sh
# Times what each tap adds to a call, and a trial's set-up. See docs/toolevals.md.
# Usage: taps.sh PROGRAM    For the MCP tap, build its timer first: see mcp-tap.sh.
set -eu
program=$(realpath "${1:?give the path of trialgate}")
benches=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TRIALGATE_HOME="$work/store"
calls=200
tool=$(which true)

cat >trialgate.toml <<END
[toolevals.targets.tool]
kind = "cli"
command = ["$tool"]

[toolevals.drivers."agent:sh"]
command = "sh"
END
mkdir -p evals/toolevals/tool/tasks

# The median milliseconds of TRIALS whole trials, in which the agent runs COMMAND COUNT times.
time_trials() {
  cat >evals/toolevals/tool/tasks/task.toml <<END
instruction = 'n=0; while [ \$n -lt $3 ]; do $2 list --all; n=\$((n + 1)); done; echo done'
check = [{ kind = "exact", value = "done" }]
END
  "$program" toolevals run tool --driver agent:sh -k "$1" -c 1 --yes --min-rate 1 --json >run.json
  sed 's/.*"latency_ms":{[^}]*"p50":\([0-9.]*\).*/\1/' run.json
}

direct=$(time_trials 5 "$tool" $calls)
tapped=$(time_trials 5 tool $calls)
empty=$(time_trials 200 tool 0)
awk -v direct="$direct" -v tapped="$tapped" -v empty="$empty" -v calls=$calls 'BEGIN {
  printf "CLI tap, added to a call: %.2f ms (target: under 5)\n", (tapped - direct) / calls
  printf "A whole trial that does nothing: %.2f ms (target for its set-up: under 20)\n", empty
}'
if [ -x "$(dirname "$program")/examples/tap_speed" ]; then
  sh "$benches/mcp-tap.sh" "$program"
else
  echo "MCP tap: not timed, as the example tap_speed is not built"
fi
