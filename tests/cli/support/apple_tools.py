#!/usr/bin/env python3
"""Stands in for swift, xcodebuild and xcrun, by the name that it is called by.

It takes their options and prints their output. The outcomes come from the checkout: it acts out
the few statements that tests of the example Pantry app are made of.
"""

import json
import re
import sys
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

LAYOUT = Path("Sources/Pantry/StoreLayout.swift")
NIL = "Unexpectedly found nil while unwrapping an Optional value"
SIMULATOR = "0F1E2D3C-0000-4000-8000-000000000001"


@dataclass
class Test:
    suite: str
    name: str
    is_xctest: bool
    path: Path
    lines: list[tuple[int, str]]
    result: str = "passed"
    output: list[str] = field(default_factory=list)

    def trap(self, place: str, message: str) -> None:
        self.output.append(f"{place}: Fatal error: {message}")
        self.result = "crashed"

    def run(self) -> None:
        layout = LAYOUT.read_text()
        aisles = dict(re.findall(r"\.(\w+): (\d+)", layout))
        lookup = layout.index("aisles[item.department]")
        fallback = re.match(r"[^\n]*\?\? (\d+)", layout[lookup:])
        items = dict(re.findall(r"let (\w+) = Item\(.*\.(\w+)\)", self.path.read_text()))
        for number, line in self.lines:
            if own := re.search(r'fatalError\("(.*)", file: "(.*)", line: (\d+)\)', line):
                return self.trap(f"{own[2]}:{own[3]}", own[1])
            asked = re.findall(r"aisle\(for: (\w+)\)(?:,| ==) (\d+)", line)
            stops = re.findall(r"Stop\(aisle: (\d+), items: \[(\w+)\]", line)
            for item, expected in asked + [(item, aisle) for aisle, item in stops]:
                aisle = aisles.get(items[item], fallback and fallback[1])
                if aisle is None:
                    at = layout.count("\n", 0, lookup) + 1
                    return self.trap(f"Pantry/{LAYOUT.name}:{at}", NIL)
                if aisle != expected:
                    self.result = "failed"
                    self.output.append(f"{self.path}:{number}: error: {aisle} is not {expected}")


def declared() -> list[Test]:
    tests: list[Test] = []
    for path in sorted(Path("Tests/PantryTests").glob("*.swift")):
        suite = ""
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if found := re.match(r"(?:final class|struct) (\w+)", line):
                suite = found[1]
            elif found := re.search(r"(@Test )?func (\w+)\(\)", line):
                tests.append(Test(suite, found[2], not found[1], path, []))
            elif tests and tests[-1].path == path:
                tests[-1].lines.append((number, line))
    return tests


def resolve(packages: Path) -> int:
    """Downloads the one dependency from the address in the manifest."""
    for url in re.findall(r'url: "(.*?)"', Path("Package.swift").read_text()):
        with build_opener(ProxyHandler({})).open(url) as reply:
            (packages / "workspace-state.json").write_bytes(reply.read())
    return 0


def build(product: Path, packages: Path) -> int:
    manifest = Path("Package.swift")
    needs_package = manifest.exists() and "url:" in manifest.read_text()
    if needs_package and not (packages / "workspace-state.json").exists():
        print("error: Failed to clone repository")
        return 1
    for path in [*Path("Sources").rglob("*.swift"), *Path("Tests").rglob("*.swift")]:
        if path.read_text().count("(") != path.read_text().count(")"):
            print(f"{path.resolve()}:1:1: error: expected ')' in expression list")
            return 1
    product.mkdir(parents=True, exist_ok=True)
    return 0


def run_xctest(tests: list[Test], form: str) -> None:
    print("Test Suite 'Selected tests' started at 2026-01-01 00:00:00.000.")
    for test in (test for test in tests if test.is_xctest):
        name = form.format(test.suite, test.name)
        test.run()
        print(f"Test Case '{name}' started.", *test.output, sep="\n")
        if test.result == "crashed":
            return
        print(f"Test Case '{name}' {test.result} (0.001 seconds).")
    print("Test Suite 'Selected tests' passed at 2026-01-01 00:00:00.001.")


def run_swift_testing(tests: list[Test]) -> None:
    print("◇ Test run started.")
    for test in (test for test in tests if not test.is_xctest):
        test.run()
        print(f"◇ Suite {test.suite} started.\n◇ Test {test.name}() started.")
        print(*test.output, sep="\n")
        if test.result == "crashed":
            return
        print(f"✔ Test {test.name}() {test.result} after 0.001 seconds.")
        print(f"✔ Suite {test.suite} {test.result} after 0.001 seconds.")
    print("✔ Test run with 0 tests in 0 suites passed after 0.001 seconds.")


