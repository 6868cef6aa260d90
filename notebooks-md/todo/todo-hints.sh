#!/bin/sh
# The same tool, but a near miss is answered with the command that was meant.
case ${1:-} in
list | show | print) meant='ls' ;;
create | new | note) meant='add' ;;
finish | complete | close | tick) meant='do' ;;
remove | delete | drop) meant='rm' ;;
*) exec sh "$(dirname "$0")/todo.sh" "$@" ;;
esac
echo "todo: unknown command '$1'; did you mean '$meant'?" >&2
exit 2
