"""Writes a made-up extract of one Android app's Crashlytics table, as `bq extract` lays it out.

Integers are strings, nulls are left out, and the rows lie in several shards. The same seed gives
the same bytes.
"""

import gzip
import hashlib
import itertools
import json
import random
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

PACKAGE = "com.example.shop"
BUGS = 400
# Enough for DuckDB, which inflates each file on one core, to use up to this many.
SHARDS = 8
DUPLICATES = 0.03
DAYS = 30
START = 1_790_000_000
VERSIONS = [f"5.{minor}.{patch}" for minor in range(11, 7, -1) for patch in (1, 0)]
SYSTEMS = ["15", "14", "16", "13", "12", "11"]
MAKERS = ["samsung", "Google", "Xiaomi", "OPPO", "SHARP", "Sony", "motorola", "vivo"]
NOUNS = ["Cart", "Order", "Price", "Coupon", "Search", "Profile", "Review", "Stock", "Feed", "Pay"]
ROLES = ["ViewModel", "Repository", "Fragment", "Adapter", "UseCase", "Mapper"]
VERBS = ["load", "bind", "apply", "refresh", "submit", "restore", "merge", "select"]
LIBRARIES = ["android.view", "android.app", "android.os", "androidx.lifecycle", "okhttp3.internal"]
ERRORS = ["NullPointer", "IllegalState", "IllegalArgument", "IndexOutOfBounds", "ClassCast"]

T = TypeVar("T")


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Skewed(Generic[T]):
    """Picks the nth value 1/n as often as the first."""

    def __init__(self, rng: random.Random, values: Sequence[T]) -> None:
        self.rng, self.values = rng, values
        self.weights = list(itertools.accumulate(1 / (n + 1) for n in range(len(values))))

    def pick(self) -> T:
        return self.rng.choices(self.values, cum_weights=self.weights)[0]


@dataclass(frozen=True)
class Function:
    symbol: str
    line: int

    def frame(self, version: int, system: int) -> str:
        """The app's lines shift with its version, and the platform's with the system's."""
        is_app = self.symbol.startswith(PACKAGE)
        return compact(
            {
                "line": str(self.line + (3 * version if is_app else 17 * system)),
                "file": self.symbol.split(".")[-2] + (".kt" if is_app else ".java"),
                "symbol": self.symbol,
                **({"library": PACKAGE} if is_app else {}),
                "owner": "DEVELOPER" if is_app else "PLATFORM",
                "blamed": False,
            }
        )


def functions(rng: random.Random, count: int, *, in_app: bool) -> list[Function]:
    def one() -> Function:
        noun = rng.choice(NOUNS)
        package = f"{PACKAGE}.{noun.lower()}" if in_app else rng.choice(LIBRARIES)
        name = f"{package}.{noun}{rng.choice(ROLES)}.{rng.choice(VERBS)}{rng.choice(NOUNS)}"
        return Function(name, rng.randrange(20, 900))

    return [one() for _ in range(count)]


def frames(stack: list[Function], version: int, system: int) -> str:
    return "[" + ",".join(function.frame(version, system) for function in stack) + "]"


class Bug:
    def __init__(self, rng: random.Random) -> None:
        self.issues = [f"{rng.getrandbits(128):032x}"]
        self.error_type = rng.choices(["FATAL", "NON_FATAL", "ANR"], [6, 3, 1])[0]
        self.exception = f"java.lang.{rng.choice(ERRORS)}Exception"
        self.own = functions(rng, rng.randint(3, 7), in_app=True)
        callers = functions(rng, rng.randint(8, 20), in_app=False)
        self.stack = functions(rng, rng.randint(0, 3), in_app=False) + self.own + callers
        self.wrapper = callers[-8:] if rng.random() < 0.3 else []
        self.written: dict[tuple[int, int], tuple[str, str, str]] = {}

    def frames(self, version: int, system: int) -> tuple[str, str, str]:
        """Its blamed frame, its stack, and the stack of any exception that wraps it."""
        if (version, system) not in self.written:
            self.written[version, system] = (
                self.own[0].frame(version, system),
                frames(self.stack, version, system),
                frames(self.wrapper, version, system),
            )
        return self.written[version, system]


