#!/bin/sh
# Runs the real `claude` and `codex` through the drivers, against a scripted model server.
#
# Usage: tests/real-agents.sh FOLDER TEST_BINARY [FILTER]
#   FOLDER       made by: npm install --prefix FOLDER @anthropic-ai/claude-code @openai/codex
#   TEST_BINARY  printed by: cargo test --test cli --no-run
#
# They get an empty environment, a throwaway home and a network with nothing but loopback (Linux).
set -eu

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
path="$(cd "$1" && pwd)/node_modules/.bin:$(dirname "$(command -v node)"):/usr/local/bin:/usr/bin:/bin"
cp "$2" "$home/tests"
cd "$home"
set -- env -i HOME="$home" PATH="$path" TRIALGATE_TEST_AGENTS=1 \
    "$home/tests" "agents::real::${3:-}" --test-threads 1 --nocapture

# Raising loopback takes root, and Claude Code does not run headless as root.
raise='ip link set lo up && exec "$@"'
if [ "$(id -u)" = 0 ]; then
    chown -R 65534:65534 "$home"
    unshare --net sh -c "$raise" sh setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
else
    unshare --map-root-user --net sh -c "$raise" sh \
        unshare --map-user="$(id -u)" --map-group="$(id -g)" "$@"
fi
