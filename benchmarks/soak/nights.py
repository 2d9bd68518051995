#!/usr/bin/env python3
"""Runs six apps for many nights, on a false clock, and prints how time, memory and disk grow."""

import random
import re
import statistics
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from world import (
    Cost,
    Site,
    accept,
    crash_number,
    event,
    git,
    make_repository,
    megabytes,
    options,
    print_total,
    serve,
    shop,
    solve,
    table,
)

# A year of nights leaves the last fault of each class untouched.
REPOSITORIES, CLASSES, STRIDE = 3, 60, 10
# Each night, of the proposals that are open.
MERGED, REJECTED = 0.5, 0.2


@dataclass
class Repository:
    """Two apps, each with crashes of its own."""

    folder: Path
    release: int = 0
    crashes: int = 0
    # The app of each crash that the latest release has. A rejected fix leaves it here for good.
    live: dict[int, str] = field(default_factory=dict)
    merged: list[int] = field(default_factory=list)

    def apps(self) -> list[str]:
        return [f"{self.folder.name}-{flavour}" for flavour in ("free", "paid")]

    def add_crash(self) -> None:
        self.live[crash_number(self.crashes, CLASSES)] = self.apps()[self.crashes % 2]
        self.crashes += 1

    def review(self, rng: random.Random, at: datetime) -> None:
        listing = ["branch", "--list", "crash-fix/*", "--format=%(refname:short)"]
        for branch in git(self.folder, *listing).split():
            if (chance := rng.random()) < MERGED:
                changed = git(self.folder, "merge", "--no-ff", branch, at=at)
                cart, fault = re.findall(r"Cart(\d+)Average(\d+)Test", changed)[0]
                self.merged.append(int(fault) * shop.CLASSES + int(cart))
            if chance < MERGED + REJECTED:
                git(self.folder, "branch", "--delete", "--force", branch)

    def ship(self) -> None:
        self.release += 1
        git(self.folder, "tag", f"v1.{self.release}")
        while self.merged:
            del self.live[self.merged.pop()]

    def export(self, site: Site, night: int, at: datetime) -> None:
        """Three events a day for each crash. An export covers a week."""
        for app in self.apps():
            own = [number for number, owner in self.live.items() if owner == app]
            site.export(app, str(night % 7), (event(it, at, f"1.{self.release}") for it in own * 3))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--nights", type=int, default=90)
    args = parser.parse_args()

    started, rng = time.monotonic(), random.Random(1)
    env = {"OPENAI_BASE_URL": serve(solve), "SLACK_WEBHOOK_URL": serve(accept), "TZ": "UTC"}
    site = Site(args.binary, args.folder / "site", **env)
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(days=args.nights + 1)
    repositories = [Repository(args.folder / f"shop{n}") for n in range(REPOSITORIES)]
    for repository in repositories:
        make_repository(repository.folder, CLASSES, start - timedelta(days=30))
        repository.add_crash()
    site.configure({app: str(it.folder) for it in repositories for app in it.apps()})

    rows, costs = list[list[object]](), list[Cost]()
    for night in range(1, args.nights + 1):
        now = start + timedelta(days=night)
        for repository in repositories:
            repository.review(rng, now - timedelta(hours=12))
        repositories[night % REPOSITORIES].ship()
        for repository in repositories:
            repository.add_crash()
            repository.export(site, night, now - timedelta(hours=3))
        costs.append(site.call("run", at=now.replace(tzinfo=None))[0])
        if night % STRIDE == 0 or night == args.nights:
            seconds, cpu, peak = map(statistics.median, zip(*costs[-STRIDE:], strict=True))
            disk = (megabytes(site.state / name) for name in ("crashlane.db", "repos"))
            crashes, live = zip(*((it.crashes, len(it.live)) for it in repositories), strict=True)
            figures = (f"{it:.1f}" for it in (seconds, cpu, peak, *disk))
            rows.append([night, sum(crashes), sum(live), *figures])
            print(*rows[-1], file=sys.stderr)
    costs_head = ["Seconds", "CPU seconds", "Peak MB", "Database, MB", "Mirrors, MB"]
    table(["Night", "Crashes so far", "Still crashing", *costs_head], *rows)
    [stories] = site.query(
        """SELECT json ->> '$.fate', json ->> '$.effect.kind' FROM proposals
        LEFT JOIN payloads ON id = follow_up"""
    )
    table(
        ["Fate", "Effect", "Proposals"], *([*it, count] for it, count in Counter(stories).items())
    )
    print_total(started)


if __name__ == "__main__":
    main()