class App:
    def __init__(self, events: int) -> None:
        self.rng = rng = random.Random(1)
        bugs = [Bug(rng) for _ in range(BUGS)]
        for at in range(3, BUGS, 10):
            bugs[at].issues = list(bugs[at - 1].issues)  # two bugs under one issue id
            bugs[at + 1].issues.append(f"{rng.getrandbits(128):032x}")  # and one under two
        self.bugs = Skewed(rng, bugs)
        self.versions = Skewed(rng, range(len(VERSIONS)))
        self.systems = Skewed(rng, range(len(SYSTEMS)))
        models = [
            {"manufacturer": rng.choice(MAKERS), "model": f"M-{n:03}", "architecture": "ARM64"}
            for n in range(600)
        ]
        self.devices = Skewed(rng, [compact(model) for model in models])
        idle = [functions(rng, rng.randint(4, 9), in_app=False) for _ in range(40)]
        self.idle = [[frames(it, 0, system) for it in idle] for system in range(len(SYSTEMS))]
        self.users = max(1, events // 3)

    def stacks(self, bug: Bug, version: int, system: int) -> str:
        rng = self.rng
        blamed, stack, wrapper = bug.frames(version, system)
        exceptions: list[str] = []
        threads: list[str] = []
        if bug.error_type == "ANR":
            threads.append(
                f'{{"crashed":false,"thread_name":"main","blamed":true,"frames":{stack}}}'
            )
        else:
            if bug.wrapper:
                exceptions.append(
                    '{"type":"java.lang.RuntimeException","exception_message":"Unable to resume",'
                    f'"nested":false,"blamed":false,"frames":{wrapper}}}'
                )
            exceptions.append(
                f'{{"type":"{bug.exception}","exception_message":"No item \\"{rng.getrandbits(24)}'
                f'\\" in the list","nested":{compact(bool(bug.wrapper))},"blamed":true,'
                f'"frames":{stack}}}'
            )
        if bug.error_type != "NON_FATAL":
            threads += [
                f'{{"crashed":false,"thread_name":"pool-{rng.getrandbits(4)}-thread-{n}",'
                f'"blamed":false,"frames":{other}}}'
                for n, other in enumerate(rng.choices(self.idle[system], k=rng.randint(2, 6)))
            ]
        return (
            f'"blame_frame":{blamed},"exceptions":[{",".join(exceptions)}],"errors":[],'
            f'"threads":[{",".join(threads)}]'
        )

    def row(self) -> str:
        rng = self.rng
        bug, version, system = self.bugs.pick(), self.versions.pick(), self.systems.pick()
        second = time.gmtime(START + rng.randrange(DAYS * 86_400))
        at = f'"{time.strftime("%Y-%m-%d %H:%M:%S", second)}.{rng.randrange(1000):03} UTC"'
        user, issue = int(self.users * rng.random() ** 2), rng.choice(bug.issues)
        installation = hashlib.sha256(str(user).encode()).hexdigest().upper()
        keys = ",".join(
            f'{{"key":"{noun.lower()}_id","value":"{rng.getrandbits(20)}"}}' for noun in NOUNS[:5]
        )
        logs = ",".join(
            f'{{"timestamp":{at},"message":"GET /v2/{noun.lower()}/{rng.getrandbits(20)} gave 200'
            f' after {rng.getrandbits(10)} ms"}}'
            for noun in rng.choices(NOUNS, k=rng.randint(0, 10))
        )
        crumbs = ",".join(
            f'{{"timestamp":{at},"name":"screen_view","params":[{{"key":"firebase_screen_class",'
            f'"value":"{noun}Fragment"}}]}}'
            for noun in rng.choices(NOUNS, k=rng.randint(0, 6))
        )
        return (
            f'{{"platform":"ANDROID","bundle_identifier":"{PACKAGE}",'
            f'"event_id":"{rng.getrandbits(63)}","is_fatal":{compact(bug.error_type == "FATAL")},'
            f'"error_type":"{bug.error_type}","issue_id":"{issue}","variant_id":"{issue[::-1]}",'
            f'"issue_title":"{bug.own[0].symbol}","issue_subtitle":"{bug.exception}",'
            f'"event_timestamp":{at},"received_timestamp":{at},"device":{self.devices.pick()},'
            f'"memory":{{"used":"{rng.getrandbits(32)}","free":"{rng.getrandbits(30)}"}},'
            f'"storage":{{"used":"{rng.getrandbits(36)}","free":"{rng.getrandbits(34)}"}},'
            f'"operating_system":{{"display_version":"{SYSTEMS[system]}","name":"Android",'
            '"modification_state":"UNMODIFIED","device_type":"MOBILE"},'
            f'"application":{{"build_version":"{900 - version}",'
            f'"display_version":"{VERSIONS[version]}"}},"user":{{"id":"user-{user}"}},'
            f'"custom_keys":[{keys}],"installation_uuid":"{installation}",'
            '"crashlytics_sdk_version":"19.4.0","app_orientation":"PORTRAIT",'
            '"device_orientation":"PORTRAIT","process_state":"FOREGROUND",'
            f'"logs":[{logs}],"breadcrumbs":[{crumbs}],{self.stacks(bug, version, system)},'
            f'"firebase_session_id":"{rng.getrandbits(128):032x}"}}\n'
        )

    def rows(self, events: int) -> Iterator[bytes]:
        """Some come twice, as an event does that is in both the batch and the realtime table."""
        recent: deque[bytes] = deque(maxlen=5_000)
        for _ in range(events):
            recent.append(self.row().encode())
            yield recent[-1]
            if self.rng.random() < DUPLICATES:
                yield self.rng.choice(recent)


def generate(events: int, plain: Path, gzipped: Path) -> None:
    """Writes the same shards into two new folders."""
    rows = App(events).rows(events)
    plain.mkdir(parents=True)
    gzipped.mkdir(parents=True)
    for shard in range(SHARDS):
        size = int(events * (1 + DUPLICATES) / SHARDS) if shard < SHARDS - 1 else None
        shard_rows = itertools.islice(rows, size)
        name = f"events-{shard:012}.json"
        with (
            (plain / name).open("wb") as text,
            gzip.GzipFile(gzipped / f"{name}.gz", "wb", compresslevel=6, mtime=0) as packed,
        ):
            while batch := b"".join(itertools.islice(shard_rows, 200)):
                text.write(batch)
                packed.write(batch)
