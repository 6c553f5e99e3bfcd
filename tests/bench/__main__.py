"""`python -m tests.bench [ROW ...]`: measure, and print the results as Markdown."""

import argparse
import os
import sys
import time

from tests.bench import docs, report
from tests.bench.harness import ROOT, Bench
from tests.bench.rows import (
    calls,
    commands,
    copies,
    deploy,
    doors,
    events,
    explorer,
    idle,
    imports,
    latency,
    logs,
    operator,
    scale,
    shards,
    sync,
    timers,
)

ROWS = {
    "real": events.real,
    "paced": events.paced,
    "read": events.read,
    "keep": events.keep,
    "fields": events.fields,
    "memory": sync.memory,
    "informer": sync.informer,
    "calls": calls.calls,
    "reconcile": events.reconcile,
    "timers": timers.timers,
    "scale": scale.scale,
    "cacheless": scale.cacheless,
    "soak": scale.soak,
    "idle": idle.idle,
    "latency": latency.latency,
    "burst": latency.burst,
    "import": imports.imports,
    "lists": sync.lists,
    "exec": commands.commands,
    "logs": logs.logs,
    "copy": copies.copy,
    "doors": doors.watch,
    "blocking": doors.get,
    "deploy": deploy.deploy,
    "explorer": explorer.explorer,
    "shards": shards.shards,
    "operator": operator.operator,  # last, as it leaves the server with many objects
}


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all")
    add("--rounds", type=int, default=5, metavar="N", help="runs behind each median (5)")
    add("--write-docs", action="store_true", help="rewrite the results and the chart in docs/")
    add("--no-peers", action="store_true", help="measure ktrio alone")
    add("--shrink", type=int, default=1, metavar="N", help="divide every size by N, for a trial")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if arguments.rounds < 1 or arguments.shrink < 1:
        parser.error("--rounds and --shrink must be at least 1")
    if arguments.write_docs and (arguments.shrink > 1 or arguments.no_peers):
        parser.error("--write-docs needs the full sizes and the peers")
    return arguments


def main():
    arguments = _arguments()
    # Not removed, since a first download of the server may need the proxy.
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"127.0.0.1,{bypassed}".rstrip(",")
    os.environ["KUBECONFIG"] = os.devnull
    setting = report.setting(arguments.rounds, os.getloadavg()[0])
    print(setting, end="\n\n")
    tables = []
    options = {"shrink": arguments.shrink, "peers": not arguments.no_peers}
    with Bench(rounds=arguments.rounds, **options) as bench:
        for name in arguments.rows or ROWS:
            began = time.monotonic()
            tables.append(ROWS[name](bench))
            print(tables[-1].markdown(), end="\n\n", flush=True)
            print(f"({name} took {time.monotonic() - began:.0f} s)\n", file=sys.stderr)
    if arguments.write_docs:
        docs.write(ROOT / "docs", setting, tables)


if __name__ == "__main__":
    main()
