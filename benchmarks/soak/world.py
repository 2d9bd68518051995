"""What every soak run needs: apps that crash, a folder to run in, and loopback services."""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

sys.path.append(str(Path(__file__).resolve().parents[1] / "replay"))
import shop
from timing import Cost, timed

__all__ = ["Cost", "shop", "timed"]

SETTINGS = """
[model]
name = "stand-in"

[app_defaults]
app_prefixes = ["com.shop"]
tests = { command = ["./run-tests"], reports = "build/report.xml" }
thresholds = { window_days = 7 }
"""


class Request(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes


class Reply(NamedTuple):
    body: bytes
    status: int = 200
    headers: Iterable[tuple[str, str]] = (("Content-Type", "application/json"),)
    # Called once the reply is on its way.
    then: Callable[[], None] = lambda: None


def serve(answer: Callable[[Request], Reply]) -> str:
    """The address of a loopback server that lasts as long as this process."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            # The client may have been killed at any point.
            with suppress(ConnectionError):
                body = self.rfile.read(length)
                if len(body) == length:
                    self.send(answer(Request(self.command, self.path, dict(self.headers), body)))

        do_POST = do_PATCH = do_GET

        def send(self, reply: Reply) -> None:
            self.send_response(reply.status)
            for name, value in reply.headers:
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)
            reply.then()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def accept(_: Request) -> Reply:
    """As a Slack webhook does."""
    return Reply(b"ok", headers=[("Content-Type", "text/plain")])


def solve(request: Request) -> Reply:
    return Reply(shop.completion(json.loads(request.body)["messages"]))


def git(folder: Path, *args: str, at: datetime | None = None) -> str:
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    if at:
        env |= {f"GIT_{role}_DATE": at.isoformat() for role in ("AUTHOR", "COMMITTER")}
    team = ["-c", "user.name=Shop team", "-c", "user.email=a@example.com"]
    return subprocess.check_output(["git", *team, *args], cwd=folder, env=env, text=True)


def make_repository(folder: Path, classes: int, at: datetime, release: str = "1.0") -> None:
    shop.write_repository(folder, classes)
    git(folder, "commit", "--quiet", "--amend", "--no-edit", "--reset-author", at=at)
    git(folder, "tag", f"v{release}")


def crash_number(place: int, classes: int) -> int:
    """The crashes of a shop of so many classes, each class in turn."""
    fault, cart = divmod(place, classes)
    return fault * shop.CLASSES + cart


def event(number: int, at: datetime, version: str) -> str:
    """A row of Crashlytics' export, with a stack as deep as a real one."""
    layers = [(f"android.view.View.dispatch{n}", "View.java", 100 + n) for n in range(20)]
    own, *looper = shop.stack(number)
    frames = [{"symbol": a, "file": b, "line": c} for a, b, c in [own, *layers, *looper]]
    error = {"type": "java.lang.ArithmeticException", "exception_message": "/ by zero"}
    row = {
        "platform": "ANDROID",
        "bundle_identifier": "com.shop",
        "event_id": uuid4().hex,
        "installation_uuid": uuid4().hex,
        "issue_id": f"{number + 1:032x}",
        "error_type": "FATAL",
        "event_timestamp": at.isoformat(),
        "application": {"display_version": version},
        "exceptions": [error | {"frames": frames}],
    }
    return json.dumps(row) + "\n"


class Site:
    """The folder that holds a crashlane.toml, with a home and a TMPDIR of its own."""

    def __init__(self, binary: Path, folder: Path, **env: str) -> None:
        self.binary, self.folder, self.state = binary, folder, folder / ".crashlane"
        self.tmp = folder.with_suffix(".tmp")
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), **env}
        self.env |= {"TMPDIR": str(self.tmp), "CRASHLANE_LOG": "warn"}
        for made in (folder / "home", self.tmp):
            made.mkdir(parents=True, exist_ok=True)

    def configure(self, repos: Mapping[str, str], before: str = "", after: str = "") -> None:
        apps = (
            f'[apps.{app}]\nrepo = "{repo}"\nsource = {{ kind = "files", path = "events/{app}" }}\n'
            for app, repo in repos.items()
        )
        (self.folder / "crashlane.toml").write_text("\n".join([before, SETTINGS, after, *apps]))

    def export(self, app: str, name: str, events: Iterable[str]) -> None:
        (self.folder / "events" / app).mkdir(parents=True, exist_ok=True)
        (self.folder / "events" / app / f"{name}.json").write_text("".join(events))

    def call(
        self, *args: str, at: datetime | None = None, may_fail: bool = False
    ) -> tuple[Cost, Any]:
        """`at` sets the clock, for it and its children."""
        clock: list[str | Path] = ["faketime", "--exclude-monotonic", str(at)] if at else []
        command = [*clock, self.binary, *args, "--json"]
        cost, output = timed(command, self.folder, self.env, check=not may_fail)
        return cost, json.loads(output)

    def query(self, *queries: str) -> list[list[Any]]:
        """Asks a copy, so that recovering from a kill is left to crashlane."""
        with tempfile.TemporaryDirectory() as copy:
            for file in self.state.glob("crashlane.db*"):
                shutil.copy(file, copy)
            with closing(sqlite3.connect(Path(copy) / "crashlane.db")) as database:
                is_made = database.execute("PRAGMA user_version").fetchone()[0] > 0
                return [database.execute(it).fetchall() if is_made else [] for it in queries]


def megabytes(*paths: Path) -> float:
    """As the disk holds them, in whole blocks."""
    files = (file for path in paths for file in (path, *path.rglob("*")))
    return sum(file.stat().st_blocks for file in files) * 512 / 1e6


def absolute(path: str) -> Path:
    return Path(path).resolve()


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "folder", type=absolute, help="a new folder, which is kept for a closer look"
    )
    parser.add_argument("--binary", type=absolute, default="target/release/crashlane")
    return parser


def table(*rows: Iterable[object]) -> None:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    lines.insert(1, "|---" * (lines[0].count("|") - 1) + "|")
    print("\n".join(lines), end="\n\n", flush=True)


def print_total(started: float) -> None:
    print(f"{time.monotonic() - started:.0f} s, with {sum(os.times()[:4]):.0f} s of CPU")
