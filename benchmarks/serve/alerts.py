#!/usr/bin/env python3
"""Sends `crashlane serve` many alerts for one issue on loopback, and kills it in the middle."""

import argparse
import hashlib
import hmac
import http.client
import json
import os
import secrets
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

SECRET = secrets.token_hex(32)
CART = (
    "package shop;\nclass Cart {\n  int total() {\n    throw new IllegalStateException();\n  }\n}\n"
)
NOW = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60))
ISSUE = {
    "id": "41",
    "shortId": "SHOP-41",
    "project": {"id": "5", "slug": "shop"},
    "type": "error",
    "status": "unresolved",
    "level": "fatal",
    "isUnhandled": True,
    "count": "1",
    "userCount": 1,
    "firstSeen": NOW,
    "lastSeen": NOW,
    "stats": {"30d": []},
}
FRAME = {"module": "shop.Cart", "function": "total", "filename": "Cart.java", "lineNo": 4}
EXCEPTION = {"type": "IllegalStateException", "stacktrace": {"frames": [FRAME]}}
EVENT = {
    "eventID": "0a",
    "groupID": "41",
    "platform": "java",
    "dateCreated": NOW,
    "tags": [],
    "entries": [{"type": "exception", "data": {"values": [EXCEPTION]}}],
}


class Sentry(BaseHTTPRequestHandler):
    """One issue. It answers only after the kill, so that the kill meets a job at work."""

    may_answer = threading.Event()

    def do_GET(self) -> None:
        self.may_answer.wait()
        place = self.path.split("?")[0].split("/issues/")[1]
        answers = {"": [ISSUE], "41/": ISSUE, "41/events/": [EVENT]}
        body = json.dumps(answers.get(place, EVENT)).encode()
        try:
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # The job that asked was killed.

    def log_message(self, format: str, *args: object) -> None:
        pass


class Answer(NamedTuple):
    alert: int
    status: int
    seconds: float


class Server:
    def __init__(self, binary: Path, folder: Path) -> None:
        keys = {"CRASHLANE_WEBHOOK_SECRET": SECRET, "SENTRY_AUTH_TOKEN": "benchmark"}
        self.process = subprocess.Popen(
            [binary, "serve", "--listen", "127.0.0.1:0"],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **keys},
            stdout=subprocess.PIPE,
        )
        assert self.process.stdout
        self.port = int(self.process.stdout.readline().rsplit(b":", 1)[1])

    def ask(self, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        """Each call has a connection of its own, as a webhook's has."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def alert(self, number: int, signed_at: int) -> Answer:
        if self.process.returncode is not None:
            return Answer(number, 0, 0)
        body = json.dumps({"issue": "41", "hint": f"alert {number}"})
        mac = hmac.new(SECRET.encode(), f"v1:{signed_at}:{body}".encode(), hashlib.sha256)
        headers = {
            "X-Crashlane-Timestamp": str(signed_at),
            "X-Crashlane-Signature": f"v1={mac.hexdigest()}",
        }
        start = time.perf_counter()
        try:
            status = self.ask("/alert", body, headers)[0]
        except (OSError, http.client.HTTPException):
            status = 0
        return Answer(number, status, time.perf_counter() - start)

    def peak_memory(self) -> str:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return status.split("VmHWM:")[1].splitlines()[0].strip()


def prepare(folder: Path, sentry_port: int) -> None:
    (folder / "shop").mkdir()
    (folder / "shop/Cart.java").write_text(CART)
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for command in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "Add the cart"]):
        subprocess.run(git + command, cwd=folder, check=True)
    (folder / "crashlane.toml").write_text(
        '[apps.shop.source]\nkind = "sentry"\norganization = "team"\nproject = "shop"\n'
        f'api_url = "http://127.0.0.1:{sentry_port}"\n'
    )


def count(database: Path, query: str) -> int:
    with closing(sqlite3.connect(database)) as connection:
        return int(connection.execute(query).fetchone()[0])


def measure(binary: Path, folder: Path, alerts: int, senders: int) -> None:
    server, signed_at = Server(binary, folder), int(time.time())

    def send(numbers: list[int], kill_at: int = -1) -> list[Answer]:
        def one(number: int) -> Answer:
            if number == kill_at:
                server.process.kill()
                server.process.wait()
            return server.alert(number, signed_at)

        with ThreadPoolExecutor(senders) as pool:
            return list(pool.map(one, numbers))

    try:
        start = time.perf_counter()
        first = send(list(range(alerts)), kill_at=alerts // 2)
        server = Server(binary, folder)
        Sentry.may_answer.set()
        second = send([answer.alert for answer in first if answer.status != 202])
        seconds = time.perf_counter() - start
        while json.loads(server.ask("/health", None, {})[1])["backlog"]:
            time.sleep(0.1)
        # Only a call that is in the inbox is refused as a replay.
        lost = sum(answer.status != 409 for answer in send(list(range(alerts))))
        memory = server.peak_memory()
    finally:
        server.process.terminate()
        server.process.wait()

    times = [1000 * answer.seconds for answer in first + second if answer.status == 202]
    state = folder / ".crashlane"
    runs = count(state / "crashlane.db", "SELECT count(DISTINCT run) FROM payloads")
    print(f"acknowledged before the kill: {sum(answer.status == 202 for answer in first)}")
    print(f"answers after it: {dict(Counter(answer.status for answer in second))}")
    print(f"lost: {lost}; runs: {runs}")
    print(f"alerts in jobs: {count(state / 'inbox.db', 'SELECT sum(calls) FROM jobs')}")
    print(f"acknowledgements a second, with the restart: {len(times) / seconds:.0f}")
    cuts = statistics.quantiles(times, n=100)
    print(f"ms: median {cuts[49]:.0f}, 99th percentile {cuts[98]:.0f}, slowest {max(times):.0f}")
    print(f"peak memory: {memory}")
    if lost or runs != 1:
        raise SystemExit(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--alerts", type=int, default=10_000)
    parser.add_argument("--senders", type=int, default=32)
    args = parser.parse_args()
    sentry = ThreadingHTTPServer(("127.0.0.1", 0), Sentry)
    threading.Thread(target=sentry.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), sentry.server_port)
        measure(args.binary.resolve(), Path(folder), args.alerts, args.senders)


if __name__ == "__main__":
    main()
