#!/usr/bin/env python3
"""Times `crashlane triage` on real cases, on many crashes at once, and on a large repository."""

import argparse
import json
import os
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

CRASHES = 500
SAMPLED_CALLS = 50
FRAMES = 4
MODULES, FILES_PER_MODULE, COMMITS = 500, 100, 10_000
METHOD = re.compile(r"    (?:public|private|protected) [\w<>\[\], .]+ (\w+)\(.*\{$")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def timed(*command: str | Path) -> tuple[Cost, bytes]:
    """The CPU time includes the processes that the command starts."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.perf_counter(), cpu()
    output = subprocess.run(
        command, stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"]}, check=True
    ).stdout
    return Cost(time.perf_counter() - start, cpu() - cpu_start), output


def git(repo: Path, *args: str) -> str:
    return timed("git", "-C", repo, *args)[1].decode(errors="replace")


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def total(costs: list[Cost], times: float = 1) -> Cost:
    return Cost(times * sum(c.seconds for c in costs), times * sum(c.cpu_seconds for c in costs))


def report(name: str, cost: Cost, other_name: str, other: Cost) -> None:
    cells = [f"{a:.2f} | {b:.2f} | {a / b:.3f}" for a, b in zip(cost, other, strict=True)]
    print(f"| {name} | {other_name} | {' | '.join(cells)} |", flush=True)


@dataclass
class Bench:
    binary: Path
    repos: Path
    scratch: Path

    def repo(self, name: str) -> Path:
        tops = (self.repos / name, self.repos / name.replace("/", "+"))
        heads = (head for top in tops for head in [*top.glob("HEAD"), *top.glob("*/HEAD")])
        return next(heads).parent

    def triage(self, repo: Path, traces: list[str], *options: str) -> tuple[Cost, list[Any]]:
        """A new process, which has no state to start from."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            for number, trace in enumerate(traces):
                Path(folder, f"{number}.txt").write_text(trace, encoding="utf-8")
            cost, output = timed(self.binary, "triage", folder, "--json", "--repo", repo, *options)
        return cost, json.loads(output)["crashes"]

    def blame(self, repo: Path, commit: str, crashes: list[Any]) -> Cost:
        """Plain `git blame` of the files of the first crash's stack."""
        places = [crashes[0]["crash_site"], *crashes[0]["callers"]]
        paths = {place["path"] for place in places if place}
        return total([timed("git", "-C", repo, "blame", commit, "--", p)[0] for p in paths])

    def cold_start(self, cases: list[Any]) -> None:
        costs, blames = [], []
        for case in cases:
            repo = self.repo(case["repo"])
            cost, crashes = self.triage(repo, [case["trace"]], *options(case))
            costs.append(cost)
            blames.append(self.blame(repo, case["base"], crashes))
        report(f"The median of {len(cases)} cases", median(costs), "`git blame`", median(blames))
        report("The slowest case", max(costs), "The slowest `git blame`", max(blames))

    def many_crashes(self, cases: list[Any]) -> None:
        """Random stacks over a whole app, which share fewer files than real ones do."""
        busiest = statistics.mode(case["repo"] for case in cases)
        repo, chance = self.repo(busiest), random.Random(0)
        own = (case for case in cases if case["repo"] == busiest)
        case = max(own, key=lambda case: len(java_classes(repo, case)))
        frames = list(java_frames(repo, case))
        tops = chance.sample(frames, CRASHES)
        traces = [trace([top, *chance.sample(frames, FRAMES - 1)]) for top in tops]
        cost, crashes = self.triage(repo, traces, *options(case))
        if len(crashes) != CRASHES:
            raise SystemExit(f"expected {CRASHES} distinct crashes, but got {len(crashes)}")
        singles = [self.triage(repo, [one], *options(case))[0] for one in traces[:SAMPLED_CALLS]]
        name = f"{CRASHES} crashes in one run"
        report(name, cost, f"{CRASHES} single calls", total(singles, CRASHES / SAMPLED_CALLS))

    def large_repository(self) -> None:
        repo = self.scratch / "large.git"
        git(self.scratch, "init", "--quiet", "--bare", "--initial-branch=main", str(repo))
        stream = "".join(large_history()).encode()
        subprocess.run(["git", "-C", repo, "fast-import", "--quiet"], input=stream, check=True)
        chance, costs, blames = random.Random(0), [], []
        for _ in range(9):
            files = chance.sample(range(MODULES * FILES_PER_MODULE), FRAMES)
            frames = [f"com.shop.m{n % MODULES}.Screen{n}.step3(Screen{n}.java:14)" for n in files]
            cost, crashes = self.triage(repo, ["Version: 1.9\n" + trace(frames)])
            if not (crashes[0]["shipped"] and crashes[0]["suspect_commits"]):
                raise SystemExit(f"the large repository's crash was not traced: {crashes[0]}")
            costs.append(cost)
            blames.append(self.blame(repo, "main", crashes))
        name = f"{MODULES * FILES_PER_MODULE:,} files and {COMMITS:,} commits"
        report(name, median(costs), "`git blame`", median(blames))


