#!/usr/bin/env python3
"""Times the plan of a cascade over generated Gradle builds, in which every module gets the fix."""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

Files = dict[str, str]
FIXED = "m0/src/main/java/Cart.java"
OTHERS = range(12)


def build(name: str, own: range, used: range) -> Files:
    """Each module uses two earlier ones, its share of `used` and a dozen outside libraries."""
    catalog = ["[versions]", 'team = "1.0.0"', "[libraries]"]
    catalog += [f'm{it} = {{ module = "team:m{it}", version.ref = "team" }}' for it in used]
    catalog += [f'other{it} = "other:library{it}:2.{it}"' for it in OTHERS]
    includes = "".join(f'include(":m{it}")\n' for it in own)
    files = {
        "settings.gradle.kts": f'rootProject.name = "{name}"\n{includes}',
        "gradle.properties": "group=team\nversion=1.0.0\n",
        "gradle/libs.versions.toml": "\n".join(catalog),
    }
    for at, module in enumerate(own):
        needs = [f'project(":m{own[it]}")' for it in sorted({at - 1, at // 2}) if 0 <= it < at]
        needs += [f"libs.m{it}" for it in used[at :: len(own)]]
        needs += [f"libs.other{it}" for it in OTHERS]
        lines = "".join(f"    implementation({it})\n" for it in needs)
        script = f"plugins {{ `java-library`; `maven-publish` }}\ndependencies {{\n{lines}}}\n"
        files[f"m{module}/build.gradle.kts"] = script
    return files


def commit(folder: Path, files: Files) -> None:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for command in [["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]]:
        subprocess.run(git + command, cwd=folder, check=True)


def chain(folder: Path, modules: int, each: int) -> list[str]:
    """Repositories of `each` modules, each using all of the one before. The last is the app."""
    names = []
    for start in range(0, modules, each):
        names.append(f"r{start}")
        own, used = range(start, start + each), range(max(start - each, 0), start)
        commit(folder / names[-1], build(names[-1], own, used))
    return names


def plan(binary: Path, folder: Path, names: list[str]) -> tuple[float, float]:
    """Seconds and CPU seconds of a new process."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.perf_counter(), cpu()
    output = subprocess.check_output([str(binary), names[0], FIXED, *names[1:]], cwd=folder)
    seconds = time.perf_counter() - start, cpu() - cpu_start
    # All but the app have a new version, and all but the first a bump.
    if json.loads(output) != {"steps": len(names), "edits": 2 * len(names) - 2, "left": 0}:
        raise SystemExit(f"A wrong plan for {len(names)} repositories: {output.decode()}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/debug/examples/cascade"))
    parser.add_argument("--modules", type=int, nargs="+", default=[300, 3000])
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print("| Modules | Repositories | Seconds | CPU seconds |\n|--:|--:|--:|--:|")
    for is_split in [False, True]:
        for modules in args.modules:
            with tempfile.TemporaryDirectory() as scratch:
                names = chain(Path(scratch), modules, 10 if is_split else modules // 3)
                runs = [plan(args.binary.resolve(), Path(scratch), names) for _ in range(args.runs)]
            seconds, cpu = (statistics.median(column) for column in zip(*runs))
            print(f"| {modules:,} | {len(names)} | {seconds:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
