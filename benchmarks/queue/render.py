#!/usr/bin/env python3
"""Times `crashlane queue` on large stores, which it grows from the payloads of the demo's run."""

import argparse
import copy
import json
import os
import random
import resource
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

DATABASE = Path(".crashlane/crashlane.db")
APPS = ["shop", "shop-ios", "courier", "pantry", "wallet"]
TODAY = date(2026, 3, 31)
SHARES = {"fix": 20, "analysis": 15, "failed": 1, "waiting": 64}
FATES = {"draft": 30, "ready": 10, "merged": 40, "rejected": 20}
# The demo's stacks are a command-line program's. An Android stack ends in frames like these.
FRAMEWORK = [
    {
        "symbol": f"androidx.fragment.app.FragmentManager.executeOpsTogether{number}",
        "file": "FragmentManager.java",
        "line": 1800 + number,
        "library": None,
        "in_app": False,
    }
    for number in range(20)
]
VIEWS = {"Terminal": [], "JSON": ["--json"], "HTML": ["--html", "queue.html"]}


def run_of(days_ago: int) -> str:
    return f"{TODAY - timedelta(days_ago):%Y%m%d}-030000-000000"


def time_of(days_ago: int) -> str:
    return f"{TODAY - timedelta(days_ago)}T03:00:00Z"


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


class Store:
    """Writes rows as runs over 90 nights would have left them."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database, self.chance = database, random.Random(0)
        rows = database.execute("SELECT json FROM payloads WHERE schema = 'proposal-v1'")
        outcomes = [json.loads(text) for (text,) in rows]
        self.fixes = [outcome for outcome in outcomes if outcome["proposal"]]
        for table in ["proposals", "ledger", "failures", "payloads"]:
            database.execute(f"DELETE FROM {table}")

    def pick(self, shares: dict[str, int]) -> str:
        return self.chance.choices(list(shares), list(shares.values()))[0]

    def insert(self, table: str, **row: Any) -> int | None:
        columns, marks = ", ".join(row), ", ".join("?" * len(row))
        query = f"INSERT INTO {table} ({columns}) VALUES ({marks})"
        return self.database.execute(query, list(row.values())).lastrowid

    def payload(self, key: dict[str, str], days_ago: int, body: dict[str, Any]) -> int | None:
        run, schema = run_of(days_ago), body["schema"]
        text = compact(body | {"run": run, "time": time_of(days_ago)})
        digest = f"{schema} {key['crash']}"
        return self.insert("payloads", run=run, schema=schema, digest=digest, json=text, **key)

    def vary(self, triage: Any, key: dict[str, str], seen: int) -> None:
        chance, crash = self.chance, triage["crash"]
        triage.update(app=key["app"], priority=chance.randint(1, 95))
        crash["id"] = key["crash"]
        crash["first_app_frame"]["symbol"] += key["crash"][-4:]
        crash["stacks"][-1]["frames"] += FRAMEWORK
        rate, ages = chance.paretovariate(1.2), range(seen + chance.randint(3, 90), seen - 1, -1)
        counts = {TODAY - timedelta(ago): round(rate * chance.uniform(0.5, 3)) for ago in ages}
        days = [{"day": str(day), "events": events} for day, events in counts.items()]
        events = sum(list(counts.values())[-7:])
        crash["impact"].update(days=days, events=events, users=events * 2 // 3)

    def follow_up(self, key: dict[str, str], outcome: Any, days_ago: int) -> int | None:
        fate, run, now = self.pick(FATES), run_of(days_ago), time_of(days_ago)
        kind = "ci_failed" if fate == "draft" else fate
        body = {name: outcome[name] for name in ["crashlane", "settings"]} | key
        body |= {
            "schema": "follow-up-v1",
            "branch": outcome["proposal"]["branch"],
            "fate": fate,
            "ci": "red" if fate == "draft" else "green",
            "demotions": [],
            "events": [{"run": run, "time": now, "kind": kind, "detail": "The forge says so."}],
        }
        return self.payload(key, days_ago, body)

    def add(self, number: int) -> None:
        chance, kind = self.chance, "fix" if number == 0 else self.pick(SHARES)
        key = {"app": chance.choice(APPS), "crash": f"{number:012x}"}
        seen = 0 if number == 0 or chance.random() < 0.7 else chance.randint(1, 60)
        taken = seen + (chance.randint(0, 30) if number else 0)
        outcome = copy.deepcopy(chance.choice(self.fixes))
        self.vary(outcome["triage"], key, seen)
        row: dict[str, Any] = {"triage": compact(outcome["triage"])}
        if kind == "failed":
            failure = compact({"stage": "repro", "message": "The model timed out."} | key)
            row["failure"] = self.insert("failures", run=run_of(seen), json=failure)
        elif kind == "analysis":
            reason = "A sound fix needs a decision by the team."
            outcome["patch"].update(status="needs_discussion", reason=reason, fix=None, revert=None)
            outcome["proposal"] = None
            row.update(outcome=self.payload(key, taken, outcome), basis="")
        elif kind == "fix":
            branch, url = f"crash-fix/{key['crash']}", f"https://forge.example/pulls/{number}"
            outcome["proposal"].update(branch=branch, url=url)
            stored = self.payload(key, taken, outcome)
            row.update(outcome=stored, basis="", proposed=True)
            news = self.follow_up(key, outcome, chance.randint(0, taken))
            ids = {"first_outcome": stored, "outcome": stored, "follow_up": news}
            self.insert("proposals", branch=branch, **ids, **key)
        self.insert("ledger", first_run=run_of(taken), last_run=run_of(seen), **row, **key)


def queue(binary: Path, folder: Path, *options: str) -> tuple[float, float, bytes]:
    """Seconds, CPU seconds and output of a new process."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.perf_counter(), cpu()
    command, env = [str(binary), "queue", *options], {"PATH": os.environ["PATH"]}
    output = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - start, cpu() - cpu_start, output


