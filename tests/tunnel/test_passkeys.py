import base64
import hashlib
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tunnel.authenticator import ORIGIN, PRESENT, VERIFIED, Authenticator, standard, websafe
from wt.tunnel import passkeys, tickets
from wt.tunnel.passkeys import Client, PasskeyError, Passkeys
from wt.tunnel.passkeys_pinned import AllowedKey, Lock

MINE, SPARE, THEIRS, UNPINNED = (Authenticator() for _ in range(4))
ME = Client("me", "me@example.com", b"m" * 32)
OTHER = Client("other", "other@example.com", b"o" * 32)
LOCK = Lock(
    (AllowedKey(MINE.key, "me"), AllowedKey(SPARE.key, "me"), AllowedKey(THEIRS.key, "other")), (ORIGIN,)
)


@pytest.fixture
def wing():
    return Passkeys()


@pytest.fixture
def wait(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(tickets, "now", lambda: now[0])
    return lambda seconds: now.insert(0, now.pop() + seconds)


def sign_in(wing, authenticator=MINE, client=ME, lock=LOCK):
    return wing.finish(lock, client, authenticator.answer(wing.begin(lock, client)))


def refused(reason, wing, answer, client=ME, lock=LOCK, **scope):
    with pytest.raises(PasskeyError, match=reason) as caught:
        wing.finish(lock, client, answer, **scope)
    assert caught.value.code == "passkey_failed"


@pytest.mark.parametrize("authenticator", [MINE, SPARE])
def test_any_of_a_users_pinned_passkeys_earns_a_token(wing, authenticator):
    begun = wing.begin(LOCK, ME)
    assert begun["rp_id"] == "localhost"
    assert len(base64.urlsafe_b64decode(begun["challenge"] + "=")) == 32
    token = wing.finish(LOCK, ME, authenticator.answer(begun))
    assert len(bytes.fromhex(token)) == 32
    assert wing.admits(LOCK, ME, token)


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [
        ({"challenge": websafe(bytes(32))}, "Wrong challenge"),
        ({"type": "webauthn.create"}, "Incorrect type"),
        ({"origin": "https://localhost:8444"}, "only from the origin"),
        ({"origin": "http://localhost:8443"}, "only from the origin"),
        ({"origin": "https://app.localhost:8443"}, "only from the origin"),
        ({"origin": "https://example.com"}, "only from the origin"),
        ({"rp_id": "example.com"}, "RP ID hash"),
        ({"crossOrigin": True}, "(?i)cross-origin|top.?origin"),
        ({"crossOrigin": True, "topOrigin": ORIGIN}, "(?i)cross-origin|top.?origin"),
        ({"topOrigin": "https://example.com"}, "(?i)cross-origin|top.?origin"),
        ({"flags": VERIFIED}, "User Present"),
        ({"flags": PRESENT}, "(?i)user verified"),
    ],
    ids=str,
)
def test_each_check_fails_alone_under_a_good_signature(wing, spoilt, reason):
    begun = wing.begin(LOCK, ME)
    answer = MINE.answer({**begun, **spoilt}, **{k: v for k, v in spoilt.items() if k != "challenge"})
    refused(reason, wing, answer)


@pytest.mark.parametrize("authenticator", [UNPINNED, THEIRS], ids=["not pinned", "another user's"])
def test_the_key_must_be_pinned_for_that_user(wing, authenticator):
    answer = authenticator.answer(wing.begin(LOCK, ME))
    offered = {
        "credential_id": websafe(MINE.id),
        "key": authenticator.key,
        "sender_passkeys": [authenticator.key],
    }
    refused("Invalid signature", wing, answer | offered)


def test_the_signature_covers_the_flags_and_the_client_data(wing):
    for field, spoilt in (
        ("authenticator_data", {"flags": PRESENT}),
        ("client_data_json", {"crossOrigin": True}),
    ):
        begun = wing.begin(LOCK, ME)
        refused("Invalid signature", wing, MINE.answer(begun, **spoilt) | {field: MINE.answer(begun)[field]})


def test_a_challenge_is_spent_by_a_right_or_a_wrong_answer(wing):
    answer = MINE.answer(wing.begin(LOCK, ME))
    wing.finish(LOCK, ME, answer)
    refused("unknown, used or expired", wing, answer)
    begun = wing.begin(LOCK, ME)
    refused("Invalid signature", wing, UNPINNED.answer(begun))
    refused("unknown, used or expired", wing, MINE.answer(begun))


def test_a_challenge_is_fresh_and_names_the_clients_key(wing):
    first, second = (base64.urlsafe_b64decode(wing.begin(LOCK, ME)["challenge"] + "=") for _ in range(2))
    assert first[:16] != second[:16]
    assert first[16:] == hashlib.sha256(b"wt-challenge-1" + ME.key + first[:16]).digest()[:16]


