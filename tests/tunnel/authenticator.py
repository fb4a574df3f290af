"""A passkey and its browser, in software. Each argument can spoil one thing. It does not use fido2."""

import base64
import hashlib
import json
import os

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PRESENT, VERIFIED, ATTESTED = 0x01, 0x04, 0x40
ORIGIN = "https://localhost:8443"


def standard(data):
    return base64.b64encode(data).decode()


def websafe(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Authenticator:
    def __init__(self):
        self._private = ec.generate_private_key(ec.SECP256R1())
        self.point = self._private.public_key().public_bytes(
            serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
        )[1:]
        self.key = standard(self.point)
        self.id = os.urandom(16)

    def answer(self, begun, origin=ORIGIN, *, rp_id=None, flags=PRESENT | VERIFIED, **client_data):
        """The fields of passkey.auth.finish."""
        client = _client_data("webauthn.get", begun["challenge"], origin, client_data)
        data = _authenticator_data(rp_id or begun["rp_id"], flags)
        signature = self._private.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return {
            "challenge_id": begun["challenge_id"],
            "credential_id": websafe(self.id),
            "authenticator_data": standard(data),
            "client_data_json": standard(client),
            "signature": standard(signature),
        }

    def create(self, options, origin=ORIGIN, *, rp_id=None, flags=PRESENT | VERIFIED, **client_data):
        """What PublicKeyCredential.toJSON() gives, with no attestation."""
        client = _client_data("webauthn.create", options["challenge"], origin, client_data)
        cose = bytes.fromhex("a5010203262001215820") + self.point[:32] + b"\x22\x58\x20" + self.point[32:]
        data = _authenticator_data(rp_id or options["rp"]["id"], flags | ATTESTED)
        data += bytes(16) + len(self.id).to_bytes(2) + self.id + cose
        attestation = b"\xa3\x63fmt\x64none\x67attStmt\xa0\x68authData\x58" + bytes([len(data)]) + data
        response = {"clientDataJSON": websafe(client), "attestationObject": websafe(attestation)}
        return {"id": websafe(self.id), "rawId": websafe(self.id), "type": "public-key", "response": response}


def _client_data(kind, challenge, origin, changes):
    fields = {"type": kind, "challenge": challenge, "origin": origin, "crossOrigin": False}
    return json.dumps(fields | changes).encode()


def _authenticator_data(rp_id, flags):
    return hashlib.sha256(rp_id.encode()).digest() + bytes([flags]) + bytes(4)
