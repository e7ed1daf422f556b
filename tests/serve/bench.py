"""One row of a small table model at a time: `trainer serve` beside FastAPI with ONNX Runtime, under wrk."""

import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.bench.measure import mebibytes, print_heading, print_row, verdict
from tests.serve.support import Server, fit, resident_bytes, serving, trainer

SECONDS, CONNECTIONS, STARTS = int(os.environ.get("SECONDS_EACH", "5")), 32, 5
CLASSES = ["apple", "lemon", "pear", "plum"]
BODY = json.dumps({"rows": [{"width_mm": 64.3, "height_mm": 59.2, "weight_g": 117, "skin": "red"}]})
SCRIPT = f"""
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", '{BODY}', "application/json"
function done(summary, latency)
    local e = summary.errors
    print("figures", summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
          e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass
class Load:
    rate: float
    median: float  # microseconds, as the next two are
    tail: float
    processor: float


def ask(server: Server) -> list[float]:
    """Its probabilities, as soon as it gives any."""
    request = urllib.request.Request(
        f"{server.url}/predict", BODY.encode(), {"Content-Type": "application/json"}
    )
    for _ in range(12000):
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return list(json.load(reply)["predictions"][0].values())[1:]
        except urllib.error.URLError:
            time.sleep(0.005)
    sys.exit(f"{server.url} does not answer")


@contextmanager
def serving_peer(model: Path, workers: int) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "tests.serve.peer:app",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--workers", str(workers), "--no-access-log", "--log-level", "warning"]
    with subprocess.Popen(
        command, env=os.environ | {"MODEL": str(model), "CLASSES": ",".join(CLASSES)}
    ) as process:
        try:
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.terminate()


def family(process: int) -> list[int]:
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return [process, *map(int, children)]


def processor_seconds(server: Server) -> float:
    fields = [
        Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        for process in family(server.process)
    ]
    return sum(int(own[11]) + int(own[12]) for own in fields) / os.sysconf("SC_CLK_TCK")


def load(server: Server, script: Path, connections: int, seconds: int) -> Load:
    before = processor_seconds(server)
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script), f"{server.url}/predict"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, microseconds, median, tail, errors = map(
        float, re.findall(r"figures\s(.*)", printed)[0].split()
    )
    assert errors == 0, printed
    return Load(
        1e6 * requests / microseconds, median, tail, 1e6 * (processor_seconds(server) - before) / requests
    )


def measure(
    name: str, starts: list[AbstractContextManager[Server]], script: Path
) -> tuple[float, list[float]]:
    """Prints a row, and gives the requests a second and the answer. The last start is the one under load."""
    waits = []
    for start in starts:
        began = time.perf_counter()
        with start as server:
            answer = ask(server)
            waits.append(time.perf_counter() - began)
            if start is starts[-1]:
                load(server, script, CONNECTIONS, 2)  # until every worker is up
                alone, busy = load(server, script, 1, SECONDS), load(server, script, CONNECTIONS, SECONDS)
                memory = sum(map(resident_bytes, family(server.process)))
    times = [f"{value:,.0f} µs" for value in (alone.median, alone.tail, busy.processor)]
    print_row(
        name, *times, f"{busy.rate:,.0f}", f"{1e3 * statistics.median(waits):,.0f} ms", mebibytes(memory)
    )
    return busy.rate, answer


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        script, graph = folder / "post.lua", folder / "fruit.onnx"
        script.write_text(SCRIPT)
        model = fit("fruit.yaml", folder / "fruit")
        members = fit(
            "fruit.yaml", folder / "members", "--set", "training.folds=5", "--set", "data.validation="
        )
        trainer("export", model, "--raw", "-o", graph)
        print_heading(
            "Server", "Median", "99th percentile", "CPU a request", "Requests a second", "Ready", "Memory"
        )
        own, wanted = measure("trainer serve", [serving(model) for _ in range(STARTS)], script)
        measure("trainer serve, five members", [serving(members) for _ in range(STARTS)], script)
        best = 0.0
        for workers in sorted({1, len(os.sched_getaffinity(0))}):
            rate, answer = measure(f"FastAPI, workers: {workers}", [serving_peer(graph, workers)], script)
            assert max(abs(a - b) for a, b in zip(answer, wanted, strict=True)) < 1e-4, "the answers differ"
            best = max(best, rate)
    print(f"\nRequests a second, against FastAPI's best: {verdict(own / best, 10)}")


if __name__ == "__main__":
    main()
