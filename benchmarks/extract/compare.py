"""Times crashlane and DuckDB on the same generated extracts, and checks that their counts agree.

The exit status is 1 if they differ or a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from generate import PACKAGE, generate

MOST_OF_DUCKDB = 0.5
MOST_MEGABYTES = 200
# The two targets above are set for this many events.
TARGET_EVENTS = 1_000_000
DISK_BYTES_PER_EVENT = 10_000
# crashlane keeps only the commonest devices of a crash.
MOST_DEVICES = 20

Counts = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Run:
    wall: float
    cpu: float
    megabytes: float
    output: bytes


def measure(command: list[str], folder: Path) -> Run:
    """GNU time measures, since a child of this process would start at this one's peak memory."""
    figures = folder / "figures"
    output = subprocess.run(
        ["/usr/bin/time", "--format=%e %U %S %M", f"--output={figures}", *command],
        cwd=folder,
        env={"HOME": str(folder), "PATH": os.environ["PATH"], "PYTHONDONTWRITEBYTECODE": "1"},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    wall, user, system, kibibytes = map(float, figures.read_text().split())
    return Run(wall, user + system, kibibytes * 1024 / 1e6, output)


def crashlane_counts(output: bytes) -> Counts:
    bugs: Counts = {}
    for triage in json.loads(output)["crashes"]:
        crash, impact = triage["crash"], triage["crash"]["impact"]
        functions = [frame["symbol"] for frame in crash["top_frames"][:3]]
        bug = " ".join(filter(None, [crash["exception_type"], *functions]))
        if bug in bugs:
            sys.exit(f"crashlane split one bug in two: {bug}")
        bugs[bug] = {
            "events": impact["events"],
            "users": impact["users"],
            "days": {day["day"]: day["events"] for day in impact["days"]},
        }
        for end in ("first_seen", "last_seen"):
            bugs[bug][end] = round(datetime.fromisoformat(impact[end]).timestamp() * 1000)
        for spread in ("versions", "devices", "systems"):
            bugs[bug][spread] = {share["name"]: share["events"] for share in impact[spread]}
    return bugs


def duckdb_counts(output: bytes) -> Counts:
    bugs: Counts = json.loads(output)
    for counts in bugs.values():
        devices = sorted(counts["devices"].items(), key=lambda device: (-device[1], device[0]))
        counts["devices"] = dict(devices[:MOST_DEVICES])
    return bugs


def race(binary: Path, shards: Path, events: int, runs: int) -> tuple[Run, Run]:
    """The fastest run of each. They take turns, so that other load falls on both."""
    commands = (
        [str(binary), "triage", str(shards), "--app-prefix", PACKAGE, "--json"],
        [sys.executable, str(Path(__file__).resolve().with_name("query.py")), str(shards)],
    )
    rounds = [[measure(command, shards.parent) for command in commands] for _ in range(runs)]
    for ours, theirs in rounds:
        counts = crashlane_counts(ours.output)
        if counts != duckdb_counts(theirs.output):
            sys.exit(f"crashlane and DuckDB count differently in {shards.name}")
        if sum(bug["events"] for bug in counts.values()) != events:
            sys.exit(f"neither finds the {events} events that are in {shards.name}")
    ours, theirs = (min(each, key=lambda run: run.wall) for each in zip(*rounds, strict=True))
    return ours, theirs


def verdicts(results: dict[tuple[str, int], tuple[Run, Run]]) -> list[tuple[str, float, float]]:
    """Each figure that has a target, with the most that it may be."""
    found: list[tuple[str, float, float]] = []
    for (form, events), (ours, theirs) in results.items():
        if events == TARGET_EVENTS:
            found.append(
                (f"{form}: share of DuckDB's time", ours.wall / theirs.wall, MOST_OF_DUCKDB)
            )
            found.append((f"{form}: MB of memory", ours.megabytes, MOST_MEGABYTES))
        if events % 10 == 0 and (tenth := results.get((form, events // 10))):
            name = f"{form}: time for {events:,} events over that for a tenth"
            found.append((name, ours.wall / tenth[0].wall, 10))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/extract/run", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="default: a new release build")
    parser.add_argument("--events", type=int, nargs="+", default=[100_000, TARGET_EVENTS])
    parser.add_argument("--runs", type=int, default=3, help="of each program on each extract")
    parser.add_argument("--folder", default="/var/tmp", help="where the data lies meanwhile")
    options = parser.parse_args()
    needed = max(options.events) * DISK_BYTES_PER_EVENT
    if shutil.disk_usage(options.folder).free < needed:
        sys.exit(f"{options.folder} lacks {needed / 1e9:.0f} GB; name another with --folder")

    print(f"DuckDB {version('duckdb')}, {len(os.sched_getaffinity(0))} cores\n")
    print("| Events | Extract | Program | Wall | CPU | Memory | Wall ratio | CPU ratio |")
    print("|--:|---|---|--:|--:|--:|--:|--:|")
    results: dict[tuple[str, int], tuple[Run, Run]] = {}
    for events in options.events:
        with tempfile.TemporaryDirectory(dir=Path(options.folder).resolve()) as folder:
            forms = (Path(folder, "plain"), Path(folder, "gzipped"))
            generate(events, *forms)
            os.sync()
            for shards in forms:
                ours, theirs = race(options.binary.resolve(), shards, events, options.runs)
                results[shards.name, events] = ours, theirs
                size = sum(shard.stat().st_size for shard in shards.iterdir()) / 1e6
                for program, run in (("crashlane", ours), ("DuckDB", theirs)):
                    print(
                        f"| {events:,} | {size:,.0f} MB {shards.name} | {program} "
                        f"| {run.wall:.2f} s | {run.cpu:.2f} s | {run.megabytes:,.0f} MB "
                        f"| {run.wall / theirs.wall:.2f} | {run.cpu / theirs.cpu:.2f} |",
                        flush=True,
                    )

    print("\nBoth gave the same counts.")
    found = verdicts(results)
    for name, figure, most in found:
        print(f"{'met' if figure <= most else 'MISSED':6} {name}: {figure:.2f}, at most {most}")
    sys.exit(any(figure > most for _, figure, most in found))


if __name__ == "__main__":
    main()