def test_a_challenge_lasts_a_minute(wing, wait):
    early, late = wing.begin(LOCK, ME), wing.begin(LOCK, ME)
    wait(59)
    wing.finish(LOCK, ME, MINE.answer(early))
    wait(1)
    refused("expired", wing, MINE.answer(late))


def test_a_challenge_is_bound_to_the_user_the_client_key_and_the_scope(wing):
    shared = replace(LOCK, keys=(AllowedKey(MINE.key, "me"), AllowedKey(MINE.key, "other")))
    for client, scope in ((replace(ME, key=OTHER.key), ""), (replace(ME, user_id="other"), ""), (ME, "abc")):
        refused("another client", wing, MINE.answer(wing.begin(shared, ME)), client, shared, scope=scope)


def test_challenges_are_bounded_and_one_user_cannot_displace_anothers(wing):
    theirs, first = wing.begin(LOCK, OTHER), wing.begin(LOCK, ME)
    later = [wing.begin(LOCK, replace(ME, key=bytes([n]))) for n in range(passkeys.CHALLENGES_PER_KEY)]
    refused("unknown", wing, MINE.answer(first))
    wing.finish(LOCK, replace(ME, key=b"\0"), MINE.answer(later[0]))
    wing.finish(LOCK, OTHER, THEIRS.answer(theirs))


@pytest.mark.parametrize(
    ("entry", "client", "allowed"),
    [
        (AllowedKey(MINE.key, "other"), ME, False),
        (AllowedKey(MINE.key, "other", ME.email), ME, False),
        (AllowedKey(MINE.key), ME, False),
        (AllowedKey(MINE.key), Client("", "", b"k"), False),
        (AllowedKey("", "me"), ME, False),
        (AllowedKey(MINE.key, email="Me@Example.com"), ME, True),
    ],
)
def test_whose_a_pinned_key_is(wing, entry, client, allowed):
    lock = replace(LOCK, keys=(entry,))
    if allowed:
        assert wing.admits(lock, client, sign_in(wing, MINE, client, lock))
        return
    with pytest.raises(PasskeyError) as caught:
        wing.begin(lock, client)
    assert caught.value.code == "not_allowed"


def test_a_token_is_for_one_user_one_client_key_and_one_process(wing):
    shared = replace(LOCK, keys=(AllowedKey(MINE.key, "me"), AllowedKey(MINE.key, "other")))
    token = sign_in(wing, lock=shared)
    assert wing.admits(shared, ME, token)
    assert not wing.admits(shared, replace(ME, key=OTHER.key), token)
    assert not wing.admits(shared, replace(ME, user_id="other"), token)
    assert not Passkeys().admits(shared, ME, token)
    for wrong in ("", "0" * 64, token.upper(), None, 1, [token], "\ud800"):
        assert not wing.admits(shared, ME, wrong)


def test_a_token_expires_by_the_auth_ttl_that_holds_now(wing, wait):
    token = sign_in(wing)
    wait(3599)
    assert wing.admits(replace(LOCK, ttl=3600), ME, token)
    wait(1)
    assert not wing.admits(replace(LOCK, ttl=3600), ME, token)
    wait(10**8)
    assert wing.admits(LOCK, ME, token)


def test_revoking_a_key_ends_its_tokens_and_its_ceremonies_alone(wing):
    mine, spare, pending = sign_in(wing), sign_in(wing, SPARE), wing.begin(LOCK, ME)
    without_spare = replace(LOCK, keys=LOCK.keys[:1])
    assert wing.admits(without_spare, ME, mine)
    assert not wing.admits(without_spare, ME, spare)
    refused("Invalid signature", wing, SPARE.answer(pending), lock=without_spare)


def test_tokens_are_bounded(monkeypatch):
    monkeypatch.setattr(passkeys, "TOKENS_PER_KEY", 2)
    wing = Passkeys()
    tokens = [sign_in(wing) for _ in range(3)]
    assert [wing.admits(LOCK, ME, token) for token in tokens] == [False, True, True]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=50)
@given(
    st.sampled_from(["challenge_id", "authenticator_data", "client_data_json", "signature"]),
    ANY_JSON | st.binary(max_size=60).map(standard) | st.just(standard(b"[" * 5000)),
)
def test_a_malformed_field_is_a_refusal(field, value):
    wing = Passkeys()
    with pytest.raises(PasskeyError):
        wing.finish(LOCK, ME, MINE.answer(wing.begin(LOCK, ME)) | {field: value})


@settings(max_examples=50)
@given(st.sampled_from(["type", "challenge", "origin", "crossOrigin", "topOrigin"]), ANY_JSON)
def test_malformed_client_data_is_a_refusal(field, value):
    wing = Passkeys()
    answer = UNPINNED.answer(wing.begin(LOCK, ME))
    data = json.loads(base64.b64decode(answer["client_data_json"])) | {field: value}
    with pytest.raises(PasskeyError):
        wing.finish(LOCK, ME, answer | {"client_data_json": standard(json.dumps(data).encode())})
