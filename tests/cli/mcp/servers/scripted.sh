#!/bin/sh
# A small MCP server on stdio. Its argument names a quirk. It keeps what it reads in `heard`.
quirk=$1
echo "scripted server 1.0, printing where it should not"
echo $$ >pid
case $quirk in
broken) echo "Error: cannot open notes.db" >&2 && exit 1 ;;
stubborn)
  trap 'echo TERM >signals' TERM
  sh -c 'trap "" TERM; echo $$ >child; exec sleep 600' &
  ;;
esac

say() { printf '%s\n' "$1"; }
answer() { say "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
refuse() { say "{\"jsonrpc\":\"2.0\",\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}}"; }
text() { answer "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}],\"isError\":${2:-false}}"; }

add='{"name":"add","description":"Adds.","x-house":"kept","inputSchema":{"type":"object",
"properties":{"a":{"type":"number"},"b":{"type":"number"}},"required":["a","b"]}}'
add=$(printf %s "$add" | tr -d '\n')
others=
for name in fail crash bug docs slow leak emoji nan ask; do
  others="$others${others:+,}{\"name\":\"$name\",\"inputSchema\":{\"type\":\"object\"}}"
done

while IFS= read -r line; do
  say "$line" >>heard
  id=${line#*\"id\":}
  id=${id%%[,\}]*}
  case $line in
  *'"server/discover"'*)
    [ "$quirk" = fragile ] && exit 1
    refuse -32601 "Method not found"
    ;;
  *'"initialize"'*)
    answer '{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"instructions":"Add up.","serverInfo":{"name":"scripted","version":"1"}}'
    ;;
  *'"method":"notifications/'*) ;;
  *'"cursor":"more"'*)
    [ "$quirk" = endless ] && answer '{"tools":[],"nextCursor":"more"}' && continue
    answer "{\"tools\":[$others]}"
    ;;
  *'"tools/list"'*) answer "{\"tools\":[$add],\"nextCursor\":\"more\"}" ;;
  *'"a":1,"b":2'*) text 3 ;;
  *'"name":"add"'*) text "a and b must be numbers" true ;;
  *'"name":"fail"'*) text "the disk is full" true ;;
  *'"name":"bug"'*) refuse -32603 "index out of range" ;;
  *'"name":"crash"'*)
    # The child keeps the pipes open, so only the exit says that the server is gone.
    sleep 600 &
    echo "RuntimeError: out of cheese" >&2
    exit 3
    ;;
  *'"name":"docs"'*) text "Use add." ;;
  *'"name":"slow"'*) ;;
  *'"name":"leak"'*) text "bad key $NOTES_TOKEN" true ;;
  *'"name":"emoji"'*) text 'cut \ud83d, whole \ud83d\ude00, text \\ud83d' ;;
  *'"name":"nan"'*) answer '{"structuredContent":{"mean":NaN}}' ;;
  *'"name":"ask"'*)
    for method in ping sampling/createMessage house/special; do
      say "{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"$method\"}"
      IFS= read -r reply && say "$reply" >>replies
    done
    text asked
    ;;
  *) refuse -32602 "Unknown tool" ;;
  esac
done
echo closed >stdin
[ "$quirk" = stubborn ] && while :; do wait; done
exit 0
