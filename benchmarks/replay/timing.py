#!/usr/bin/env python3
"""Times an exact `crashlane replay` against promptfoo's warm cache, and up to 2,000 crashes."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import shop

NIGHT, NIGHTS = 200, 10
CONFIG = f"""top = {NIGHT}

[model]
name = "stand-in"

[apps.shop]
repo = "app"
app_prefixes = ["com.shop"]
source = {{ kind = "files", path = "reports" }}
tests = {{ command = ["./run-tests"], reports = "build/report.xml" }}
"""
PROMPTFOO_OFF = ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def timed(
    command: list[str | Path], folder: Path, env: dict[str, str], *, check: bool = True
) -> tuple[Cost, str]:
    """The CPU time includes the processes that the command starts."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **env}
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("w+") as usage:
        start = time.perf_counter()
        # A child of this process would count Python's memory as its own.
        measure = ["time", "--quiet", "--format=%U %S %M", f"--output={usage.name}"]
        subprocess.run([*measure, *command], cwd=folder, env=env, stdout=output, check=check)
        seconds = time.perf_counter() - start
        user, system, kilobytes = map(float, usage.read().split())
        output.seek(0)
        return Cost(seconds, user + system, kilobytes / 1024), output.read()


@dataclass
class Bench:
    binary: Path
    promptfoo: Path
    folder: Path
    model_url: str

    def stage(self, name: str, payloads: str) -> str:
        env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": self.model_url}
        env |= {"HOME": str(self.folder / "home"), "CRASHLANE_LOG": "warn"}
        env["TMPDIR"] = tempfile.gettempdir()
        command = [str(self.binary), "stage", name]
        return subprocess.check_output(command, input=payloads, cwd=self.folder, env=env, text=True)

    def night_file(self, night: int) -> Path:
        return self.folder / f"night-{night}.json"

    def store(self) -> None:
        """Works through those nights that the folder does not hold yet."""
        if not (self.folder / "app").exists():
            shop.write_repository(self.folder / "app")
            (self.folder / "crashlane.toml").write_text(CONFIG)
        missing = [night for night in range(NIGHTS) if not self.night_file(night).exists()]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for work in [pool.submit(self.work, night, self.triage(night)) for night in missing]:
                work.result()

    def triage(self, night: int) -> str:
        reports = self.folder / "reports"
        shutil.rmtree(reports, ignore_errors=True)
        reports.mkdir()
        for number in range(night * NIGHT, (night + 1) * NIGHT):
            (reports / f"{number}.txt").write_text(shop.report(number))
        return self.stage("classify", self.stage("fetch", ""))

    def work(self, night: int, payloads: str) -> None:
        for name in ("repro", "patch", "decide"):
            payloads = self.stage(name, payloads)
        decided = [json.loads(line) for line in payloads.splitlines()]
        fixed = (it for it in decided if it["patch"]["status"] == "patched")
        proven = {it["triage"]["crash"]["id"] for it in fixed}
        if len(proven) != NIGHT:
            raise SystemExit(f"night {night} proved {len(proven)} fixes, not {NIGHT}")
        sent = (request["messages"] for request in list(shop.Model.requests))
        prompts = (it for it in sent if "Call submit_test" in json.dumps(it[-1]))
        own = [it for it in prompts if shop.number_of(it) // NIGHT == night]
        self.night_file(night).write_text(json.dumps({"run": decided[0]["run"], "prompts": own}))

    def night(self, night: int) -> Any:
        return json.loads(self.night_file(night).read_text())

    def replay(self, crashes: int, *selection: str) -> Cost:
        """With no model configured. It exits with a failure unless every crash is identical."""
        command: list[str | Path] = [self.binary, "replay", "--json", *selection]
        env = {"HOME": str(self.folder / "home"), "CRASHLANE_LOG": "warn"}
        cost, output = timed(command, self.folder, env)
        if len(json.loads(output)["cases"]) != crashes:
            raise SystemExit(f"the replay did not cover {crashes} crashes")
        return cost

    def warm_promptfoo(self, home: Path) -> Callable[[], Cost]:
        """One test for each crash of the first night: its Repro prompt, with no assertion."""
        prompts = self.night(0)["prompts"]
        provider = {"apiBaseUrl": self.model_url, "apiKey": "none"}
        config = {
            "prompts": ["{{messages}}"],
            "providers": [{"id": "openai:chat:stand-in", "config": provider}],
            "tests": [{"vars": {"messages": json.dumps(messages)}} for messages in prompts],
        }
        (home / "config.json").write_text(json.dumps(config))
        env = {f"PROMPTFOO_DISABLE_{name}": "1" for name in PROMPTFOO_OFF}
        options = ["--config=config.json", "--no-table", "--no-progress-bar", "--no-write"]

        def run(expected_requests: int = 0) -> Cost:
            before = len(shop.Model.requests)
            cost, _ = timed([self.promptfoo, "eval", *options], home, env)
            if len(shop.Model.requests) - before != expected_requests:
                raise SystemExit(f"promptfoo did not make {expected_requests} requests")
            return cost

        run(NIGHT)
        return run


def report(name: str, costs: list[Cost], base: list[Cost]) -> None:
    cost, other = (Cost(*map(statistics.median, zip(*it, strict=True))) for it in (costs, base))
    seconds = f"{cost.seconds:.2f} | {cost.seconds / other.seconds:.3f}"
    cpu = f"{cost.cpu_seconds:.2f} | {cost.cpu_seconds / other.cpu_seconds:.3f}"
    print(f"| {name} | {seconds} | {cpu} | {cost.peak_megabytes:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the stored crashes are made, and kept")
    parser.add_argument("promptfoo", type=Path, help="its program")
    parser.add_argument("--binary", type=Path, default=Path("target/release/crashlane"))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    server = ThreadingHTTPServer(("127.0.0.1", 0), shop.Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    bench = Bench(args.binary.resolve(), args.promptfoo.absolute(), args.folder.resolve(), url)
    bench.store()

    run, total = bench.night(0)["run"], NIGHTS * NIGHT
    with tempfile.TemporaryDirectory() as home:
        promptfoo = bench.warm_promptfoo(Path(home))
        rounds = [
            (promptfoo(), bench.replay(NIGHT, "--run", run), bench.replay(total, "--all"))
            for _ in range(args.repeats)
        ]
    theirs, one, every = map(list, zip(*rounds, strict=True))
    print("| | Seconds | Ratio | CPU seconds | Ratio | Peak MB |\n" + "|---" * 6 + "|")
    report(f"promptfoo, {NIGHT} prompts", theirs, theirs)
    report(f"Replay of {NIGHT} crashes, against promptfoo", one, theirs)
    report("The first of those replays", one[:1], theirs)
    report(f"Replay of {total:,} crashes, against {NIGHT}", every, one)


if __name__ == "__main__":
    main()
