"""Noise_XX_25519_AESGCM_SHA256 (revision 34 of the specification), with empty handshake payloads.

    -> e
    <- e, ee, s, es
    -> s, se

Names follow the specification's, so that the two can be read side by side.
"""

from __future__ import annotations

import hashlib
import struct
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from wt.tunnel.envelopes import RejectedError

_NAME = b"Noise_XX_25519_AESGCM_SHA256"
_KEY = 32
_TAG = 16
_nonce = struct.Struct(">4xQ").pack


class Cipher:
    """One direction. Its counter moves only on success, and cannot wrap: at 2**64 it no longer packs."""

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)
        self._n = 0

    def encrypt(self, associated: bytes, plaintext: bytes) -> bytes:
        ciphertext = self._aead.encrypt(_nonce(self._n), plaintext, associated)
        self._n += 1
        return ciphertext

    def decrypt(self, associated: bytes, ciphertext: bytes) -> bytes:
        try:
            plaintext = self._aead.decrypt(_nonce(self._n), ciphertext, associated)
        except InvalidTag:
            raise RejectedError("a message was changed, repeated or misdirected on its way") from None
        self._n += 1
        return plaintext


class Session(NamedTuple):
    sending: Cipher
    receiving: Cipher
    remote_key: bytes


class Initiator:
    def __init__(self, static: X25519PrivateKey, prologue: bytes) -> None:
        self._s, self._e, self._state = static, X25519PrivateKey.generate(), _Symmetric(prologue)
        self.first = public(self._e)
        self._state.mix_hash(self.first)
        self._state.mix_hash(b"")

    def finish(self, second: bytes) -> tuple[bytes, Session]:
        """The third message. Judge the session's `remote_key` before sending it."""
        state = self._state
        re, sealed_key, payload = _cut(second, _KEY, _KEY + _TAG, _TAG)
        state.mix_hash(re)
        state.mix_key(_dh(self._e, re))
        rs = state.decrypt_and_hash(sealed_key)
        state.mix_key(_dh(self._e, rs))
        state.decrypt_and_hash(payload)

        third = state.encrypt_and_hash(public(self._s))
        state.mix_key(_dh(self._s, re))
        third += state.encrypt_and_hash(b"")
        ours, theirs = state.split()
        return third, Session(ours, theirs, rs)


class Responder:
    def __init__(self, static: X25519PrivateKey, prologue: bytes, first: bytes) -> None:
        self._e, self._state = X25519PrivateKey.generate(), _Symmetric(prologue)
        state = self._state
        (re,) = _cut(first, _KEY)
        state.mix_hash(re)
        state.mix_hash(b"")

        self.second = public(self._e)
        state.mix_hash(self.second)
        state.mix_key(_dh(self._e, re))
        self.second += state.encrypt_and_hash(public(static))
        state.mix_key(_dh(static, re))
        self.second += state.encrypt_and_hash(b"")

    def finish(self, third: bytes) -> Session:
        state = self._state
        sealed_key, payload = _cut(third, _KEY + _TAG, _TAG)
        rs = state.decrypt_and_hash(sealed_key)
        state.mix_key(_dh(self._e, rs))
        state.decrypt_and_hash(payload)
        theirs, ours = state.split()
        return Session(ours, theirs, rs)


def public(key: X25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


class _Symmetric:
    _cipher: Cipher

    def __init__(self, prologue: bytes) -> None:
        self._h = self._ck = _NAME.ljust(_KEY, b"\0")
        self.mix_hash(prologue)

    def mix_hash(self, data: bytes) -> None:
        self._h = hashlib.sha256(self._h + data).digest()

    def mix_key(self, material: bytes) -> None:
        self._ck, key = self._hkdf(material)
        self._cipher = Cipher(key)

    def encrypt_and_hash(self, plaintext: bytes) -> bytes:
        ciphertext = self._cipher.encrypt(self._h, plaintext)
        self.mix_hash(ciphertext)
        return ciphertext

    def decrypt_and_hash(self, ciphertext: bytes) -> bytes:
        plaintext = self._cipher.decrypt(self._h, ciphertext)
        self.mix_hash(ciphertext)
        return plaintext

    def split(self) -> tuple[Cipher, Cipher]:
        first, second = self._hkdf(b"")
        return Cipher(first), Cipher(second)

    def _hkdf(self, material: bytes) -> tuple[bytes, bytes]:
        output = HKDF(SHA256(), 2 * _KEY, salt=self._ck, info=b"").derive(material)
        return output[:_KEY], output[_KEY:]


def _dh(ours: X25519PrivateKey, theirs: bytes) -> bytes:
    try:
        return ours.exchange(X25519PublicKey.from_public_bytes(theirs))
    except ValueError:
        raise RejectedError("a public key is of low order") from None


def _cut(message: bytes, *lengths: int) -> list[bytes]:
    if len(message) != sum(lengths):
        raise RejectedError("a handshake message has the wrong length")
    return [message[sum(lengths[:index]) :][:length] for index, length in enumerate(lengths)]
