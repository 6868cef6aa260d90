"""Fills a Claude Code config folder with copies of some transcripts, each with fresh ids.

Usage: corpus.py TRANSCRIPTS OUT --megabytes N   whole copies, up to that size
       corpus.py TRANSCRIPTS OUT --sessions N    that many sessions, each cut to 40 lines
"""

import itertools
import re
import sys
from pathlib import Path

# The first four characters of a UUID, or of the id of a message, request or tool call.
ID = re.compile(
    rb"[0-9a-f]{4}(?=[0-9a-f]{4}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
    rb'|(?:(?<="msg_)|(?<="req_)|(?<="toolu_))\w{4}(?=\w{12})'
)


def main(source: str, out: str, unit: str, number: str) -> None:
    by_count, amount = unit == "--sessions", int(number)
    templates = []
    for path in sorted(Path(source).rglob("*.json*")):
        name, text = path.relative_to(source), path.read_bytes()
        if by_count:
            text = b"".join(text.splitlines(keepends=True)[:40])
            if name.name.startswith("agent-") or b'"assistant"' not in text:
                continue
        templates.append((ID.split(bytes(name)), ID.split(text)))
    written = 0
    for copy in itertools.count():
        fresh = b"%04x" % copy
        for name_parts, text_parts in templates:
            if written >= (amount if by_count else amount * 10**6):
                return
            path = Path(out, "projects", f"{copy}-{fresh.join(name_parts).decode()}")
            path.parent.mkdir(parents=True, exist_ok=True)
            size = path.write_bytes(fresh.join(text_parts))
            written += 1 if by_count else size


main(*sys.argv[1:])
