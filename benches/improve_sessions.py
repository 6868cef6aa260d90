"""Writes Claude Code transcripts of sessions in the current folder, spread evenly over a period.

Usage: improve_sessions.py OUT COUNT START_SECONDS SPAN_SECONDS
"""

import json
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path


def calls(nth: int) -> Iterator[tuple[str, dict[str, str], str]]:
    """Some reads, an edit, and in most sessions a test run, which may fail."""
    for at in range(random.randint(4, 12)):
        yield "Read", {"file_path": f"src/file{at}.py"}, "value = 1\n" * 20
    yield (
        "Edit",
        {"file_path": "src/app.py", "old_string": "1", "new_string": "2"},
        "Updated",
    )
    if random.random() < 0.8:
        red = f"Exit code 1\nE   {chr(65 + nth % 26)}Error: at {nth}\n=== 1 failed in 0.1s ==="
        output = red if random.random() < 0.2 else "=== 9 passed in 0.1s ==="
        yield "Bash", {"command": "cd src && pytest -q"}, output


def turns(nth: int) -> Iterator[tuple[str, object]]:
    yield "user", f"Make part {nth} of the shop add tax to each order."
    for at, (name, arguments, output) in enumerate(calls(nth)):
        call = f"toolu_{nth:012}{at:04}"
        yield (
            "assistant",
            [{"type": "tool_use", "id": call, "name": name, "input": arguments}],
        )
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        yield "user", [{**result, "is_error": output.startswith("Exit")}]
    yield "assistant", [{"type": "text", "text": "Done."}]


def main(out: Path, count: int, start: int, span: int) -> None:
    random.seed(1)
    cwd = str(Path.cwd())
    for nth in range(count):
        pace = random.uniform(1, 3)
        with (out / f"s{nth}.jsonl").open("w") as file:
            for at, (role, content) in enumerate(turns(nth)):
                message = {
                    "id": f"msg_{nth:012}{at:04}",
                    "model": "claude-sonnet-4-5",
                    "content": content,
                    "usage": {"input_tokens": 900, "output_tokens": 80},
                }
                when = time.gmtime(start + span * nth // count + at * pace)
                stamp = time.strftime("%FT%TZ", when)
                ids = {"sessionId": f"s{nth}", "uuid": f"{nth}-{at}"}
                line = {
                    "type": role,
                    **ids,
                    "timestamp": stamp,
                    "cwd": cwd,
                    "message": message,
                }
                print(json.dumps(line), file=file)


main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
