#!/usr/bin/env python3
"""Kills real runs at seeded random points, and counts what the runs after them lose or repeat."""

import base64
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from uuid import uuid4

from world import (
    Reply,
    Request,
    Site,
    accept,
    event,
    git,
    make_repository,
    options,
    print_total,
    serve,
    shop,
    table,
)

GITEA = Path(__file__).resolve().parents[2] / "scripts/lib/gitea.sh"
KILLS_PER_SITE, CLASSES, MOST_OPEN = 25, 20, 2
# A night's kills, in the order of the pipeline: the chance of each, its moments, and the most
# seconds that pass before it. None stands for a part of a whole run's time.
POINTS: list[tuple[float, list[str], float | None]] = [
    (0.6, ["start"], None),
    (0.6, ["model asked", "model replied", "model replied"], 0.005),
    (0.6, ["model replied"], None),
    (0.4, ["model replied"], 0.02),
    (0.6, ["push sent", "push answered"], 0.05),
    (0.7, ["pull request sent", "pull request answered"], 0.05),
    (0.3, ["Slack sent"], 0.005),
]
REFRESH_POINTS: list[tuple[float, list[str], float | None]] = [
    (0.6, ["model replied"], 0.02),
    (0.7, ["push sent", "push answered"], 0.05),
    (0.8, ["edit sent", "edit answered"], 0.01),
]
# By the last payload that a run stored.
STAGES = {
    "crash-batch-v1": "Follow-up or Classifier",
    "follow-up-v1": "Follow-up or Classifier",
    "triage-batch-v1": "Repro",
    "repro-v1": "Patch",
    "patch-v1": "Review",
    "decision-v1": "Publishing",
    "proposal-v1": "Queue",
}
FAULTS = [
    "Crashes lost",
    "Pull requests duplicated",
    "Pull requests no longer known as crashlane's own",
    "Comments duplicated",
    "Stored replies paid for twice",
    "Runs that failed after a kill",
    "Damaged databases",
    "Damaged mirrors",
    "Stale git locks",
    "Temporary folders left",
    "Failed reads of the queue",
]


@dataclass
class Trigger:
    """Kills one run, some time after its first moment of one kind."""

    moment: str
    delay: float
    is_group: bool
    process: subprocess.Popen[bytes] | None = None
    has_come: bool = False

    def notice(self, moment: str) -> None:
        if moment == self.moment and not self.has_come:
            self.has_come = True
            if self.delay:
                threading.Timer(self.delay, self.fire).start()
            else:
                self.fire()

    def fire(self) -> None:
        if self.process and self.process.returncode is None:
            with suppress(ProcessLookupError):
                (os.killpg if self.is_group else os.kill)(self.process.pid, signal.SIGKILL)


@dataclass
class Services:
    """The model, Slack, and a relay to Gitea. Each tells the trigger what passes."""

    gitea: str
    trigger: Trigger | None = None
    # The crash and tool of each reply, with its id and how often its file had changed by then.
    replies: list[tuple[tuple[int, str], str, int]] = field(default_factory=list)
    changes: Counter[int] = field(default_factory=Counter)
    messages: list[str] = field(default_factory=list)

    def notice(self, moment: str) -> None:
        if trigger := self.trigger:
            trigger.notice(moment)

    def model(self, request: Request) -> Reply:
        messages, call_id = json.loads(request.body)["messages"], uuid4().hex
        number = shop.number_of(messages)
        self.replies.append(((number, shop.tool_of(messages)), call_id, self.changes[number]))
        self.notice("model asked")
        return Reply(shop.completion(messages, call_id), then=lambda: self.notice("model replied"))

    def slack(self, request: Request) -> Reply:
        self.messages.append(request.body.decode())
        self.notice("Slack sent")
        return accept(request)

    def forward(self, request: Request) -> Reply:
        with closing(HTTPConnection(self.gitea.removeprefix("http://"))) as connection:
            connection.request(request.method, request.path, request.body, request.headers)
            answer = connection.getresponse()
            framing = ("Content-Length", "Transfer-Encoding", "Connection")
            headers = [it for it in answer.getheaders() if it[0] not in framing]
            return Reply(answer.read(), answer.status, headers)

    def forge(self, request: Request) -> Reply:
        """A write goes on to Gitea even if its sender has just been killed, and races the next."""
        routes = {"git-receive-pack": "push", "pulls": "pull request"}
        is_write = request.method != "GET" and not request.path.endswith("git-upload-pack")
        what = routes.get(request.path.rsplit("/")[-1], "edit") if is_write else "read"
        self.notice(f"{what} sent")
        return self.forward(request)._replace(then=lambda: self.notice(f"{what} answered"))


