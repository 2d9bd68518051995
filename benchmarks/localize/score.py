#!/usr/bin/env python3
"""Scores `crashlane triage` on real crashes, by where it ranks a file that the real fix changed.

CORPUS holds cases.jsonl, one case a line: `id`, `repo` (owner/name), `base` (the fix's parent),
`trace`, `app_prefixes` and `fix_files`. crashlane is given the trace, the prefixes and `base`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

CUTOFFS = (1, 3, 5)

Case = dict[str, Any]


def git_folder(repos: Path, name: str) -> Path:
    for top in (repos / name, repos / f"{name}.git", repos / name.replace("/", "+")):
        for folder in (top, *sorted(top.glob("*"))):
            if (folder / "HEAD").is_file() and (folder / "objects").is_dir():
                return folder.resolve()
    sys.exit(f"{repos} has no clone of {name}; clone it to {repos / name}")


def suspect_files(binary: Path, repo: Path, base: str, trace: str, prefixes: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "crash.txt").write_text(trace, encoding="utf-8")
        options = ["--repo", str(repo), "--target", base, "--app-prefix", prefixes]
        done = subprocess.run(
            [str(binary.resolve()), "triage", "crash.txt", "--json", *options],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": folder},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        print(f"{repo} at {base}: {done.stderr.strip()}", file=sys.stderr)
        return []
    crashes = json.loads(done.stdout)["crashes"]
    return list(dict.fromkeys(each["path"] for crash in crashes for each in crash["suspects"]))


def rank(binary: Path, repos: Path, case: Case) -> int | None:
    repo, prefixes = git_folder(repos, case["repo"]), ",".join(case["app_prefixes"])
    files = suspect_files(binary, repo, case["base"], case["trace"], prefixes)
    return next((at for at, path in enumerate(files, 1) if path in case["fix_files"]), None)


def row(label: str, ranks: list[int | None]) -> str:
    hits = [sum(at is not None and at <= cutoff for at in ranks) for cutoff in CUTOFFS]
    cells = [f"{count} ({count / len(ranks):.1%})" for count in hits]
    return "| " + " | ".join([label, str(len(ranks)), *cells]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder with cases.jsonl")
    parser.add_argument("repos", type=Path, help="the folder with a clone at each owner/name")
    parser.add_argument("--binary", type=Path, default=Path("target/release/crashlane"))
    args = parser.parse_args()
    cases = args.corpus / "cases.jsonl"
    for path in (cases, args.binary):
        if not path.is_file():
            parser.error(f"there is no file {path}")

    by_repo: dict[str, list[int | None]] = defaultdict(list)
    for line in filter(str.strip, cases.read_text(encoding="utf-8").split("\n")):
        case = json.loads(line)
        by_repo[case["repo"]].append(rank(args.binary, args.repos, case))
    if not by_repo:
        parser.error(f"{cases} holds no cases")
    print("| Repository | Cases | " + " | ".join(f"Top {cutoff}" for cutoff in CUTOFFS) + " |")
    print("|---" * (2 + len(CUTOFFS)) + "|")
    for name, ranks in sorted(by_repo.items(), key=lambda entry: -len(entry[1])):
        print(row(name, ranks))
    print(row("All", [at for ranks in by_repo.values() for at in ranks]))


if __name__ == "__main__":
    main()
