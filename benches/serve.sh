#!/bin/bash
# Loads `serve` over loopback, and prints its rate and memory beside the rate of only decoding.
# Usage: serve.sh [PROGRAM] [REQUESTS]. Needs Linux, GNU time, and the load generator beside PROGRAM:
#   cargo build --release --workspace --bin trialgate --example otlp_load
set -euo pipefail
program=$(realpath "${1:-$(dirname "$0")/../target/release/trialgate}")
load=$(dirname "$program")/examples/otlp_load
requests=${2:-300}
rounds=4
[ -x "$load" ] || { echo "build $load first: see the top of this script" >&2; exit 2; }
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$work"' EXIT
cd "$work"
apart=(env -i HOME="$work" TRIALGATE_HOME="$work/store" "$program")

mkfifo listening
"${apart[@]}" serve --port 0 --json >listening &
server=$!
port=$(sed -n '1 { s/.*127\.0\.0\.1:\([0-9]*\).*/\1/p; q; }' listening)

spans=$((requests * 500))
echo "| Work | Spans so far | Spans a second | Peak memory |"
echo "|---|---|---|---|"
echo "| Only decoding, on two threads | $spans | $("$load" "$requests") | |"
began=$(date +%s.%N)
for round in $(seq "$rounds"); do
    rate=$("$load" "$requests" "$port" $(((round - 1) * requests)))
    peak=$(awk '/VmHWM/ { printf "%d", $2 / 1024 }' "/proc/$server/status")
    echo "| Stored and acknowledged, round $round | $((round * spans)) | $rate (target: 50000) | $peak MiB |"
done

# The server has been joining its backlog all along. This waits for that, and joins the rest.
all=$((rounds * spans))
command time -o took -f '%M' "${apart[@]}" ingest --received >/dev/null
awk -v all="$all" -v began="$began" -v now="$(date +%s.%N)" '{
    printf "| Made, stored and joined to sessions | %d | %d | %d MiB, in the last `ingest` |\n",
        all, all / (now - began), $1 / 1024 }' took
kill "$server"
wait "$server"
server=

# Of each session's 50 spans, 25 are model calls.
"${apart[@]}" sessions --export sessions.jsonl >/dev/null
whole=$(grep -c '"llm_calls": *25,' sessions.jsonl)
echo
echo "$whole of $((all / 50)) sessions are whole."
[ "$whole" -eq $((all / 50)) ]
