#!/usr/bin/env python3
"""Runs one night of 6, 15, 30 and 60 apps, and prints how time, memory and disk grow."""

import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from world import (
    Site,
    accept,
    crash_number,
    event,
    make_repository,
    megabytes,
    options,
    print_total,
    serve,
    solve,
    table,
)

CRASHES_PER_APP, CLASSES = 40, 10
# What macOS gives a process.
OPEN_FILES = 256


def processes_in(folder: Path) -> int:
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            count += (process / "cwd").readlink().is_relative_to(folder)
    return count


def night(site: Site, source: Path, apps: int, *, is_shared: bool) -> list[object]:
    """`top` is a third of the apps. In a shared repository, all apps have the same bugs."""
    now, repos = datetime.now(UTC), dict[str, str]()
    for app in (f"app{n}" for n in range(apps)):
        repo = site.folder / "code" / ("shared" if is_shared else app)
        if not repo.exists():
            shutil.copytree(source, repo)
        repos[app] = str(repo)
        numbers = (crash_number(place, CLASSES) for place in range(CRASHES_PER_APP))
        site.export(app, "today", (event(number, now, "1.0") for number in numbers))
    site.configure(repos, before=f"top = {apps // 3}")
    with ThreadPoolExecutor() as pool:
        run, processes = pool.submit(site.call, "run"), 0
        while wait([run], timeout=0.3).not_done:
            processes = max(processes, processes_in(site.folder))
    cost, queue = run.result()
    proposals = sum(item["branch"] is not None for item in queue["items"])
    figures = (f"{it:.1f}" for it in (*cost, megabytes(site.state)))
    return ["One" if is_shared else apps, apps, len(queue["items"]), proposals, processes, *figures]


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--apps", type=int, nargs="+", default=[6, 15, 30, 60])
    args = parser.parse_args()

    started, source = time.monotonic(), args.folder / "source"
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    make_repository(source, CLASSES, datetime.now(UTC) - timedelta(days=30))
    env = {"OPENAI_BASE_URL": serve(solve), "SLACK_WEBHOOK_URL": serve(accept)}
    rows = []
    for is_shared in (False, True):
        for apps in args.apps:
            folder = args.folder / f"{'shared' if is_shared else 'apart'}-{apps}"
            rows.append(night(Site(args.binary, folder, **env), source, apps, is_shared=is_shared))
    costs = ["Seconds", "CPU seconds", "Peak MB", "Disk, MB"]
    table(["Repositories", "Apps", "Crashes", "With a proposal", "Most processes", *costs], *rows)
    print_total(started)


if __name__ == "__main__":
    main()
