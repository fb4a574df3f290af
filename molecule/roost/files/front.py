"""An operator's HTTPS proxy, which keeps all that it decrypts: front.py DIRECTORY ADDRESS PORT ROOST_PORT.

DIRECTORY holds front.pem and front.key, and gets a file under traffic/ for each direction of each connection.
"""

import asyncio
import contextlib
import itertools
import ssl
import sys
from pathlib import Path


async def main(directory, address, port, roost_port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"{directory}/front.pem", f"{directory}/front.key")
    traffic, numbers = Path(directory, "traffic"), itertools.count()
    traffic.mkdir(exist_ok=True)

    async def copy(source, destination):
        with (
            contextlib.suppress(OSError),
            contextlib.closing(destination),
            open(traffic / str(next(numbers)), "ab", buffering=0) as record,
        ):
            while data := await source.read(1 << 16):
                record.write(data)
                destination.write(data)
                await destination.drain()

    async def serve(from_client, to_client):
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            from_roost, to_roost = await asyncio.open_connection("127.0.0.1", int(roost_port))
            await asyncio.gather(copy(from_client, to_roost), copy(from_roost, to_client))

    server = await asyncio.start_server(serve, address, int(port), ssl=context)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
