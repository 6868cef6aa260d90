#!/bin/sh
# Checks that an installed trialgate does its main job, in an empty folder.
# Usage: ci/smoke.sh PROGRAM
set -eu
program="$(cd "$(dirname "$1")" && pwd)/$(basename "$1")"
folder=$(mktemp -d)
trap 'cd / && rm -rf "$folder"' EXIT
cd "$folder"
unset TRIALGATE_HOME

echo id,input,expected >cases.csv
for case in 1 2 3 4 5 6 7 8 9 10 11 12; do echo "c$case,Is $case a number?,yes" >>cases.csv; done
"$program" exp run -d cases.csv -g exact --name smoke --arm 'old=echo no' --arm 'new=echo yes' --gate
"$program" exp export smoke -o runs.parquet

code=0
"$program" compare runs.parquet#smoke/new runs.parquet#smoke/old --gate || code=$?
test "$code" = 1
