"""Gets a login from a roost: a person approves a short code in any browser."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable

from wt._errors import WtError
from wt.tunnel import login, roost_api
from wt.tunnel.login import Login

_MOST_SECONDS = 900
_LONGEST_PAUSE = 30


def log_in(url: str, show: Callable[[str, str], None]) -> Login:
    """`show` is given the page's address and the code."""
    begun = roost_api.ask_now(url, "POST", "/api/device", body={"name": socket.gethostname()})
    request = {"device_code": roost_api.text(begun, "device_code")}
    show(roost_api.text(begun, "verification_uri"), roost_api.text(begun, "user_code"))
    interval, deadline = begun.get("interval"), time.monotonic() + _MOST_SECONDS
    while True:
        time.sleep(interval if isinstance(interval, int | float) and 0 < interval <= _LONGEST_PAUSE else 5)
        try:
            granted = roost_api.ask_now(url, "POST", "/api/device/token", body=request)
        except WtError as error:
            # Anything but the roost's own refusal may be the network, and may pass.
            is_final = isinstance(error, roost_api.RefusedError) and error.code != "authorization_pending"
            if is_final or time.monotonic() > deadline:
                raise
        else:
            return with_token(url, roost_api.text(granted, "access_token"))


def with_token(url: str, token: str) -> Login:
    """Whose it is, as the roost says now."""
    if not login.TOKEN.fullmatch(token):
        raise WtError("the roost's answer is not a token", "run the same release there")
    session = roost_api.ask_now(url, "GET", "/api/session", token)
    return Login(url, token, roost_api.text(session, "user", "id"), roost_api.text(session, "user", "email"))


def revoke(held: Login) -> None:
    try:
        roost_api.ask_now(held.url, "DELETE", "/api/login", held.token)
    except roost_api.RefusedError as refusal:
        if refusal.status != 401:
            raise
