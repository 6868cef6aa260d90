#!/bin/bash
# Times a model call with and without `trialgate proxy`, and prints a Markdown table.
# Usage: proxy.sh [PROGRAM]. Needs python3.
set -euo pipefail
here=$(dirname "$0")
program=$(realpath "${1:-$here/../target/release/trialgate}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
TRIALGATE_HOME=$work python3 "$here/proxy.py" "$program"
echo
echo "The store holds $(du -sk "$work" | cut -f1) KiB. There is no target: a real call takes seconds."
