"""Our handshake against the independent `noiseprotocol`, in both roles."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from noise.connection import Keypair, NoiseConnection

from wt.tunnel import noise
from wt.tunnel.channel import prologue
from wt.tunnel.envelopes import RejectedError

PROLOGUE = b"wt/1/wt-pty"


def peer(key, *, initiator):
    other = NoiseConnection.from_name(b"Noise_XX_25519_AESGCM_SHA256")
    other.set_as_initiator() if initiator else other.set_as_responder()
    other.set_prologue(PROLOGUE)
    other.set_keypair_from_private_bytes(Keypair.STATIC, key.private_bytes_raw())
    other.start_handshake()
    return other


@pytest.mark.parametrize("role", ["initiator", "responder"])
def test_it_talks_to_another_implementation(role):
    our_key, their_key = X25519PrivateKey.generate(), X25519PrivateKey.generate()
    other = peer(their_key, initiator=role == "responder")
    their_state = other.noise_protocol.handshake_state
    if role == "initiator":
        ours = noise.Initiator(our_key, prologue("wt-pty"))
        other.read_message(ours.first)
        third, session = ours.finish(bytes(other.write_message()))
        other.read_message(third)
    else:
        ours = noise.Responder(our_key, prologue("wt-pty"), bytes(other.write_message()))
        other.read_message(ours.second)
        session = ours.finish(bytes(other.write_message()))

    assert session.remote_key == noise.public(their_key)
    assert their_state.rs.public_bytes == noise.public(our_key)
    theirs = other.noise_protocol
    # Past 256, so that the counter's byte order matters twice over.
    for count in range(300):
        text, associated = b"x" * count, b"wing\npty.input\n%d" % count
        sealed = session.sending.encrypt(associated, text)
        assert theirs.cipher_state_decrypt.decrypt_with_ad(associated, sealed) == text
        sealed = theirs.cipher_state_encrypt.encrypt_with_ad(associated, text)
        assert session.receiving.decrypt(associated, sealed) == text


def handshake(spoil=lambda _index, message: message, theirs=PROLOGUE, keys=()):
    client_key, wing_key = keys or (X25519PrivateKey.generate(), X25519PrivateKey.generate())
    client = noise.Initiator(client_key, PROLOGUE)
    wing = noise.Responder(wing_key, theirs, spoil(0, client.first))
    third, session = client.finish(spoil(1, wing.second))
    return session, wing.finish(spoil(2, third))


@pytest.mark.parametrize(("which", "length"), [(0, 32), (1, 96), (2, 64)])
def test_every_byte_of_the_handshake_counts(which, length):
    def flipped(at):
        return lambda message: message[:at] + bytes([message[at] ^ 1]) + message[at + 1 :]

    for change in [
        *map(flipped, range(length)),
        lambda message: message[:-1],
        lambda message: message + b"x",
    ]:
        with pytest.raises(RejectedError):
            handshake(lambda index, message, change=change: change(message) if index == which else message)


@pytest.mark.parametrize("theirs", [b"wt/1/wt-tunnel", b"wt/2/wt-pty"])
def test_another_domain_or_version_does_not_agree(theirs):
    with pytest.raises(RejectedError):
        handshake(theirs=theirs)


def test_a_key_of_low_order_is_refused():
    with pytest.raises(RejectedError, match="low order"):
        noise.Responder(X25519PrivateKey.generate(), PROLOGUE, bytes(32))


def test_the_same_static_keys_never_give_the_same_session():
    keys = X25519PrivateKey.generate(), X25519PrivateKey.generate()
    (client, wing), (_, later_wing) = handshake(keys=keys), handshake(keys=keys)
    sealed = client.sending.encrypt(b"", b"text")
    for wrong in (later_wing.receiving, client.receiving):
        with pytest.raises(RejectedError):
            wrong.decrypt(b"", sealed)
    assert wing.receiving.decrypt(b"", sealed) == b"text"
