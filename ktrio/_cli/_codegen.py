"""`ktrio codegen`."""

import argparse
from pathlib import Path

from ktrio._cli._arguments import Parser
from ktrio._cli._console import write_document
from ktrio._client import connect
from ktrio._codegen import generate_from_crds
from ktrio._deploy import load_manifests
from ktrio.models import to_dict
from ktrio.models.apiextensions_v1 import CustomResourceDefinition


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="*", help="manifests, or folders of them, that hold CRDs")
    add("--crd", action="append", default=[], metavar="NAME", help="a CRD in the cluster")
    add("-o", "--output", metavar="FILE", type=Path, help="default: standard output")
    parser.add_connection_arguments()


async def run(options: argparse.Namespace) -> int:
    if not options.files and not options.crd:
        raise ValueError("give a file, or --crd with a name such as widgets.example.com")
    crds = []
    if options.files:
        objects = [manifest.object for manifest in load_manifests(*options.files)]
        crds += [to_dict(obj) for obj in objects if obj.kind == "CustomResourceDefinition"]
        if not crds:
            raise ValueError(f"no CustomResourceDefinition in {', '.join(options.files)}")
    if options.crd:
        async with connect(options.kubeconfig, context=options.context) as client:
            definitions = client.resource(CustomResourceDefinition)
            crds += [to_dict(await definitions.get(name)) for name in options.crd]
    write_document(generate_from_crds(crds), options.output)
    return 0
