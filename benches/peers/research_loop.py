"""Times the research loop: what the proxy adds to a call, and how soon a save starts a trial.

Usage: python3 research_loop.py PATH_TO_TRIALGATE
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

import instant_model

CALLS = 500
SAVES = 20
DEBOUNCE_MS = 300
REPLY = json.dumps({"choices": [{"message": {"content": "word " * 200}}]}).encode()


def time_calls() -> None:
    """The task: writes the milliseconds of each call, all on one connection."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = HTTPConnection(url.netloc)
    times = []
    for call in range(CALLS):
        message = {"role": "user", "content": f"{call} " + "word " * 400}
        body = json.dumps({"model": "m", "messages": [message]}).encode()
        start = time.perf_counter()
        connection.request("POST", f"{url.path}/chat/completions", body)
        if connection.getresponse().read() != REPLY:
            sys.exit("the reply was changed")
        times.append((time.perf_counter() - start) * 1e3)
    Path("calls.json").write_text(json.dumps(times))


def run_command(binary: str, folder: Path, command: str, args: list[str]) -> list[str]:
    """Writes a spec of one case, and returns the command that runs it."""
    (folder / "cases.csv").write_text("input\nx\n")
    spec = {
        "dataset": "cases.csv",
        "task": {"kind": "command", "command": command, "args": args},
        "graders": [{"kind": "exact", "value": "x"}],
    }
    (folder / "spec.json").write_text(json.dumps(spec))
    return [binary, "exp", "run", "spec.json"]


def proxy_overhead(binary: str, folder: Path, env: dict[str, str]) -> None:
    run = run_command(binary, folder, sys.executable, [str(Path(__file__).resolve()), "--task"])
    direct: list[float] = []
    recorded: list[float] = []
    for times, flags in [(direct, []), (recorded, ["--record"])] * 3:
        subprocess.run(run + flags, cwd=folder, env=env, check=True, capture_output=True)
        times += json.loads((folder / "calls.json").read_text())
    for name, a, b in [
        ("min", min(direct), min(recorded)),
        ("median", median(direct), median(recorded)),
    ]:
        print(f"proxy adds, {name}: {b - a:.3f} ms ({a:.3f} direct, {b:.3f} recorded)")


def watch_delay(binary: str, folder: Path, env: dict[str, str]) -> None:
    """Counts up to the task's first statement, so it includes starting a shell."""
    script, started = folder / "task.sh", folder / "started"
    os.mkfifo(started)
    script.write_text("echo > started\n")
    run = [*run_command(binary, folder, "sh", [script.name]), "--watch"]
    delays = []
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        run, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
    ) as watch:
        try:
            started.read_text()
            for save in range(SAVES):
                time.sleep(0.5)
                start = time.perf_counter()
                script.write_text(f"echo > started # {save}\n")
                started.read_text()
                delays.append((time.perf_counter() - start) * 1e3 - DEBOUNCE_MS)
        finally:
            watch.terminate()
    print(f"debounce to first trial: min {min(delays):.1f} ms, median {median(delays):.1f} ms")


def main(binary: str) -> None:
    server = instant_model.serve("application/json", REPLY)
    base = f"http://127.0.0.1:{server.server_port}"
    for measure in (proxy_overhead, watch_delay):
        with tempfile.TemporaryDirectory() as folder:
            env = {
                "PATH": os.environ["PATH"],
                "HOME": folder,
                "TRIALGATE_HOME": f"{folder}/.trialgate",
                "ANTHROPIC_BASE_URL": base,
                "OPENAI_BASE_URL": f"{base}/v1",
            }
            measure(binary, Path(folder), env)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--task":
        time_calls()
    else:
        main(str(Path(sys.argv[1]).resolve()))
