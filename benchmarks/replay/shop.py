"""A made-up Java app with 2,000 ways to crash, a model that fixes them, and its test runner."""

import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, ClassVar

CLASSES, FAULTS_PER_CLASS, PACKAGES = 250, 8, 25

# It reads the source instead of compiling it: a replay runs no tests, so only its reports matter.
RUNNER = r"""#!/bin/sh
mkdir -p build
exec > build/report.xml
echo '<testsuite>'
[ $# -gt 0 ] || for file in src/test/java/com/shop/*/*.java; do
    name=${file##*/} folder=${file%/*}
    echo "<testcase classname='com.shop.${folder##*/}.${name%.java}' name='startsEmpty'/>"
done
for id; do
    class=${id%#*} && name=${class##*.} package=${class%.*}
    cart=${name%Average*} fault=${name#*Average} && fault=${fault%Test}
    found=$(grep -n "sum$fault / " "src/main/java/com/shop/${package##*.}/$cart.java")
    case $id in *#*) methods=${id#*#} ;; *) methods='emptyIsZero twoPrices' ;; esac
    for method in $methods; do
        echo "<testcase classname='$class' name='$method'>"
        case $method$found in twoPrices* | *isEmpty*) ;; *)
            echo "<error>java.lang.ArithmeticException: / by zero"
            echo "    at $package.$cart.average$fault($cart.java:${found%%:*})"
            echo "    at $class.$method($name.java:10)</error>" ;;
        esac
        echo '</testcase>'
    done
done
echo '</testsuite>'
"""


def package(cart: int) -> str:
    return f"com.shop.aisle{cart % PACKAGES}"


def path(source_set: str, cart: int, name: str) -> str:
    return f"src/{source_set}/java/{package(cart).replace('.', '/')}/{name}.java"


def source(cart: int) -> str:
    """About 200 lines."""
    methods = "".join(
        f"""
    /** The mean of the prices on shelf {n}, in cents, rounded down. */
    public int average{n}(List<Integer> prices) {{
        int sum{n} = 0;
        for (int price : prices) {{
            sum{n} += price;
        }}
        return sum{n} / prices.size();
    }}

    /** Puts an item on shelf {n}, unless the basket is full. */
    public boolean add{n}(String item, int quantity) {{
        if (items.size() + quantity > capacity) {{
            return false;
        }}
        for (int copy = 0; copy < quantity; copy++) {{
            items.add("shelf{n}/" + item.trim());
        }}
        return true;
    }}

    public void clear{n}() {{
        items.removeIf(item -> item.startsWith("shelf{n}/"));
    }}
"""
        for n in range(FAULTS_PER_CLASS)
    )
    return f"""package {package(cart)};

import java.util.ArrayList;
import java.util.List;

public class Cart{cart} {{
    private final List<String> items = new ArrayList<>();
    private final int capacity = {100 + cart};

    public int count() {{
        return items.size();
    }}
{methods}}}
"""


def test_method(name: str, expected: int, cart: int, call: str) -> str:
    return f"""    @Test
    public void {name}() {{
        assertEquals({expected}, new Cart{cart}().{call});
    }}
"""


def test_class(cart: int, name: str, method: str) -> str:
    return f"""package {package(cart)};

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class {name} {{

{method}}}
"""


def write_repository(folder: Path, classes: int = CLASSES) -> None:
    files = {"run-tests": RUNNER, ".gitignore": "build/\n"}
    for cart in range(classes):
        name, method = f"Cart{cart}Test", test_method("startsEmpty", 0, cart, "count()")
        files[path("main", cart, f"Cart{cart}")] = source(cart)
        files[path("test", cart, name)] = test_class(cart, name, method)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "run-tests").chmod(0o755)
    git = ["git", "-C", str(folder), "-c", "user.name=Shop team", "-c", "user.email=a@example.com"]
    for step in (
        "-c init.defaultBranch=main init --quiet",
        "add .",
        "commit --quiet --message=Start",
    ):
        subprocess.run(git + step.split(), check=True)


def stack(number: int) -> list[tuple[str, str, int]]:
    """Each frame's function, file and line. Any 250 crashes in a row are in different files."""
    fault, cart = divmod(number, CLASSES)
    line = source(cart).split(f"sum{fault} / ")[0].count("\n") + 1
    return [
        (f"{package(cart)}.Cart{cart}.average{fault}", f"Cart{cart}.java", line),
        ("android.os.Handler.handleCallback", "Handler.java", 942),
        ("android.os.Looper.loop", "Looper.java", 288),
    ]


def report(number: int) -> str:
    frames = (f"\tat {function}({file}:{line})\n" for function, file, line in stack(number))
    return "java.lang.ArithmeticException: / by zero\n" + "".join(frames)


def number_of(messages: Any) -> int:
    """The crash that a conversation is about."""
    cart, fault = re.findall(r"Cart(\d+)\.average(\d+)", json.dumps(messages))[0]
    return int(fault) * CLASSES + int(cart)


def submission(tool: str, number: int) -> dict[str, Any]:
    fault, cart = divmod(number, CLASSES)
    name = f"Cart{cart}Average{fault}Test"
    test = path("test", cart, name)
    if tool == "submit_test":
        method = test_method("emptyIsZero", 0, cart, f"average{fault}(java.util.List.of())")
        return {
            "hypothesis": f"Cart{cart}.average{fault} crashes because prices is empty at first",
            "checks": "The failing line divides by the size of the list.",
            "path": test,
            "content": test_class(cart, name, method),
        }
    if tool == "submit_patch":
        guard = test_method("twoPrices", 3, cart, f"average{fault}(java.util.List.of(2, 4))")
        old, new = f"return sum{fault} /", f"return prices.isEmpty() ? 0 : sum{fault} /"
        return {
            "edits": [
                {"path": path("main", cart, f"Cart{cart}"), "old": old, "new": new},
                {"path": test, "old": "    }\n}", "new": f"    }}\n\n{guard}}}"},
            ],
            "summary": "An empty shelf has an average of zero",
            "risk": "low",
            "risk_reason": "Only an empty list is treated differently.",
            "rollback": "The crash comes back.",
        }
    return {"findings": []} if tool == "submit_review" else {"incidents": []}


def tool_of(messages: Any) -> str:
    """The tool that a conversation's last message asks for."""
    return str(re.findall(r"[Cc]all (submit_\w+)", json.dumps(messages[-1]))[-1])


def completion(messages: Any, call_id: str = "1") -> bytes:
    tool = tool_of(messages)
    return calling(tool, submission(tool, number_of(messages)), call_id)


def calling(tool: str, arguments: Any, call_id: str = "1") -> bytes:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    usage = {"prompt_tokens": 1500, "completion_tokens": 200, "total_tokens": 1700}
    reply = {"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage}
    return json.dumps(reply).encode()


class Model(BaseHTTPRequestHandler):
    """Chat Completions. It calls the tool that the prompt asks for, and keeps every request."""

    requests: ClassVar[list[Any]] = []

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.requests.append(request)
        body = completion(request["messages"])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
