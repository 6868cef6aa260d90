#!/bin/bash
# Times `improve` and `improve check` on a repository with many commits and sessions.
# Usage: improve.sh PROGRAM [SESSIONS [COMMITS]]. Needs git and python3.
set -euo pipefail
program=$(realpath "${1:?give the path of trialgate}")
here=$(realpath "$(dirname "$0")")
sessions=${2:-10000} commits=${3:-5000} runs=10
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
export HOME=$work TRIALGATE_HOME=$work/store CLAUDE_CONFIG_DIR=$work/claude CODEX_HOME=$work/codex
git init -q -b main "$work/repo"
cd "$work/repo"

# All of it falls in the last 13 days, so that every session and commit is in the usual windows.
# Each commit changes one of 500 files, and ten also add a line to AGENTS.md.
span=$((13 * 86400))
start=$(($(date +%s) - span))
awk -v n="$commits" -v start="$start" -v span="$span" 'BEGIN {
    for (i = 0; i < n; i++) {
        printf "commit refs/heads/main\ncommitter bench <> %d +0000\ndata <<END\nChange %d\nEND\n", start + span * i / n, i
        printf "M 644 inline src/part%d/file%d.py\ndata <<END\nvalue = %d\nEND\n", i % 20, i % 500, i
        if (i % int(n / 10) == 0) {
            rules = rules "- Run `make check" i "` before you finish.\n"
            printf "M 644 inline AGENTS.md\ndata <<END\n%sEND\n", rules
        }
    }
}' | git fast-import --quiet
# A session's commit is read from the reflog.
mkdir -p .git/logs
git log --reverse --format='%H %H bench <> %ct +0000%x09commit' >.git/logs/HEAD

mkdir -p "$CLAUDE_CONFIG_DIR/projects/repo"
python3 "$here/improve_sessions.py" "$CLAUDE_CONFIG_DIR/projects/repo" "$sessions" "$start" "$span"
"$program" ingest >/dev/null
"$program" improve --fresh | sed -n 1p

echo "| Mean of $runs runs, with $sessions sessions and $commits commits | Wall | CPU | Git processes | Target |"
echo '|---|---|---|---|---|'
TIMEFORMAT='%R %U %S'
for command in improve 'improve check' 'improve fix 1 --dry-run' 'eval candidates' 'sessions --where is:flagged'; do
    read -ra words <<<"$command"
    : >"$work/git.log"
    # Exit 1 is a verdict.
    GIT_TRACE=$work/git.log "$program" "${words[@]}" >/dev/null || [ $? -eq 1 ]
    times=$({ time for _ in $(seq $runs); do "$program" "${words[@]}" >/dev/null || [ $? -eq 1 ]; done; } 2>&1 | tail -1)
    awk -v command="$command" -v runs=$runs -v gits="$(grep -c built-in "$work/git.log")" '{
        printf "| `%s` | %.0f ms | %.0f ms | %d | %s |\n", command, $1 * 1000 / runs, ($2 + $3) * 1000 / runs, gits,
            command ~ /^improve( check)?$/ ? "about 200 ms" : ""
    }' <<<"$times"
done
