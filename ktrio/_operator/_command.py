"""An operator's command line: `run`, `manifests` and `install`."""

import argparse
import logging
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager

import attrs
import trio

from ktrio._client import Client, connect
from ktrio._controller import run
from ktrio._core import KtrioError, UnknownResource, first_error, printable, yaml_document
from ktrio._operator._blueprint import Blueprint
from ktrio._operator._flags import is_in_pod, make_parser
from ktrio._operator._manifests import as_models
from ktrio._operator._preflight import check_not_elsewhere, check_rights
from ktrio._operator._rights import needed_rights
from ktrio.models import Resource, to_dict

logger = logging.getLogger("ktrio")

_TEXT = "%(asctime)s %(levelname)s %(name)s: %(message)s"
_JSON_NAMES = {"levelname": "level", "name": "logger"}


@attrs.frozen(kw_only=True)
class Command:
    _blueprint: Blueprint
    #: `Operator.run` and `Operator.manifests`.
    _operate: Callable[..., Awaitable[None]]
    _manifests: Callable[..., list[Resource]]
    _edit: Callable[[list[Resource]], object] | None

    def main(self, argv: Sequence[str] | None) -> int:
        options = make_parser(self._blueprint.name).parse_args(argv)
        try:
            if options.command == "run":
                return self._run(options)
            with first_error():
                if options.command == "install":
                    trio.run(self._install, options)
                else:
                    objects = self._objects(options, options.namespace)
                    print(*(yaml_document(to_dict(obj)) for obj in objects), sep="\n")
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except (KtrioError, ValueError, OSError, ImportError) as error:
            print("error:", "\n".join(_lines_of(error)), file=sys.stderr)
            return 1
        return 0

    def _objects(self, options: argparse.Namespace, namespace: str) -> list[Resource]:
        if not options.crds_only:
            objects = self._manifests(
                image=options.image,
                namespace=namespace,
                replicas=options.replicas,
                tls_secret=options.tls_secret,
                ca_bundle=options.ca_file and options.ca_file.read_bytes(),
                cert_manager=options.cert_manager,
            )
        elif converted := self._blueprint.converted:
            raise ValueError(f"{converted[0]} needs its conversion webhook, so give --image")
        else:
            objects = as_models(self._blueprint.definitions())
        if self._edit is not None and self._edit(objects) is not None:
            raise ValueError("edit must change the list that it is given, and return None")
        return objects

    async def _install(self, options: argparse.Namespace) -> None:
        from ktrio._operator._install import check_only_crds, install  # a replica needs none of it

        name = self._blueprint.name
        # With no field manager, the set gets one of its own, which the replicas never use.
        async with _connect(options, None) as client:
            objects = self._objects(options, client.namespace)
            if options.crds_only:
                await check_only_crds(client, name, objects, adopt=options.adopt)
            await install(
                client,
                name,
                objects,
                dry_run=options.dry_run,
                wait=not options.no_wait,
                tell=lambda news: print(news, flush=True),
                timeout=options.timeout,
                adopt=options.adopt,
                force=options.force_conflicts,
            )

    def _run(self, options: argparse.Namespace) -> int:
        makes_certificates = bool(self._blueprint.webhooks) and options.cert_dir is None
        try:
            from pythonjsonlogger.json import JsonFormatter

            from ktrio._operator._process import Process

            if makes_certificates:  # cryptography takes 9 MB
                from ktrio._operator._certificates import Keeper
        except ImportError as error:
            raise ImportError('the command run needs the extra "operator"') from error

        async def main() -> None:
            async with _connect(options, self._blueprint.name) as client:
                await self._check(client, options)
                process = Process(
                    blueprint=self._blueprint,
                    client=client,
                    host=options.host or None,
                    probes_port=options.probes_port,
                    webhooks_port=options.webhooks_port,
                    cert_dir=options.cert_dir,
                    keeper=Keeper(client, self._blueprint) if makes_certificates else None,
                    shutdown_delay=options.shutdown_delay,
                )
                await process.run(self._operate)

        handler = logging.StreamHandler()
        if options.log_format == "json":
            fields = "%(levelname)s %(name)s %(message)s"
            handler.setFormatter(JsonFormatter(fields, rename_fields=_JSON_NAMES, timestamp="time"))
        # This does nothing if the program has set up its own.
        logging.basicConfig(handlers=[handler], format=_TEXT, level=options.log_level.upper())
        logging.captureWarnings(True)
        try:
            with first_error():
                run(main)
        except KtrioError as error:
            if isinstance(error, UnknownResource) and self._blueprint.crds:
                error.add_note("to run outside the cluster, first: install --crds-only")
            for line in _lines_of(error):
                logger.error("operator %s: %s", self._blueprint.name, line)
            return 1
        except Exception:
            logger.exception("operator %s: failed", self._blueprint.name)
            return 1
        return 0

    async def _check(self, client: Client, options: argparse.Namespace) -> None:
        if not (is_in_pod() or options.namespace):
            await check_not_elsewhere(client, self._blueprint.name)
        if not options.no_check_rights:
            own = options.cert_dir is None
            rights = needed_rights(self._blueprint, client.namespace, certificates=own)
            await check_rights(client, rights)


def _connect(
    options: argparse.Namespace, field_manager: str | None
) -> AbstractAsyncContextManager[Client]:
    return connect(
        options.kubeconfig or None,
        context=options.context or None,
        namespace=options.namespace or None,
        field_manager=field_manager,
    )


def _lines_of(error: Exception) -> list[str]:
    return [*map(printable, [*str(error).splitlines(), *getattr(error, "__notes__", ())])]
