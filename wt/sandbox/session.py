"""One run of an egg, as every backend sees it: an id, an environment, and the way out to the network."""

from __future__ import annotations

import os

from wt._paths import state_dir
from wt.egress import client
from wt.sandbox import tool_defaults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wt.egress.gateway import Gateway
    from wt.policy.model import Policy

# Above the kernel's ephemeral range, and far from the ports that development servers like.
_PROXY_PORT = 61080


class Session:
    def __init__(self, policy: Policy, session_id: str = "") -> None:
        self._policy = policy
        self._gateway: Gateway | None = None
        self._local_ports = [rule.port for rule in policy.network.local_ports]
        self.id = session_id or os.urandom(4).hex()
        self.proxy_port = _PROXY_PORT
        while self.proxy_port in self._local_ports:
            self.proxy_port += 1
        # The proxy listens even when nothing is allowed, so that a refusal can say what to allow.
        self.ports = (self.proxy_port, *self._local_ports)
        # What to tell the user when the command has ended and no longer owns the screen.
        self.notes: list[str] = []

    def environment(self) -> dict[str, str]:
        allowed = tool_defaults.environment(self._policy) | dict(self._policy.environment)
        return {**allowed, **client.environment(self.proxy_port, allowed), "WT_SESSION_ID": self.id}

    def serve(self, port: int, listener_fd: int) -> None:
        """Serve, on threads, a listener that was made inside the egg. The descriptor is taken over."""
        self._gateway = self._gateway or self._open_gateway()
        if port == self.proxy_port:
            self._gateway.serve_proxy(listener_fd)
        else:
            self._gateway.serve_port(listener_fd, port)

    def close(self) -> list[str]:
        """End every connection. Returns what to tell the user."""
        return (self._gateway.close() if self._gateway else []) + self.notes

    def _open_gateway(self) -> Gateway:
        from wt.egress.gateway import Gateway

        network = self._policy.network
        return Gateway(
            [rule.pattern for rule in network.domains],
            private_literals=network.private_literals,
            observe=network.mode == "observe",
            ceiling=network.ceiling,
            local_ports=self._local_ports,
            environ=os.environ,
            record_path=os.path.join(state_dir(), "runs", f"{self.id}.jsonl"),
            policy_file=self._policy.source,
            workspace=self._policy.workspace,
        )
