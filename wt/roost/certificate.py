"""The local CA's certificate on the HTTPS listener, kept fresh."""

from __future__ import annotations

import asyncio
import logging
import ssl

from wt._errors import WtError
from wt.tls import authority, certificates
from wt.tls.store import LEAF, LEAF_KEY, Store

CHECK_SECONDS = 3600
_log = logging.getLogger("wt.roost")


class Certificate:
    def __init__(self, store: Store, host: str) -> None:
        """Makes the CA and has Chromium trust it, if that is not so yet."""
        self._store = store
        for change in authority.install(store):
            _log.info("done: %s", change)
        if host not in certificates.names_of(store.certificate(LEAF)):
            fix = f"use 127.0.0.1, or run `wt local-cert install --name {host}`"
            raise WtError(f"the local certificate is not for {host}", fix)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._load()

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            try:
                for change in await asyncio.to_thread(authority.renew, self._store):
                    _log.info("done: %s", change)
                # Also when there was nothing to do, since a timer may have renewed it.
                self._load()
            except (WtError, OSError) as error:
                _log.error("the certificate was not renewed: %s", error)

    def _load(self) -> None:
        """Open connections keep the certificate that they had."""
        self.context.load_cert_chain(self._store.path / LEAF, self._store.path / LEAF_KEY)
