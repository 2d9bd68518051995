#!/usr/bin/env python3
"""Sets a first run over 400 issues beside its `--dry-run`, under each cap and spending limit."""

import shutil
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from world import (
    Reply,
    Request,
    Site,
    crash_number,
    event,
    git,
    make_repository,
    options,
    print_total,
    serve,
    solve,
    table,
)

ISSUES, CLASSES = 400, 50
# The stand-in's 1,500 and 200 tokens, at the default prices.
REPLY_USD = 0.0125


class Case(NamedTuple):
    name: str
    top: int = 5
    settings: str = ""
    most_proposals: int = 5
    most_usd: float = 25


CASES = [
    Case("The defaults"),
    Case("`top = 400`", ISSUES),
    Case("And `max_open = 2`", ISSUES, "pull_requests = { max_open = 2 }", most_proposals=2),
    Case("And `spending.run = 0.15`", ISSUES, "[spending]\nrun = 0.15", most_usd=0.15),
]


def main() -> None:
    args = options(__doc__).parse_args()
    started, now, source = time.monotonic(), datetime.now(UTC), args.folder / "source"
    make_repository(source, CLASSES, now - timedelta(days=30))
    requests = list[Request]()

    def model(request: Request) -> Reply:
        requests.append(request)
        return solve(request)

    url, rows, is_kept = serve(model), [], True
    for index, case in enumerate(CASES):
        site = Site(args.binary, args.folder / f"case-{index}", OPENAI_BASE_URL=url)
        repo = shutil.copytree(source, site.folder / "code")
        site.configure({"shop": str(repo)}, f"top = {case.top}", case.settings)
        places = (place for place in range(ISSUES) for _ in range(1 + place % 7))
        site.export("shop", "week", (event(crash_number(it, CLASSES), now, "1.0") for it in places))
        requests.clear()
        _, plan = site.call("run", "--dry-run")
        is_kept &= not requests
        # A spending limit that is reached is reported as a failure.
        cost, _ = site.call("run", may_fail=True)
        [tried] = site.query("SELECT DISTINCT crash FROM payloads WHERE schema = 'repro-v1'")
        planned = [it["crash"] for it in plan["selected"]]
        branches = len(git(repo, "branch", "--list", "crash-fix/*").split())
        usd = len(requests) * REPLY_USD
        is_kept &= branches <= case.most_proposals and usd <= case.most_usd
        is_kept &= {crash for (crash,) in tried} <= set(planned)
        dry = [len(planned), f"${plan['estimated_usd']:.2f}"]
        real = [len(tried), branches, f"${usd:.2f}", *(f"{it:.1f}" for it in cost[:2])]
        rows.append([case.name, *dry, *real])
    real_head = ["Taken up", "Proposals", "Spent", "Seconds", "CPU seconds"]
    table(["", "Dry run: would take up", "Dry run: estimate", *real_head], *rows)
    print_total(started)
    sys.exit(not is_kept)


if __name__ == "__main__":
    main()
