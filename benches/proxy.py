"""The client and the instant model server behind proxy.sh."""

import json
import random
import statistics
import subprocess
import sys
import time
from http.client import HTTPConnection

from peers import instant_model

EVENTS: list[dict[str, object]] = [
    {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 1}}},
    {
        "type": "content_block_start",
        "index": 0,
        "content_block": {"type": "text", "text": ""},
    },
    *[
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "text_delta", "text": "word "},
        }
    ]
    * 100,
    {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn"},
        "usage": {"output_tokens": 100},
    },
    {"type": "message_stop"},
]
ANSWER = "".join(f"data: {json.dumps(event)}\n\n" for event in EVENTS).encode()
# A label, the messages of 1 kB in each request, how many of those are new, and the calls to make.
SHAPES = [
    ("1 kB", 1, 1, 300),
    ("100 kB, 2 kB of it new", 100, 2, 100),
    ("1 MB, 2 kB of it new", 1000, 2, 30),
    ("1 MB, all new", 1000, 1000, 10),
]


def message() -> dict[str, str]:
    words = random.choices(
        ["the ", "test ", "fails ", "at line ", "42\n", "return ", "value "], k=180
    )
    return {"role": "user", "content": "".join(words)}


def call(connection: HTTPConnection, body: bytes) -> tuple[float, float]:
    """The milliseconds to the answer's first byte, and to its end."""
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body)
    answer = connection.getresponse()
    head = answer.read(1)
    first = time.perf_counter()
    assert head + answer.read() == ANSWER
    return (first - start) * 1000, (time.perf_counter() - start) * 1000


def measure(direct: HTTPConnection, proxied: HTTPConnection) -> None:
    print(
        "| Request | Direct | Added to the first byte | Added to the end |\n|---|--:|--:|--:|"
    )
    for label, length, new, calls in SHAPES:
        messages = [message() for _ in range(length)]
        times: list[tuple[float, ...]] = []
        for _ in range(calls):
            messages[-new:] = [message() for _ in range(new)]
            body = json.dumps({"model": "m", "messages": messages}).encode()
            times.append(call(direct, body) + call(proxied, body))
        first, end, slow_first, slow_end = (
            statistics.median(column) for column in zip(*times)
        )
        print(
            f"| {label} | {end:.2f} ms | {slow_first - first:.2f} ms | {slow_end - end:.2f} ms |"
        )


def main() -> None:
    random.seed(1)
    server = instant_model.serve("text/event-stream", ANSWER)
    upstream = f"127.0.0.1:{server.server_port}"
    command = [
        sys.argv[1],
        "proxy",
        "--port",
        "0",
        "--upstream",
        f"http://{upstream}",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as proxy:
        try:
            assert proxy.stdout
            address = json.loads(proxy.stdout.readline())["url"].removeprefix("http://")
            measure(HTTPConnection(upstream), HTTPConnection(address))
        finally:
            proxy.terminate()


if __name__ == "__main__":
    main()
