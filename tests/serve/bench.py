"""One row of a small table model at a time: `trainer serve` beside FastAPI with ONNX Runtime, under wrk."""

import argparse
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
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tests.bench.measure import mebibytes, print_heading, print_row, verdict
from tests.serve.support import Server, fit, resident_bytes, serving, trainer

CONNECTIONS, STARTS = 32, 5
WARM_SECONDS, ALONE_SECONDS, BUSY_SECONDS = 2, 1, 2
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


@dataclass
class Contender:
    name: str
    server: Server
    ready: float  # seconds from its start to its first answer
    answer: list[float]
    alone: list[Load] = field(default_factory=list)  # by round, with one connection
    busy: list[Load] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return statistics.median(each.rate for each in self.busy)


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


def enter(running: ExitStack, name: str, start: Callable[[], AbstractContextManager[Server]]) -> Contender:
    """Times several starts, and leaves the last one running."""
    waits = []
    for _ in range(STARTS):
        with ExitStack() as trial:
            began = time.perf_counter()
            server = trial.enter_context(start())
            answer = ask(server)
            waits.append(time.perf_counter() - began)
            if len(waits) == STARTS:
                running.push(trial.pop_all())
    return Contender(name, server, statistics.median(waits), answer)


def take_turns(contenders: list[Contender], script: Path, rounds: int) -> None:
    """A machine's speed wanders from second to second, and short turns let that touch all alike."""
    for contender in contenders:
        load(contender.server, script, CONNECTIONS, WARM_SECONDS)  # until every worker is up
    for _ in range(rounds):
        for contender in contenders:
            contender.alone.append(load(contender.server, script, 1, ALONE_SECONDS))
        for contender in contenders:
            contender.busy.append(load(contender.server, script, CONNECTIONS, BUSY_SECONDS))


def show(contender: Contender) -> None:
    microseconds = [
        statistics.median(each.median for each in contender.alone),
        statistics.median(each.tail for each in contender.alone),
        statistics.median(each.processor for each in contender.busy),
    ]
    print_row(
        contender.name,
        *(f"{value:,.0f} µs" for value in microseconds),
        f"{contender.rate:,.0f}",
        f"{1e3 * contender.ready:,.0f} ms",
        mebibytes(sum(map(resident_bytes, family(contender.server.process)))),
    )


def show_verdict(own: Contender, peer: Contender) -> None:
    ratios = [ours.rate / theirs.rate for ours, theirs in zip(own.busy, peer.busy, strict=True)]
    print(f"\nRequests a second, against FastAPI's best: {verdict(own.rate / peer.rate, 10)}")
    print(f"All are medians of {len(ratios)} rounds, which gave {min(ratios):.1f}x to {max(ratios):.1f}x.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="the contenders take turns this many times")
    rounds = max(parser.parse_args().rounds, 1)
    with tempfile.TemporaryDirectory() as name, ExitStack() as running:
        folder = Path(name)
        script, graph = folder / "post.lua", folder / "fruit.onnx"
        script.write_text(SCRIPT)
        model = fit("fruit.yaml", folder / "fruit")
        members = fit(
            "fruit.yaml", folder / "members", "--set", "training.folds=5", "--set", "data.validation="
        )
        trainer("export", model, "--raw", "-o", graph)
        own = enter(running, "trainer serve", partial(serving, model))
        ensemble = enter(running, "trainer serve, five members", partial(serving, members))
        peers = [
            enter(running, f"FastAPI, workers: {workers}", partial(serving_peer, graph, workers))
            for workers in sorted({1, len(os.sched_getaffinity(0))})
        ]
        for peer in peers:
            gaps = [abs(a - b) for a, b in zip(peer.answer, own.answer, strict=True)]
            assert max(gaps) < 1e-4, "the answers differ"
        contenders = [own, ensemble, *peers]
        take_turns(contenders, script, rounds)
        print_heading(
            "Server", "Median", "99th percentile", "CPU a request", "Requests a second", "Ready", "Memory"
        )
        for contender in contenders:
            show(contender)
    show_verdict(own, max(peers, key=lambda peer: peer.rate))


if __name__ == "__main__":
    main()
