"""noise.js in the browser, against an implementation that shares nothing with it or with the wing's."""

import os

import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from noise.connection import Keypair, NoiseConnection
from playwright.sync_api import Error

from wt.tunnel import keys

PROLOGUE = b"wt/1/wt-pty"


class Pair:
    def __init__(self, page, prologue=PROLOGUE):
        self.page, self.key = page, X25519PrivateKey.generate()
        self.theirs = NoiseConnection.from_name(b"Noise_XX_25519_AESGCM_SHA256")
        self.theirs.set_as_responder()
        self.theirs.set_prologue(prologue)
        self.theirs.set_keypair_from_private_bytes(Keypair.STATIC, self.key.private_bytes_raw())
        self.theirs.start_handshake()
        page.evaluate("""async () => {
            window.noise = await import("/static/noise.js");
            window.identity = await noise.generateKeyPair();
            window.handshake = new noise.Handshake(identity);
        }""")
        self.theirs.read_message(self.ours("handshake.open(a)", PROLOGUE))
        self.second = bytes(self.theirs.write_message())

    def ours(self, expression, a=b"", b=b""):
        script = f"""async (given) => {{
            const [a, b] = given.map((list) => Uint8Array.from(list));
            return [...await ({expression})];
        }}"""
        return bytes(self.page.evaluate(script, [list(a), list(b)]))

    def finish(self):
        self.responder_key = self.ours("handshake.accept(a)", self.second)
        state = self.theirs.noise_protocol.handshake_state
        self.theirs.read_message(self.ours("(window.done = await handshake.confirm()).message"))
        self.initiator_key = bytes(state.rs.public_bytes)
        self.seal = self.theirs.noise_protocol.cipher_state_encrypt.encrypt_with_ad
        self.unseal = self.theirs.noise_protocol.cipher_state_decrypt.decrypt_with_ad
        return self


def test_each_side_learns_the_others_key_and_reads_its_messages(modules):
    pair = Pair(modules).finish()
    assert pair.responder_key == pair.key.public_key().public_bytes_raw()
    assert pair.initiator_key == pair.ours("identity.public")
    for size in (0, 1, 1000):
        text, associated = os.urandom(size), os.urandom(size % 7)
        assert pair.unseal(associated, pair.ours("done.sending.encrypt(a, b)", associated, text)) == text
        assert pair.ours("done.receiving.decrypt(a, b)", associated, pair.seal(associated, text)) == text


def test_messages_sealed_at_once_take_successive_counters_past_one_byte(modules):
    pair = Pair(modules).finish()
    sealing = "Array.from({length: 300}, () => done.sending.encrypt(a, a))"
    sealed = pair.ours(f"(await Promise.all({sealing})).flatMap((each) => [...each])")
    assert [pair.unseal(b"", sealed[at : at + 16]) for at in range(0, len(sealed), 16)] == [b""] * 300
    with pytest.raises(InvalidTag):
        pair.unseal(b"", sealed[:16])


@pytest.mark.parametrize(
    "prologue, change",
    [
        pytest.param(b"wt/1/wt-tunnel", lambda second: second, id="another domain"),
        pytest.param(PROLOGUE, lambda second: bytes(32) + second[32:], id="a point of small order"),
        pytest.param(PROLOGUE, lambda second: second[:32] + bytes(48) + second[80:], id="another static key"),
        pytest.param(PROLOGUE, lambda second: second[:80] + bytes(16), id="no proof of the static key"),
        pytest.param(PROLOGUE, lambda second: second + b"\0", id="too long"),
    ],
)
def test_a_wrong_handshake_is_refused(modules, prologue, change):
    pair = Pair(modules, prologue)
    with pytest.raises(Error, match=r"OperationError|DataError|wrong length"):
        pair.ours("handshake.accept(a)", change(pair.second))


def test_the_fingerprint_is_the_wings(modules):
    key = bytes(range(32))
    script = "async (key) => (await import('/static/noise.js')).fingerprint(Uint8Array.from(key))"
    assert modules.evaluate(script, list(key)) == keys.fingerprint(key)
