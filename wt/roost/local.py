"""The local portal's process: its lock, secrets, listeners and signals."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import json
import os
import resource
import secrets
import signal
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import uvloop
from aiohttp import web

from wt._errors import WtError
from wt.roost import addresses, app, audit, connections, database
from wt.roost.addresses import Listener
from wt.roost.certificate import Certificate
from wt.roost.local_accounts import LocalAccounts
from wt.roost.relay import Relay
from wt.terminal import files
from wt.tls.store import Store
from wt.tunnel import portal

_LOCK = "portal.lock"
_SECONDS_TO_STOP = 2
_SECONDS_FOR_TLS = 10

Address = tuple[str, int]
Served = TypeVar("Served")


@dataclass(frozen=True)
class Running:
    origin: str
    wing_url: str
    link: Callable[[], str]


def run(state_dir: str, plain: Address, secure: Address | None, ready: Callable[[Running], None]) -> None:
    """The state directory exists, and is private."""
    until_signalled(serving(state_dir, plain, secure), ready)


def until_signalled(
    server: contextlib.AbstractAsyncContextManager[Served], ready: Callable[[Served], None]
) -> None:
    """SIGINT or SIGTERM ends it."""

    async def serve() -> None:
        ending = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, ending.set)
        async with server as running:
            ready(running)
            await ending.wait()

    # The usual soft limit of 1,024 is below the limits on connections.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(serve())


@contextlib.asynccontextmanager
async def serving(state_dir: str, plain: Address, secure: Address | None = None) -> AsyncIterator[Running]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(only_portal(state_dir))
        keys = load_secrets(state_dir)
        store = stack.enter_context(contextlib.closing(database.connect(state_dir)))
        front = back = stack.enter_context(contextlib.closing(addresses.listen("--addr", "http", *plain)))
        listeners: dict[Listener, ssl.SSLContext | None] = {back: None}
        if secure:
            front = stack.enter_context(
                contextlib.closing(addresses.listen("--https-addr", "https", *secure))
            )
            # Last, so that a start that fails for another reason changes no trust store.
            certificate = Certificate(Store(Path(state_dir, "local-tls")), front.host)
            stack.callback(asyncio.create_task(certificate.keep_fresh()).cancel)
            listeners[front] = certificate.context

        accounts = LocalAccounts(store, front.origin, *keys)
        relay = Relay(accounts, partial(audit.record, store))
        application = app.build(accounts, store, front.origin, addresses.loopback_host, relay)
        # Before the first request: a wing that has connected checks that it dialled this address.
        # It stays afterwards, so that a waiting wing does not turn to the default port.
        files.write(state_dir, portal.RECORD, json.dumps({"format": 1, "url": back.url}) + "\n")
        await stack.enter_async_context(accepting(application, listeners))
        yield Running(front.origin, back.url, accounts.link)


@contextlib.asynccontextmanager
async def accepting(
    application: web.Application, listeners: dict[Listener, ssl.SSLContext | None]
) -> AsyncIterator[None]:
    runner = web.AppRunner(application, shutdown_timeout=_SECONDS_TO_STOP)
    await runner.setup()
    assert runner.server
    connection = partial(connections.Connection, runner.server, connections.Strangers())
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(runner.cleanup)
        for listener, context in listeners.items():
            for each in listener.sockets:
                server = await asyncio.get_running_loop().create_server(
                    connection,
                    sock=each,
                    backlog=addresses.BACKLOG,
                    ssl=context,
                    ssl_handshake_timeout=_SECONDS_FOR_TLS if context else None,
                )
                stack.callback(server.close)
        yield


@contextlib.contextmanager
def only_portal(state_dir: str) -> Iterator[None]:
    with open(os.open(os.path.join(state_dir, _LOCK), os.O_RDWR | os.O_CREAT, 0o600), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cause = f"a portal is already running for {state_dir}"
            raise WtError(
                cause, "`wt serve --link` prints a new link to it; for a roost, see `wt roost status`"
            ) from None
        yield


def load_secrets(state_dir: str) -> tuple[bytes, bytes]:
    for name in (portal.SECRET, portal.WING_SECRET):
        if not os.path.lexists(os.path.join(state_dir, name)):
            files.write(state_dir, name, secrets.token_hex(32) + "\n")
    keys = portal.secret(state_dir), portal.wing_secret(state_dir)
    if keys[0] == keys[1]:
        fix = f"remove {portal.SECRET}, and a new one is made"
        raise WtError(
            f"{portal.WING_SECRET} equals {portal.SECRET}, so a wing could do all that you can", fix
        )
    return keys
