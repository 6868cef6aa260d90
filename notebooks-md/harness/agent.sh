#!/bin/sh
# A scripted stand-in for a coding agent. It understands one request, `Replace "OLD" with "NEW".`,
# and one kind of rule in AGENTS.md: "After an edit, run `COMMAND`."
request=$(cat)
old=$(echo "$request" | cut -d'"' -f2)
new=$(echo "$request" | cut -d'"' -f4)

file=$(grep -rlF "$old" settings docs | head -n 1)
edited=$(sed "s/$old/$new/" "$file")
echo "$edited" > "$file"

grep -s '^After an edit, run' AGENTS.md | cut -d'`' -f2 | sh
echo "I edited $file."
