"""`serve`: its options, checked before anything listens."""

import os
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path

import trio

from ktrio._core import check_callable, check_seconds, check_type, describe_type
from ktrio._serve._certificate import Certificate


async def serve(
    app: Callable[..., Awaitable[None]],
    *,
    port: int,
    host: str | None = None,
    cert_dir: str | os.PathLike[str] | None = None,
    grace_period: float = 0.0,
    task_status: trio.TaskStatus[int] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve an ASGI application with hypercorn, until cancelled. Needs the extra `serve`.

    With `nursery.start`, it returns the port once it is listening::

        await nursery.start(partial(ktrio.serve, hooks, port=9443, cert_dir="/certs"))

    Args:
        app: `ktrio.probes.Probes()`, `ktrio.webhooks.Webhooks()`, or any other that runs on Trio.
        port: The port to listen on, or 0 for any free one.
        host: The address to listen on. The default is every one, as a pod needs.
        cert_dir: Serve HTTPS, with `tls.crt` and `tls.key` from this folder. When they change,
            the next connection gets the new certificate.
        grace_period: Once cancelled, requests in progress get this many seconds to finish.
    """
    check_callable("app", app)
    if isinstance(app, type):
        raise ValueError(f"app must be an application, not {describe_type(app)}")
    if type(port) is not int or not 0 <= port <= 65535:
        raise ValueError(f"port must be a whole number from 0 to 65535, not {port!r}")
    check_type("host", host, str, optional=True)
    if not (cert_dir is None or isinstance(cert_dir, str | os.PathLike)):
        raise ValueError(f"cert_dir must be a path, not {describe_type(cert_dir)}")
    check_seconds("grace_period", grace_period, zero=True)
    tls = None if cert_dir is None else Certificate(Path(cert_dir)).context
    await run_server(
        app, port=port, host=host, tls=tls, grace_period=grace_period, task_status=task_status
    )


async def run_server(
    app: Callable[..., Awaitable[None]],
    *,
    port: int,
    host: str | None,
    tls: Callable[[], ssl.SSLContext] | None,
    grace_period: float,
    task_status: trio.TaskStatus[int] = trio.TASK_STATUS_IGNORED,
) -> None:
    """`serve`, with a certificate from anywhere: `tls` is called for each new connection."""
    try:
        from ktrio._serve._server import Server
    except ImportError as error:
        raise ImportError('ktrio.serve needs the extra "serve"') from error

    await Server(app, tls, grace_period).run(host, port, task_status)
