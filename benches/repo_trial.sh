#!/bin/bash
# Times preparing a trial in a repository of 20,000 files, beside `git worktree add`.
# Usage: repo_trial.sh PROGRAM. Needs GNU date and stat.
set -euo pipefail
program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export TRIALGATE_HOME=$work/store TMPDIR=$work/tmp GIT_CONFIG_GLOBAL=/dev/null
mkdir "$work/repo" "$work/task" "$TMPDIR"
cd "$work/repo"

# 400 folders of 50 files of about 2 KB, packed as in a clone.
git init -q -b main
awk 'BEGIN {
    srand(1)
    print "commit refs/heads/main\ncommitter bench <> 0 +0000\ndata 0"
    for (i = 0; i < 20000; i++) {
        printf "M 100644 inline src/d%d/f%d.py\ndata <<END\n", i / 50, i
        for (line = 0; line < 50; line++) printf "value_%d = compute(%d, scale=%d)\n", line, rand() * 1e9, i
        print "END"
    }
}' | git fast-import --quiet
echo 'Be brief.' >AGENTS.md

echo 'Do nothing.' >../task/instruction.md
printf '%s\n' 'start = { commit = "main", repo = "../repo" }' 'verifier.command = "true"' >../task/task.toml
# The agent notes when it starts, and when its sandbox was made.
for arm in a b; do
    printf '%s\n' "name = '$arm'" "dir = 'repo'" \
        "command = 'echo \$(date +%s.%N) \$(stat -c %.9W ..) >>$work/starts # $arm'" >"../$arm.toml"
done
"$program" eval import ../task >/dev/null

for _ in 1 2 3; do
    sync
    began=$(date +%s.%N)
    git worktree add -q --detach ../tree main
    ended=$(date +%s.%N)
    git worktree remove --force ../tree
    sync
    : >../starts
    launched=$(date +%s.%N)
    "$program" harness compare ../a.toml ../b.toml --task task --no-isolation -c 1 --yes >/dev/null 2>&1
    awk -v began="$began" -v ended="$ended" -v launched="$launched" '
        NR == 1 { first = $1 - launched }
        NR == 2 { print ended - began, first, $1 - $2 }' ../starts >>../times
done

median() { cut -d' ' -f"$1" ../times | sort -g | sed -n 2p; }
awk -v git="$(median 1)" -v first="$(median 2)" -v later="$(median 3)" 'BEGIN {
    print "| Step | Seconds | × `git worktree add` | Target |\n|---|--:|--:|--:|"
    printf "| `git worktree add` | %.2f | 1.00 | |\n", git
    printf "| From launch to the first agent, packing the start tree too | %.2f | %.2f | 1.5 |\n", first, first / git
    printf "| Each later trial | %.2f | %.2f | 1.5 |\n", later, later / git
}'
