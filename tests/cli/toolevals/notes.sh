#!/bin/sh
# A small CLI to evaluate. With OLD set, `count` has a bug, and so does `wipe` with NEW.
case ${1:-} in
--version) echo "notes 1.0" ;;
--help) printf 'Keeps notes.\n\nCommands:\n  add   Adds one\n  list  Lists them\n' ;;
add)
  case ${2:-} in
  --help) echo "usage: notes add TEXT" ;;
  "") echo "usage: notes add TEXT" >&2 && exit 1 ;;
  *) echo "$2" >>notes.txt ;;
  esac
  ;;
-h) if [ $# = 1 ]; then echo "usage: notes [-h HOST] COMMAND"; else shift 2 && exec sh "$0" "$@"; fi ;;
list) cat notes.txt ;;
count) if [ -n "${OLD:-}" ]; then echo 0; else grep -c . notes.txt; fi ;;
wipe) [ -n "${NEW:-}" ] || : >notes.txt ;;
lines) seq "$2" ;;
json) printf '{"rows":[%s],"next":"page 2"}\n' "$(seq -s, 2000)" ;;
token) echo "denied for $NOTES_TOKEN" >&2 && exit 1 ;;
sync) echo "Error: connect ECONNREFUSED 127.0.0.1:9" >&2 && exit 1 ;;
echo) cat ;;
hang) sleep 600 ;;
daemon) sleep 600 & ;;
*) echo "no such thing" >&2 && exit 2 ;;
esac
