"""The flags of an operator's command line."""

import argparse
import math
import os
from pathlib import Path

from ktrio._operator._manifests import PROBES_PORT, WEBHOOKS_PORT


def is_in_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def make_parser(operator: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=f"The operator {operator}.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    _add_run(command("run", "run one replica, until SIGTERM or Ctrl-C"))
    manifests = command("manifests", "print the objects that install it, as YAML")
    manifests.add_argument("-n", "--namespace", required=True, help="where it is to run")
    _add_manifests(manifests)
    _add_install(command("install", "install or upgrade it, and wait until it is ready"))
    return parser


def _add_connection(parser: argparse.ArgumentParser, namespace: str) -> None:
    parser.add_argument("--kubeconfig", metavar="FILE", help="default: as kubectl finds it")
    parser.add_argument("--context", metavar="NAME", help="default: the current context")
    parser.add_argument("-n", "--namespace", help=f"{namespace}; default: the context's")


def _add_run(parser: argparse.ArgumentParser) -> None:
    add, in_pod = parser.add_argument, is_in_pod()
    _add_connection(parser, "where its Leases and certificates are")
    add("--log-format", choices=["text", "json"], default="text", help="default: text")
    levels = ["debug", "info", "warning", "error"]
    add("--log-level", choices=levels, type=str.lower, default="info", help="default: info")
    add(
        "--host",
        default=None if in_pod else "127.0.0.1",
        help="the address to listen on; default: every one in a pod, else loopback",
    )
    for name, usual in [("probes", PROBES_PORT), ("webhooks", WEBHOOKS_PORT)]:
        help = f"default: {usual} in a pod, else any free one"
        add(f"--{name}-port", type=port, default=usual if in_pod else 0, metavar="PORT", help=help)
    add("--cert-dir", type=Path, metavar="DIR", help="serve its tls.crt and tls.key, and make none")
    add(
        "--shutdown-delay",
        type=seconds,
        default=5.0,
        metavar="SECONDS",
        help="how long the webhooks outlive the controllers at SIGTERM; default: 5",
    )
    add("--no-check-rights", action="store_true", help="start though a right may be missing")


def _add_manifests(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--image", help="an image whose entry point is this program")
    what.add_argument("--crds-only", action="store_true", help="to run it outside the cluster")
    add = parser.add_argument
    add("--replicas", type=int, default=2, metavar="N", help="default: 2")
    add("--tls-secret", metavar="NAME", help="a Secret with your own certificate for the webhooks")
    add("--ca-file", type=Path, metavar="FILE", help="with --tls-secret: its authority, as PEM")
    add("--cert-manager", metavar="NAMESPACE/NAME", help="or cert-manager's Certificate for it")


def _add_install(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_connection(parser, "where it is to run, which is made if it is missing")
    _add_manifests(parser)
    add("--dry-run", action="store_true", help="check, and change nothing")
    add("--no-wait", action="store_true", help="do not wait until it is ready")
    add("--timeout", type=seconds, default=300.0, metavar="SECONDS", help="default: 300")
    add("--adopt", action="store_true", help="take over objects that were applied in another way")
    add("--force-conflicts", action="store_true", help="take back fields that others have changed")


def port(text: str) -> int:
    if not 0 <= int(text) <= 65535:
        raise ValueError(text)
    return int(text)


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)
