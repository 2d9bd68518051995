"""Runs the pipeline of `crashlane init --ci gitlab` with gitlab-ci-local, night after night.

usage: gitlab_nights.py CRASHLANE

gitlab-ci-local, Node 22 and rsync must be on PATH. The forge is a real Gitea on loopback, with the
app in a private repository. The model and the app are those of the replay benchmark.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar

PROJECT = Path(__file__).resolve().parents[2]
sys.path.append(str(PROJECT / "benchmarks/replay"))
import shop

CONFIGURATION = """top = 2
model.provider = "openai-compatible"

[apps.shop]
repo = "{forge}/crashlane/shop.git"
platform = "android"
app_prefixes = ["com.shop"]
source = {{ kind = "files", path = "crashes" }}
tests = {{ command = ["./run-tests"], reports = "build/report.xml" }}
forge = {{ kind = "gitea", repo = "crashlane/shop", api_url = "{forge}/api/v1" }}
"""

# Stands in for crashlane on PATH. It notes each worker's process and environment.
WRAPPER = """#!/bin/sh
[ "$2" != work ] || {{ echo $$ >"{notes}/pid-$4"; env >"{notes}/env-$4"; }}
exec "{binary}" "$@"
"""


class Model(shop.Model):
    """Kills the first slot's worker when it asks for a patch, as often as it is told to."""

    notes: ClassVar[Path]
    kills: ClassVar[int] = 0
    answered: ClassVar[int] = 0

    def send_response(self, code: int, message: str | None = None) -> None:
        is_patch = "submit_patch" in json.dumps(self.requests[-1]["messages"][-1])
        if Model.kills > 0 and is_patch:
            Model.kills -= 1
            time.sleep(0.5)
            os.kill(int((self.notes / "pid-1").read_text()), signal.SIGKILL)
        else:
            Model.answered += 1
        super().send_response(code, message)


def git(folder: Path, *args: str) -> None:
    person = ["-c", "user.name=Shop team", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "-C", str(folder), *person, *args], check=True, capture_output=True)


def pulls(forge: str, token: str) -> list[Any]:
    address = f"{forge}/api/v1/repos/crashlane/shop/pulls?state=all"
    request = urllib.request.Request(address, headers={"Authorization": f"token {token}"})
    with urllib.request.urlopen(request) as answer:
        return list(json.load(answer))


def nights(binary: Path, scratch: Path, forge: str, token: str, model: str) -> None:
    app, home, Model.notes = scratch / "app", scratch / "pipeline", scratch / "tools"
    for folder in (app, home / "crashes", Model.notes):
        folder.mkdir(parents=True)
    shop.write_repository(app)
    git(app, "push", forge.replace("//", f"//crashlane:{token}@") + "/crashlane/shop.git", "main")
    wrapper = Model.notes / "crashlane"
    wrapper.write_text(WRAPPER.format(notes=Model.notes, binary=binary))
    wrapper.chmod(0o755)
    env = {"PATH": f"{Model.notes}:{os.environ['PATH']}", "HOME": str(scratch)}

    (home / "crashlane.toml").write_text(CONFIGURATION.format(forge=forge))
    (home / ".gitignore").write_text(".gitlab-ci-local*\n")
    git(home, "init", "--initial-branch=main")
    git(home, "remote", "add", "origin", f"{forge}/crashlane/pipeline.git")
    init = [str(binary), "init", "--ci", "gitlab", "--json"]
    written = json.loads(subprocess.check_output(init, cwd=home, env=env))["pipeline"]
    values = {
        "CRASHLANE_STATE_KEY": secrets.token_hex(32),
        "CRASHLANE_WORK_KEY": secrets.token_hex(32),
        "GITEA_TOKEN": token,
        "OPENAI_BASE_URL": model,
    }
    # JSON is YAML. Each variable has the scope that `init` asked for.
    scoped = {
        secret["name"]: {"values": {secret["scope"]: values[secret["name"]]}}
        for secret in written["secrets"]
        if secret["name"] in values
    }
    (home / ".gitlab-ci-local-variables.yml").write_text(json.dumps(scoped))

    def night(title: str, crashes: range, kills: int, expected: tuple[bool, int, int]) -> None:
        for number in crashes:
            (home / f"crashes/{number}.txt").write_text(shop.report(number))
        git(home, "add", ".")
        git(home, "commit", "--allow-empty", "--message", title)
        Model.kills, Model.answered, started = kills, 0, time.monotonic()
        command = "gitlab-ci-local --shell-isolation --force-shell-executor --no-color"
        command += " --no-artifacts-to-source --variable CI_PIPELINE_SOURCE=schedule"
        ran = subprocess.run(
            command.split(), cwd=home, env=env, capture_output=True, text=True, check=False
        )
        seen = (ran.returncode == 0, Model.answered, len(pulls(forge, token)))
        log = ran.stdout + ran.stderr
        assert seen == expected, f"{title}: {seen} is not {expected}\n{log}"
        assert ("died before it finished" in log) != seen[0], log
        for noted in Model.notes.glob("env-*"):
            held = noted.read_text()
            assert token not in held and values["CRASHLANE_STATE_KEY"] not in held
        verdict, seconds = "passed" if seen[0] else "failed", time.monotonic() - started
        print(f"| {title} | {verdict} | {seen[1]} | {seen[2]} | {seconds:.0f} s |", flush=True)

    print("| Night | Pipeline | Replies paid for | Pull requests | Time |\n|---|---|---|---|---|")
    night("Two new crashes", range(2), 0, (True, 6, 2))
    night("A third, whose worker is killed once", range(3), 1, (True, 3, 3))
    night("A fourth, whose worker is killed twice", range(4), 2, (False, 1, 3))
    night("The night after", range(4), 0, (True, 2, 4))
    shutil.rmtree(home / ".gitlab-ci-local")
    night("The state is lost", range(4), 0, (True, 0, 4))


def main() -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    script, pipe = PROJECT / "scripts/lib/gitea.sh", subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([script], stdin=pipe, stdout=pipe, text=True) as gitea,
    ):
        assert gitea.stdout
        forge, token, *_ = gitea.stdout.readline().split()
        address = f"http://127.0.0.1:{model.server_port}/v1"
        nights(Path(sys.argv[1]).resolve(), Path(scratch), forge, token, address)


if __name__ == "__main__":
    main()