def status(tests: list[Test]) -> int:
    return int(any(test.result in ("failed", "crashed") for test in tests))


def values(args: list[str], option: str) -> list[str]:
    return [value for name, value in pairwise(args) if name == option]


def swift(args: list[str]) -> int:
    if args[:2] == ["build", "--build-tests"]:
        return build(Path(".build"), Path(".build"))
    if args[:2] == ["package", "resolve"]:
        return resolve(Path(values(args, "--scratch-path")[0]))
    assert args[:2] == ["test", "--skip-build"] and Path(".build").is_dir()

    def is_chosen(test: Test) -> bool:
        name = f"PantryTests.{test.suite}/{test.name}{'' if test.is_xctest else '()/A.swift:1:1'}"
        return any(re.search(pattern, name) for pattern in values(args, "--filter") or [""])

    tests = list(filter(is_chosen, declared()))
    run_xctest(tests, "{}.{}")
    run_swift_testing(tests)
    return status(tests)


def xcodebuild(args: list[str]) -> int:
    if args == ["-list", "-json"]:
        print(json.dumps({"workspace": {"schemes": ["Pantry", "Pantry-Package"]}}))
        return 0
    if args[0] == "-resolvePackageDependencies":
        return resolve(Path(values(args, "-clonedSourcePackagesDirPath")[0]))
    assert values(args, "-scheme") in (["Pantry-Package"], ["PantryTests"])
    destinations = [f"platform=iOS Simulator,id={SIMULATOR}", "platform=macOS"]
    assert values(args, "-destination")[0] in destinations
    product = Path(values(args, "-derivedDataPath")[0], "Build/Products/Debug/PantryTests.xctest")
    if args[0] == "build-for-testing":
        return 65 * build(product, product.parents[3] / "SourcePackages")
    assert args[0] == "test-without-building" and product.is_dir()
    bundle = Path(values(args, "-resultBundlePath")[0])
    bundle.mkdir()

    def is_chosen(test: Test) -> bool:
        suite = f"-only-testing:PantryTests/{test.suite}"
        only = [arg for arg in args if arg.startswith("-only-testing:")]
        return not only or suite in only or (test.is_xctest and f"{suite}/{test.name}" in only)

    def node(test: Test) -> dict[str, object]:
        result = {"crashed": "Failed"}.get(test.result, test.result.title())
        name = f"{test.name}()"
        identifier = f"{test.suite}/{name}"
        return {
            "nodeType": "Test Case",
            "name": name,
            "nodeIdentifier": identifier,
            "result": result,
        }

    tests = list(filter(is_chosen, declared()))
    run_xctest(tests, "-[PantryTests.{} {}]")
    run_swift_testing(tests)
    if any(test.result == "crashed" for test in tests):
        print(
            "Restarting after unexpected exit, crash, or test timeout; summary will include totals."
        )
        run_xctest([], "")
    (bundle / "tests.json").write_text(json.dumps({"testNodes": list(map(node, tests))}))
    return 65 * status(tests)


def xcrun(args: list[str]) -> int:
    if args[0] == "simctl":
        phone = {"name": "iPhone 16", "udid": SIMULATOR}
        print(json.dumps({"devices": {"com.apple.CoreSimulator.SimRuntime.iOS-18-1": [phone]}}))
        return 0
    if args[0] == "xctest":
        assert Path(args[-1]).is_dir()
        chosen = set(values(args, "-XCTest")[0].split(","))

        def is_chosen(test: Test) -> bool:
            suite = f"PantryTests.{test.suite}"
            return not chosen.isdisjoint(["All", suite, f"{suite}/{test.name}"])

        tests = list(filter(is_chosen, declared()))
        run_xctest(tests, "-[PantryTests.{} {}]")
        return status(tests)
    assert args[:4] == ["xcresulttool", "get", "test-results", "tests"]
    print(Path(values(args, "--path")[0], "tests.json").read_text())
    return 0


if __name__ == "__main__":
    tool = {"swift": swift, "xcodebuild": xcodebuild, "xcrun": xcrun}[Path(sys.argv[0]).name]
    sys.exit(tool(sys.argv[1:]))