def grow(binary: Path, demo: Path, folder: Path, crashes: int) -> int:
    """Gives the number of crashes that are unresolved."""
    (folder / DATABASE).parent.mkdir(parents=True)
    shutil.copy(demo / DATABASE, folder / DATABASE)
    queue(binary, folder)  # It migrates an older demo's database.
    with closing(sqlite3.connect(folder / DATABASE)) as database, database:
        store = Store(database)
        for number in range(crashes):
            store.add(number)
        merged = 'SELECT count(*) FROM payloads WHERE json LIKE \'%"fate":"merged"%\''
        return crashes - int(database.execute(merged).fetchone()[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo", type=Path, default=Path("target/demo"), help="of scripts/demo")
    parser.add_argument("--binary", type=Path, default=Path("target/release/crashlane"))
    parser.add_argument("--crashes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a new folder, for the stores and their pages")
    args = parser.parse_args()
    binary = args.binary.resolve()
    print("| Stored crashes | Database | View | Seconds | CPU seconds | Output |")
    print("|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for crashes in args.crashes:
            folder = Path(args.keep or scratch, str(crashes))
            unresolved = grow(binary, args.demo, folder, crashes)
            for view, options in VIEWS.items():
                runs = [queue(binary, folder, *options) for _ in range(args.runs)]
                seconds = statistics.median(run[0] for run in runs)
                cpu = statistics.median(run[1] for run in runs)
                output = (folder / "queue.html").read_bytes() if view == "HTML" else runs[0][2]
                mark = {"JSON": b'"no_fix":', "HTML": b'class="crash"'}.get(view)
                if mark and output.count(mark) != unresolved:
                    raise SystemExit(f"{view} has {output.count(mark)} crashes of {unresolved}")
                stored, size = (folder / DATABASE).stat().st_size / 1e6, len(output) / 1e6
                figures = f"{seconds:.2f} | {cpu:.2f} | {size:.2f} MB"
                print(f"| {crashes:,} | {stored:.0f} MB | {view} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
