#!/bin/sh
# An agent that prints Claude Code's stream. It loads each installed skill whose description shares
# a word with the prompt. A prompt of `CALL TOOL JSON` makes that call instead.
prompt=$(cat)
say() { printf '{"session_id":"s",%s}\n' "$1"; }
calls=0
reply() {
    calls=$((calls + 1))
    say '"type":"assistant","message":{"id":"m'$calls'","model":"scripted","content":['"$1"']}'
}
call() {
    reply '{"type":"tool_use","id":"t'$calls'","name":"'"$1"'","input":'"$2"'}'
    result='{"type":"tool_result","tool_use_id":"t'$((calls - 1))'","content":"ok"}'
    say '"type":"user","message":{"role":"user","content":['"$result"']}'
}

case $prompt in *PLAIN*) echo "no trace here" && exit ;; esac
say '"type":"system","subtype":"init","cwd":"'"$PWD"'"'
reply '{"type":"text","text":"Let me see."}'
case $prompt in
*CRASH*) exit 1 ;;
CALL\ *)
    rest=${prompt#CALL }
    call "${rest%% *}" "${rest#* }"
    ;;
*)
    for file in .claude/skills/*/SKILL.md; do
        description=$(sed -n 's/^description: //p' "$file" | tr -d '"')
        for word in $prompt; do
            case " $description " in *" $word "*)
                call Skill '{"skill":"'"$(basename "$(dirname "$file")")"'"}'
                break
                ;;
            esac
        done
    done
    ;;
esac
case $prompt in *HANG*) sleep 600 ;; esac
files=$(find . -type f | LC_ALL=C sort | tr '\n' ' ')
say '"type":"result","subtype":"success","total_cost_usd":0.01,"result":"'"$files"'"'
