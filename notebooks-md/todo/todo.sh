#!/bin/sh
# Keeps a to-do list in todo.txt. A finished item starts with `x `.
edit() { awk -v n="$1" "$2" todo.txt >todo.new && mv todo.new todo.txt; }

case ${1:-} in
ls) grep -n . todo.txt ;;
add) echo "$2" >>todo.txt ;;
do) edit "$2" 'NR == n { printf "x " } 1' ;;
rm) edit "$2" 'NR != n' ;;
--help)
  echo "Commands:"
  echo "  ls        list the items"
  echo "  add TEXT  add an item"
  echo "  do N      finish an item"
  echo "  rm N      remove an item"
  ;;
*) echo "todo: bad arguments" >&2 && exit 2 ;;
esac
