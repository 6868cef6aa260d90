#!/bin/sh
# Times what the MCP tap adds to a call. See docs/mcp-client.md.
# Usage: mcp-tap.sh PROGRAM    Build the timer beside it first:
#   cargo build --release --workspace --example tap_speed
set -eu
program=$(realpath "${1:?give the path of trialgate}")
exec "$(dirname "$program")/examples/tap_speed" "$program"