class Soak:
    def __init__(self, binary: Path, folder: Path, seed: int, gitea: str) -> None:
        url, self.bot_token, self.reviewer_token, _ = gitea.split()
        self.binary, self.folder, self.rng = binary, folder, random.Random(seed)
        self.services = Services(url)
        self.relay = serve(self.services.forge)
        self.env = {
            "OPENAI_BASE_URL": serve(self.services.model) + "/v1",
            "SLACK_WEBHOOK_URL": serve(self.services.slack) + "/hook",
            "GITEA_TOKEN": self.bot_token,
        }
        self.counts: Counter[str] = Counter()
        self.kills: Counter[tuple[str, str]] = Counter()
        self.seconds = 2.0

    def fault(self, name: str, found: Any) -> None:
        """`found` is a list of cases."""
        self.counts[name] += len(found)
        if found:
            print(f"{self.site.folder.name}: {name}: {found}", file=sys.stderr)

    def api(self, method: str, route: str, **fields: Any) -> Any:
        headers = {"Authorization": f"token {self.reviewer_token}"}
        headers["Content-Type"] = "application/json"
        path, body = f"/api/v1/repos/crashlane/{self.name}{route}", json.dumps(fields).encode()
        reply = self.services.forward(Request(method, path, headers, body))
        # Gitea will not merge while it is still looking for conflicts, and the reviewer moves on.
        if reply.status >= 400 and not route.endswith("/merge"):
            raise SystemExit(f"Gitea answered {route} with {reply.status}: {reply.body!r}")
        return json.loads(reply.body or "null")

    def begin(self, name: str) -> None:
        """A new repository, and a folder in which crashlane has never run."""
        self.name, self.site = name, Site(self.binary, self.folder / name, **self.env)
        self.crashes: list[int] = []
        self.known_faults: set[tuple[str, Any]] = set()
        self.services.replies.clear()
        self.services.changes.clear()
        source = self.folder / f"{name}.source"
        make_repository(source, CLASSES, datetime.now(UTC))
        url = self.services.gitea.replace("//", f"//crashlane:{self.bot_token}@")
        git(source, "push", "--quiet", f"{url}/crashlane/{name}.git", "main", "v1.0")
        forge = f'kind = "gitea", repo = "crashlane/{name}", api_url = "{self.relay}/api/v1"'
        repos = {"shop": f"{self.relay}/crashlane/{name}.git"}
        self.site.configure(repos, after=f"forge = {{ {forge} }}")

    def report(self, numbers: list[int]) -> None:
        now = datetime.now(UTC)
        self.site.export("shop", uuid4().hex, (event(it, now, "1.0") for it in numbers))

    def add_crash(self) -> None:
        self.crashes.append(len(self.crashes))
        self.report(self.crashes[-1:])

    def move_target(self, number: int | None) -> None:
        """Commits to the file of a crash, or to one that none runs through."""
        cart = CLASSES - 1 if number is None else number
        route = "/contents/" + shop.path("main", cart, f"Cart{cart}")
        file = self.api("GET", route)
        text = base64.b64decode(file["content"]) + b"// A note.\n"
        self.api("PUT", route, sha=file["sha"], content=base64.b64encode(text).decode())
        self.services.changes[cart] += 1
        self.counts["Commits to the target"] += 1

    def start(self) -> subprocess.Popen[bytes]:
        with open(self.site.folder / "log", "a") as log:
            return subprocess.Popen(
                [self.binary, "run"],
                cwd=self.site.folder,
                env=self.site.env,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    def plan(self) -> list[Trigger]:
        """One night's kills. Each is ahead of the last, since a run goes on from its journal."""
        rng, triggers = self.rng, list[Trigger]()
        if not self.site.state.exists():
            triggers.append(Trigger("mirror begun", rng.uniform(0, 0.002), rng.random() < 0.5))
        points = POINTS
        if self.crashes and rng.random() < 0.3:
            # Last night's pull request goes stale, so the run begins by refreshing it.
            self.move_target(self.crashes[-1])
            points = REFRESH_POINTS + POINTS
        for chance, moments, most in points:
            moment, delay, is_group = rng.choice(moments), rng.random(), rng.random() < 0.5
            delay *= self.seconds / 4 if most is None else rng.choice([0, most, most])
            if rng.random() < chance:
                triggers.append(Trigger(moment, delay, is_group))
        return triggers

    def run(self, trigger: Trigger | None) -> bool:
        """Whether it was killed."""
        [newest] = self.site.query("SELECT coalesce(max(id), 0) FROM payloads")
        started, self.services.trigger, process = time.monotonic(), trigger, self.start()
        if trigger:
            trigger.process = process
            trigger.notice("start")
            while (
                trigger.moment == "mirror begun" and not trigger.has_come and process.poll() is None
            ):
                if (self.site.state / "repos/shop.git/refs").exists():
                    trigger.notice("mirror begun")
        status, self.services.trigger = process.wait(), None
        if not trigger or status != -signal.SIGKILL:
            self.seconds = (self.seconds + time.monotonic() - started) / 2
            self.fault("Runs that failed after a kill", [status] if status else [])
            return False
        check, stored = self.site.query(
            "PRAGMA integrity_check",
            f"SELECT schema FROM payloads WHERE id > {newest[0][0] if newest else 0} ORDER BY id",
        )
        self.fault("Damaged databases", [row for row in check if row != ("ok",)])
        self.kills["Moment", trigger.moment] += 1
        self.kills["Stage", STAGES[stored[-1][0]] if stored else "Start or Fetcher"] += 1
        self.kills["Of", "process group" if trigger.is_group else "main process"] += 1
        self.counts["Kills"] += 1
        return True

    def can_go_on(self) -> bool:
        """A folder that is broken for good would only count one fault over and over."""
        is_broken = any(name == "Crashes lost" for name, _ in self.known_faults)
        return len(self.crashes) < CLASSES - 1 and not is_broken

    def night(self, most_kills: int) -> None:
        """One new crash, and runs until one lives."""
        triggers = self.plan()[:most_kills]
        self.add_crash()
        for trigger in triggers:
            if not self.run(trigger):
                break
            if self.rng.random() < 0.4:
                self.report(self.crashes[-3:])
            if self.rng.random() < 0.15:
                self.move_target(self.rng.choice([None, *self.crashes[-2:]]))
        else:
            self.run(None)
        self.morning()

    def together(self) -> None:
        """Two runs at once over two new crashes, while `queue` reads."""
        self.add_crash()
        self.add_crash()
        runs = [self.start(), self.start()]
        while any(run.poll() is None for run in runs):
            try:
                self.site.call("queue")
            except subprocess.CalledProcessError as error:
                self.fault("Failed reads of the queue", [error])
            self.counts["Reads of the queue beside two runs"] += 1
            time.sleep(0.2)
        self.fault("Runs that failed after a kill", [it for it in runs if it.returncode])
        self.counts["Pairs of runs"] += 1
        self.morning()

    def morning(self) -> None:
        """Checks what a team would see, then merges or closes the oldest pull requests."""
        pulls = self.api("GET", "/pulls?state=all&limit=50")
        [rows] = self.site.query(
            """SELECT last.json ->> '$.proposal.url', last.json ->> '$.proposal.status', news.json
            FROM proposals JOIN payloads last ON last.id = outcome
            LEFT JOIN payloads news ON news.id = follow_up"""
        )
        recorded, told = {url for url, *_ in rows}, "".join(self.services.messages)
        found = {
            ("Pull requests no longer known as crashlane's own", url)
            for url, status, story in rows
            if status != "open" or "hands_off" in (story or "")
        }
        for number in self.crashes:
            own = [it["html_url"] for it in pulls if f"Cart{number}.average0" in it["body"]]
            if not any(url in recorded and f'{url}"' in told for url in own):
                found.add(("Crashes lost", number))
            found |= {("Pull requests duplicated", url) for url in own[1:]}
        found |= {("Stale git locks", it) for it in self.site.state.glob("repos/**/*.lock")}
        for name, case in found - self.known_faults:
            self.fault(name, [case])
        self.known_faults |= found
        for pull in [it for it in pulls if it["state"] == "open"][MOST_OPEN:]:
            if self.rng.random() < 0.5:
                self.api("POST", f"/pulls/{pull['number']}/merge", Do="squash")
            else:
                self.api("PATCH", f"/pulls/{pull['number']}", state="closed")

    def end(self) -> None:
        [responses] = self.site.query("SELECT response FROM journal WHERE kind = 'model'")
        journal, earlier = str(responses), dict[tuple[int, str], tuple[str, int]]()
        for call, call_id, changes in self.services.replies:
            if call in earlier:
                earlier_id, earlier_changes = earlier[call]
                if earlier_id not in journal:
                    self.counts["Asked again, as the reply had not been stored"] += 1
                elif earlier_changes != changes:
                    self.counts["Asked again, as the crash's file had changed"] += 1
                else:
                    self.fault("Stored replies paid for twice", [call])
            earlier[call] = call_id, changes
        self.counts["Model calls"] += len(self.services.replies)
        self.counts["Crashes"] += len(self.crashes)
        comments = self.api("GET", "/issues/comments?limit=50")
        copies = Counter((it["pull_request_url"], it["body"]) for it in comments)
        self.fault("Comments duplicated", [it for it, count in copies.items() if count > 1])
        try:
            git(self.site.state / "repos/shop.git", "--git-dir=.", "fsck", "--no-dangling")
        except subprocess.CalledProcessError as error:
            self.fault("Damaged mirrors", [error])
        # A killed run's folders are deleted a second after it.
        time.sleep(2)
        self.fault("Temporary folders left", list(self.site.tmp.iterdir()))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--pairs", type=int, default=3, help="of runs that start together")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    started, pipe = time.monotonic(), subprocess.PIPE
    with subprocess.Popen([GITEA], stdin=pipe, stdout=pipe, text=True) as gitea:
        assert gitea.stdout
        soak = Soak(args.binary, args.folder, args.seed, gitea.stdout.readline())
        while (first := soak.counts["Kills"]) < args.kills:
            soak.begin(f"kills-{first}")
            last = min(first + KILLS_PER_SITE, args.kills)
            while soak.counts["Kills"] < last and soak.can_go_on():
                soak.night(last - soak.counts["Kills"])
            soak.end()
        if args.pairs:
            soak.begin("together")
            for _ in range(args.pairs):
                soak.together()
            soak.end()
    messages = soak.services.messages
    soak.counts["Slack messages sent again"] = len(messages) - len(set(messages))
    table(["Kills by", "", "Count"], *([*key, count] for key, count in sorted(soak.kills.items())))
    table(["", "Count"], *([it, soak.counts[it]] for it in dict.fromkeys([*FAULTS, *soak.counts])))
    print_total(started)
    sys.exit(any(soak.counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
