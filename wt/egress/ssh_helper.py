"""ssh's ProxyCommand inside an egg: `ssh_helper.py PROXY_PORT HOST PORT`, with ProxyUseFdpass=yes.

It opens a tunnel, hands the socket to ssh and exits. It runs on whichever python3 the egg has, without wt.
"""

import array
import socket
import sys


def main(proxy_port: str, host: str, port: str) -> None:
    if host in ("localhost", "127.0.0.1", "::1"):
        tunnel = socket.create_connection((host, int(port)))
    else:
        tunnel = socket.create_connection(("127.0.0.1", int(proxy_port)))
        connect(tunnel, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [tunnel.fileno()]))
    socket.socket(fileno=sys.stdout.fileno()).sendmsg([b"\0"], [rights])


def connect(tunnel: socket.socket, target: str) -> None:
    tunnel.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
    # Unbuffered, because the server's greeting follows the reply and belongs to ssh.
    reply = tunnel.makefile("rb", buffering=0)
    status = reply.readline()
    while reply.readline().strip():
        pass
    if not status.startswith(b"HTTP/1.1 200 "):
        sys.exit(reply.read().decode().strip() or "wt: the proxy closed the connection")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"wt: cannot connect to {sys.argv[2]} port {sys.argv[3]}: {error.strerror}")
