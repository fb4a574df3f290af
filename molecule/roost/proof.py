"""The scenario's proof, which tests/roost/test_fleet_rehearsal.py also runs on one machine."""

import asyncio
import base64
import json
import secrets
import struct

MARKER = f"marker-{secrets.token_hex(8)}"
# Prints only where the wing's key is out of reach, and it is among the first processes of a PID namespace.
SCRIPT = f'cat ~/.wingthing/wing_key 2>/dev/null || {{ test $$ -lt 20 && echo "{MARKER} $((6 * 7))"; }}'


def run_on_each_wing(command, environment, stop_the_roost=None, script=SCRIPT, **options):
    """What the script printed on each wing: while the roost runs, and again if it is stopped."""
    from mcp import Client, StdioServerParameters

    async def scenario():
        server = StdioServerParameters(command=command[0], args=command[1:], env=dict(environment))
        async with Client(server, mode="legacy") as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.structured_content
                return result.structured_content

            async def run(wing_id):
                started = await call(
                    "terminal_start", wing_id=wing_id, command=["sh", "-c", script], **options
                )
                session = {"wing_id": wing_id, "session": started["session"]}
                await call("terminal_wait", **session, idle_seconds=300, timeout_seconds=300)
                return (await call("terminal_read", **session))["text"].strip()

            wings = [wing["wing_id"] for wing in (await call("wing_list"))["wings"]]
            printed = await asyncio.gather(*map(run, wings))
            if stop_the_roost:
                await asyncio.to_thread(stop_the_roost)
                printed += await asyncio.gather(*map(run, wings))
            return printed

    return asyncio.run(scenario())


def assert_holds_no_call(recordings, wings):
    """Each recording is one direction of one connection, as the proxy decrypted it."""
    envelopes = [json.loads(text) for recording in recordings for text in _text_frames(recording)]
    readable = [*recordings, json.dumps(envelopes).encode()]
    readable += [base64.b64decode(each["payload"]) for each in envelopes if "payload" in each]
    for word in (MARKER, "terminal_start", "a=fingerprint"):
        assert not any(word.encode() in each for each in readable), word
    # Nor is it there sealed: all that was asked through the relay is one offer to each wing.
    assert {each["domain"] for each in envelopes if "domain" in each} == {"wt-tunnel"}
    requests = [each["purpose"] for each in envelopes if each["type"] == "tunnel.req"]
    assert requests == ["webrtc-signal"] * wings * 2, "each is seen on its way in, and on its way out"


def _text_frames(recording):
    """A client masks its frames, so a search of the bare recording would find nothing in any case."""
    head, _, rest = recording.partition(b"\r\n\r\n")
    while b"upgrade: websocket" in head.lower() and len(rest) >= 2:
        opcode, is_masked, length, start = rest[0] & 15, rest[1] >> 7, rest[1] & 127, 2
        if form := {126: "!H", 127: "!Q"}.get(length):
            (length,), start = struct.unpack_from(form, rest, start), start + struct.calcsize(form)
        mask = rest[start : start + 4] if is_masked else bytes(4)
        start += 4 * is_masked
        data, rest = rest[start : start + length], rest[start + length :]
        if opcode == 1:
            yield bytes(byte ^ mask[index % 4] for index, byte in enumerate(data))
