#!/usr/bin/env python3
"""Times one night with one, two and three crashes at work at a time, and counts its builds."""

import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import world
from world import Reply, Request, Site, shop

COUNTS = ("checkouts", "starts", "reused")


class SlowModel:
    """Takes `seconds` for each reply, and notes the most requests that it had at once."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.most = seconds, 0
        self.open: list[Request] = []

    def __call__(self, request: Request) -> Reply:
        self.open.append(request)
        self.most = max(self.most, len(self.open))
        time.sleep(self.seconds)
        self.open.remove(request)
        return world.solve(request)


def call_and_watch(site: Site) -> tuple[float, int, Any]:
    """A run's seconds, the most checkouts that were seen at once, and its result."""
    done, seen = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.05):
            seen.append(sum((folder / "checkout").exists() for folder in site.tmp.iterdir()))

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    _, output = site.call("run")
    done.set()
    return time.monotonic() - started, max(seen), output["result"]


def night(binary: Path, folder: Path, crashes: int, reply: float, at_once: int) -> list[Any]:
    now, model = datetime.now(UTC), SlowModel(reply)
    site = Site(binary, folder, OPENAI_BASE_URL=world.serve(model))
    repository = folder.with_suffix(".shop")
    world.make_repository(repository, crashes, now - timedelta(days=60))
    caps = f"pull_requests = {{ max_new = {crashes}, max_open = {crashes} }}"
    site.configure({"shop": str(repository)}, f"top = {crashes}\nat_once = {at_once}", caps)
    events = (
        world.event(number, now - timedelta(hours=1), "1.0")
        for number in range(crashes)
        for _ in range(20 - number)
    )
    site.export("shop", "night", events)

    seconds, checkouts, result = call_and_watch(site)
    proposed = (
        "SELECT crash, json ->> '$.patch.fix.diff' FROM payloads WHERE schema = 'proposal-v1'"
    )
    [fixes] = site.query(f"{proposed} ORDER BY id")
    assert len(fixes) == crashes and all(diff for _, diff in fixes), result
    site.call("replay")
    builds = [sum(crash["builds"][count] for crash in result["crashes"]) for count in COUNTS]
    return [fixes, seconds, *builds, checkouts, model.most]


def main() -> None:
    parser = world.options(__doc__)
    parser.add_argument("--crashes", type=int, default=5)
    parser.add_argument("--replies", type=float, nargs="+", default=[1, 3, 9], help="seconds")
    parser.add_argument("--compile", type=float, default=1.5, help="seconds for each checkout")
    parser.add_argument("--start", type=float, default=0.25, help="seconds for each test run")
    args = parser.parse_args()
    delay = f"[ -d build ] || sleep {args.compile}\nsleep {args.start}\n"
    shop.RUNNER = shop.RUNNER.replace("mkdir -p build", f"{delay}mkdir -p build")

    rows = []
    for reply in args.replies:
        folder = args.folder / f"{reply * 1000:.0f}ms"
        nights = {
            at_once: night(args.binary, folder / str(at_once), args.crashes, reply, at_once)
            for at_once in (1, 2, 3)
        }
        expected, alone, *_ = nights[1]
        for at_once, (fixes, seconds, *counts) in nights.items():
            assert fixes == expected, "other fixes, or in another order"
            rows.append([reply, at_once, f"{seconds:.1f}", f"{seconds / alone:.2f}", *counts])
    heads = ["Reply, s", "`at_once`", "Seconds", "Ratio", "Checkouts", "Starts", "Reused"]
    world.table([*heads, "Most checkouts at once", "Most requests at once"], *rows)


if __name__ == "__main__":
    main()