def options(case: Any) -> list[str]:
    base, prefixes = case["base"], ",".join(case["app_prefixes"])
    return ["--at", base, "--target", base, "--app-prefix", prefixes]


def trace(frames: list[str]) -> str:
    return "java.lang.IllegalStateException\n" + "".join(f"\tat {frame}\n" for frame in frames)


def java_classes(repo: Path, case: Any) -> dict[str, str]:
    """The path of each of the app's top-level Java classes."""
    paths = git(repo, "ls-tree", "-r", "--name-only", case["base"]).splitlines()
    found = filter(None, (re.fullmatch(r".*src/main/java/(.*)\.java", path) for path in paths))
    classes = {match[1].replace("/", "."): match[0] for match in found}
    return {k: path for k, path in classes.items() if k.startswith(tuple(case["app_prefixes"]))}


def java_frames(repo: Path, case: Any) -> Iterator[str]:
    """A frame on the first line of each method."""
    for name, path in java_classes(repo, case).items():
        for number, line in enumerate(git(repo, "show", f"{case['base']}:{path}").split("\n"), 2):
            if method := METHOD.match(line):
                yield f"{name}.{method[1]}({Path(path).name}:{number})"


def large_history() -> Iterator[str]:
    """An import, then commits that each change three files, with a tag on every thousandth."""

    def data(text: str) -> str:
        return f"data {len(text)}\n{text}\n"

    def source(file: int, edit: int) -> str:
        package = f"m{file % MODULES}"
        reads = [f"store.read({file}, {edit * (n == edit % 8)})" for n in range(8)]
        steps = "".join(f"int step{n}() {{\n    return {r};\n}}\n" for n, r in enumerate(reads))
        text = f"package com.shop.{package};\n\nclass Screen{file} {{\n{steps}}}\n"
        path = f"{package}/src/main/java/com/shop/{package}/Screen{file}.java"
        return f"M 100644 inline {path}\n{data(text)}"

    chance, files = random.Random(0), range(MODULES * FILES_PER_MODULE)
    for number in range(COMMITS):
        stamp = f"Shop team <shop@example.com> {1_700_000_000 + number * 3600} +0000"
        yield f"commit refs/heads/main\ncommitter {stamp}\n{data(f'Change {number}')}"
        yield from (source(f, number) for f in (chance.sample(files, 3) if number else files))
        if number % 1000 == 0:
            yield f"reset refs/tags/v1.{number // 1000}\nfrom refs/heads/main\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds cases.jsonl")
    parser.add_argument("repos", type=Path, help="holds clones as owner/name or owner+name")
    parser.add_argument("--binary", type=Path, default=Path("target/release/crashlane"))
    args = parser.parse_args()
    with (args.corpus / "cases.jsonl").open(encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.binary.resolve(), args.repos.resolve(), Path(scratch))
        print("| Triage of | Against | Seconds | Against | Ratio | CPU seconds | Against | Ratio |")
        print("|---" * 8 + "|")
        bench.cold_start(cases)
        bench.many_crashes(cases)
        bench.large_repository()


if __name__ == "__main__":
    main()
