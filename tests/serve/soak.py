"""Holds 64 connections through 100 publishes and rollbacks. Every answer must be wholly one model's."""

import asyncio
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.serve.support import FRUIT, Server, fit, resident_bytes, serving, trainer

CONNECTIONS, SWAPS, WARM_SWAPS, RUNS = 64, 100, 20, 3
HEAD = "POST /predict HTTP/1.1\r\nHost: x\r\nContent-Type: text/csv\r\n"
MOST_SECONDS = 600
MOST_GROWTH = 1 << 20


class Soak:
    def __init__(self, folder: Path) -> None:
        lines = FRUIT.read_text().splitlines(keepends=True)
        # The large body goes to a worker, and the small one does not.
        self.bodies = ["".join(lines[:2]), lines[0] + "".join((lines[1:] * 10)[:700])]
        self.runs = [
            fit("fruit.yaml", folder / "fruit", "--seed", seed) / f"{seed:04}" for seed in range(1, RUNS + 1)
        ]
        self.expected: dict[tuple[int, bytes], int] = {}
        for size, body in enumerate(self.bodies):
            (folder / "rows.csv").write_text(body)
            for number, run in enumerate(self.runs):
                self.expected[
                    size, trainer("predict", run, folder / "rows.csv", "--device", "cpu").encode()
                ] = number
        assert len(self.expected) == 2 * RUNS, "the models must differ"
        self.answers: Counter[int] = Counter()
        self.run_of_id: dict[str, int] = {}
        self.over = False

    async def ask(self, port: int, size: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        body = self.bodies[size]
        head = f"{HEAD}Content-Length: {len(body)}\r\n\r\n"
        while not self.over:
            writer.write((head + body).encode())
            status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            answer = await reader.readexactly(int(headers["Content-Length"]))
            assert (size, answer) in self.expected, f"{status}: {answer[:200]!r}"
            run = self.expected[size, answer]
            assert self.run_of_id.setdefault(headers["Trainer-Model"], run) == run, (
                "an answer names another model"
            )
            self.answers[run] += 1
        writer.close()

    async def publish(self, server: Server) -> list[int]:
        """The server's memory after each swap."""
        memory = []
        for swap in range(SWAPS):
            run = swap % RUNS
            wanted = self.answers[run] + 2 * CONNECTIONS
            await asyncio.to_thread(trainer, "publish", self.runs[run])
            while self.answers[run] < wanted:
                await asyncio.sleep(0.01)
            memory.append(resident_bytes(server.process))
        self.over = True
        return memory

    async def run(self, server: Server) -> list[int]:
        publishing = asyncio.create_task(self.publish(server))
        clients = [self.ask(server.port, int(index % 16 == 0)) for index in range(CONNECTIONS)]
        await asyncio.wait_for(asyncio.gather(publishing, *clients), MOST_SECONDS)
        return publishing.result()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder))
        with serving(Path(folder) / "fruit") as server:
            memory = asyncio.run(soak.run(server))
    early, late = max(memory[:WARM_SWAPS]), max(memory[-WARM_SWAPS:])
    figures = {
        "requests": soak.answers.total(),
        "swaps": len(memory),
        "early_bytes": early,
        "late_bytes": late,
    }
    print(json.dumps(figures))
    if late > early + MOST_GROWTH:
        sys.exit("the server's memory grew")


if __name__ == "__main__":
    main()
