#!/bin/sh
# A scripted stand-in for a coding agent. It understands "Set NAME to VALUE.", and checks its work
# only if AGENTS.md names the test or the setting is `tax`. With $SESSION and $TRANSCRIPT set, it
# writes a transcript as Claude Code does.
read -r _ name _ value
value=${value%.}
lines=0

# record ROLE CONTENT
record() {
    lines=$((lines + 1))
    [ -z "${TRANSCRIPT:-}" ] ||
        printf '{"type":"%s","sessionId":"%s","uuid":"%s","timestamp":"%s","cwd":"%s","message":{"content":%s}}\n' \
            "$1" "$SESSION" "$SESSION-$lines" "$NOW" "$(pwd -P)" "$2" >> "$TRANSCRIPT"
}

# call TOOL ARGUMENTS OUTPUT
call() {
    record assistant "[{\"type\":\"tool_use\",\"id\":\"c$lines\",\"name\":\"$1\",\"input\":$2}]"
    record user "[{\"type\":\"tool_result\",\"tool_use_id\":\"c$((lines - 1))\",\"content\":\"$3\"}]"
}

record user "\"Set $name to $value.\""
edited=$(sed "s/^$name=0/$name=$value/" settings.sh)
echo "$edited" > settings.sh
call Edit "{\"file_path\":\"settings.sh\",\"old_string\":\"$name=0\",\"new_string\":\"$name=$value\"}" Updated
if [ "$name" = tax ] || grep -q test_conf AGENTS.md; then
    call Bash '{"command":"sh tests/test_conf.sh || sh generate.sh"}' "$(sh tests/test_conf.sh || sh generate.sh)"
fi
record assistant '[{"type":"text","text":"Done."}]'
