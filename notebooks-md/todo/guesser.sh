#!/bin/sh
# Stands in for an agent, offline. It tries the instruction's verb as a command. If that fails, it
# follows a hint in the error, or else looks for the verb in the help.
request=$(tr '[:upper:]' '[:lower:]' | tr -d .)
verb=${request%% *} object=${request##* }

said=$(todo "$verb" "$object" 2>&1) && echo "$said" && exit
meant=$(echo "$said" | sed -n "s/.*did you mean '\(.*\)'.*/\1/p")
[ -n "$meant" ] || meant=$(todo --help | awk -v verb="$verb" '$0 ~ verb { print $1 }')
if [ -n "$meant" ]; then todo "$meant" "$object"; else echo "I cannot $verb with this tool."; fi
