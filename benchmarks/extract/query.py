"""Prints, as JSON, what DuckDB counts in the folder of shards that is named."""

import json
import os
import sys
from pathlib import Path

import duckdb
from generate import PACKAGE


def main() -> None:
    database = duckdb.connect(
        config={"threads": len(os.sched_getaffinity(0)), "preserve_insertion_order": False}
    )
    database.execute("SET enable_progress_bar = false")
    query = Path(__file__).with_name("query.sql").read_text()
    result = database.execute(query, {"files": f"{sys.argv[1]}/*", "package": f"{PACKAGE}."})
    names = [column[0] for column in result.description]
    bugs = {}
    for row in result.fetchall():
        counts = dict(zip(names, row, strict=True))
        counts["days"] = {str(day): events for day, events in counts["days"].items()}
        bugs[counts.pop("bug")] = counts
    json.dump(bugs, sys.stdout)


if __name__ == "__main__":
    main()
