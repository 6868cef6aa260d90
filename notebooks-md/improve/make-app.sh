#!/bin/sh
# Makes the tutorial's repository in a new folder. Its app.conf is generated from its settings.sh.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1/tests"
cd "$1"
sed 's/ .*/=0/' "$here/requests.txt" > settings.sh
echo 'cp settings.sh app.conf' > generate.sh
echo 'cmp -s settings.sh app.conf || { echo "error: stale: run generate.sh"; exit 1; }' > tests/test_conf.sh
sh generate.sh
echo '- Keep changes small.' > AGENTS.md
echo 'command = "sh agent.sh"' > harness.toml
cp "$here/agent.sh" .
git init -q
git config user.name app
git config user.email app@localhost
git config commit.gpgsign false
git add -A
git commit -qm 'Start the app'
