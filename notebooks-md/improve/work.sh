#!/bin/sh
# Has the agent in the current repository do each request, as sessions named PREFIX-SETTING.
set -eu
transcripts=$(mktemp -d)
trap 'rm -r "$transcripts"' EXIT
now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
while read -r name value; do
    echo "Set $name to $value." |
        SESSION=$1-$name TRANSCRIPT=$transcripts/$name.jsonl NOW=$now sh agent.sh
    git checkout -q settings.sh app.conf
done < "$(dirname "$0")/requests.txt"
trialgate ingest "$transcripts"
