#!/usr/bin/env python3
"""Times commands and MCP tools on a small app, a huge repository and other soak runs' sites."""

import json
import os
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from world import (
    Reply,
    Request,
    Site,
    absolute,
    event,
    git,
    make_repository,
    options,
    serve,
    shop,
    solve,
    table,
    timed,
)

sys.path.append(str(Path(__file__).resolve().parents[1] / "triage"))
from speed import large_history

# No soak run has this crash, so `fix` has all its work to do.
CART, FAULT = 0, shop.FAULTS_PER_CLASS - 1
NEW_CRASH = FAULT * shop.CLASSES + CART
TEST = f"{shop.package(CART)}.Cart{CART}Average{FAULT}Test#emptyIsZero"
LOG_BYTES, MAPPED_CLASSES = 50_000_000, 42_000

Timings = Iterator[tuple[str, float]]


def greet_or_solve(request: Request) -> Reply:
    """`doctor` offers one tool, and only wants it called."""
    first, *others = json.loads(request.body)["tools"]
    return solve(request) if others else Reply(shop.calling(first["function"]["name"], {}))


def first_night(site: Site, *, is_huge: bool) -> Site:
    repo, now = site.folder / "shop", datetime.now(UTC)
    if is_huge:
        git(site.folder, "init", "--quiet", "--initial-branch=main", "shop")
        stream = "".join(large_history()).encode()
        subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=stream, check=True)
        git(repo, "reset", "--quiet", "--hard")
    make_repository(repo, 5, now - timedelta(days=30), release="2.0")
    site.configure({"shop": str(repo)})
    site.export("shop", "today", [event(1, now, "2.0")] * 3)
    site.call("run")
    return site


def write_large_inputs(folder: Path) -> None:
    line = "01-02 03:04:05.678  4321  4321 {} {}: {}\n".format
    chatter = [line("D", f"Sync{n % 97}", f"page {n} took {n % 811} ms") for n in range(10_000)]
    half = "".join(chatter) * (LOG_BYTES // 2 // sum(map(len, chatter)) + 1)
    crash = ["FATAL EXCEPTION: main", *shop.report(NEW_CRASH).splitlines()]
    middle = "".join(line("E", "AndroidRuntime", text) for text in crash)
    (folder / "logcat.txt").write_text(half + middle + half)
    with (folder / "mapping.txt").open("w") as mapping:
        for n in range(MAPPED_CLASSES):
            mapping.write(f"com.shop.Screen{n} -> a.a{n}:\n")
            for m in range(1, 41):
                mapping.write(f"    {m}:{m}:void render{m}(android.view.View,int):{m}0:{m}0 -> a\n")
    frames = (f"\tat a.a{n * 997}.a(SourceFile:{n})\n" for n in range(1, 41))
    (folder / "minified.txt").write_text("java.lang.Error\n" + "".join(frames))
    (folder / "crash.txt").write_text(shop.report(NEW_CRASH))


def time_tools(site: Site, calls: dict[str, dict[str, str]]) -> Timings:
    """One server answers them all, as an editor's would."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [site.binary, "mcp"], cwd=site.folder, env=site.env, stdin=pipe, stdout=pipe, text=True
    ) as server:

        def send(**message: Any) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        def ask(method: str, **params: Any) -> float:
            assert server.stdout
            started = time.perf_counter()
            send(id=1, method=method, params=params)
            answer = json.loads(server.stdout.readline())
            if "error" in answer or answer["result"].get("isError"):
                raise SystemExit(f"{params}: {answer}")
            return time.perf_counter() - started

        client = {"name": "benchmark", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        for name, arguments in calls.items():
            yield f"MCP `{name}`", ask("tools/call", name=name, arguments=arguments)


def time_commands(site: Site, inputs: Path) -> Timings:
    name, app = next(
        iter(tomllib.loads((site.folder / "crashlane.toml").read_text())["apps"].items())
    )
    answers = dict[str, Any]()

    def call(words: str, *args: str | Path, on: str = "") -> tuple[str, float]:
        cost, answers[words] = site.call(*words.split(), *map(str, args))
        print(words, on, *(f"{it:.2f}" for it in cost), file=sys.stderr)
        return f"`{words}`{on}", cost.seconds

    repo, report, own = Path(app["repo"]), inputs / "crash.txt", ("--app", name)
    yield "`init`", timed([site.binary, "init"], repo, site.env)[0].seconds
    git(repo, "clean", "--quiet", "--force", "-d")
    yield call("doctor")
    yield call("triage", report, *own)
    yield call("triage", inputs / "logcat.txt", *own, on=", a 50 MB log")
    symbols = ("--symbols", inputs / "mapping.txt")
    yield call("triage", inputs / "minified.txt", *own, *symbols, on=", a 100 MB mapping")
    yield call("backtest --dry-run", *own)
    yield call("run --dry-run")
    yield call("run")
    yield call("fix", report, *own)
    crash, branch = answers["fix"]["triage"]["crash"]["id"], answers["fix"]["proposal"]["branch"]
    yield call("verify", report, *own, "--branch", branch, "--test", TEST)
    yield call("queue")
    yield call("queue --html", site.tmp / "queue.html")
    yield call("stats")
    yield call("show", crash, *own)
    yield call("replay", "--crash", crash, *own)
    tools = {
        "list_crashes": {},
        "get_crash": {"crash": crash},
        "triage_report": {"report": report.read_text()},
        "verify": {"crash": crash, "branch": branch, "test": TEST},
    }
    yield from time_tools(site, {tool: {"app": name, **it} for tool, it in tools.items()})
    yield call("forget", crash, *own)
    yield call("prune")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument(
        "sites", type=absolute, nargs="*", help="other runs' sites; this alters them"
    )
    args = parser.parse_args()

    env = {"OPENAI_BASE_URL": serve(greet_or_solve)}
    sites = [
        first_night(Site(args.binary, args.folder / "small", **env), is_huge=False),
        first_night(Site(args.binary, args.folder / "huge", **env), is_huge=True),
        *(Site(args.binary, folder, **env) for folder in args.sites),
    ]
    write_large_inputs(args.folder)
    os.sync()
    small, *large = (dict(time_commands(site, args.folder)) for site in sites)
    rows = (
        [name, f"{base:.2f}", *(f"{it[name]:.2f} ({it[name] / base:.0f}×)" for it in large)]
        for name, base in small.items()
    )
    table(["Seconds", *(site.folder for site in sites)], *rows)


if __name__ == "__main__":
    main()
