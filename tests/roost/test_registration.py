import pytest

from tests.tunnel.authenticator import PRESENT, VERIFIED, Authenticator, websafe
from wt.roost import registration


def listed(served, token):
    return served.request("GET", "/api/passkeys", token=token).body["passkeys"]


def test_a_passkey_is_registered_listed_and_removed(served):
    token, made = served.sign_in(), Authenticator()
    saved = served.register(made, token, name="<b>laptop</b>'").body
    assert (saved["id"], saved["key"], saved["name"]) == (websafe(made.id), made.key, "<b>laptop</b>'")
    assert listed(served, token) == [saved]
    assert served.register(made, token).status == 409

    options = served.request("POST", "/api/passkeys/begin", token=token).body["publicKey"]
    assert [each["id"] for each in options["excludeCredentials"]] == [saved["id"]]
    assert [each["alg"] for each in options["pubKeyCredParams"]] == [-7]
    assert options["authenticatorSelection"]["userVerification"] == "required"
    statuses = [
        served.request("DELETE", f"/api/passkeys/{saved['id']}", token=token).status for _ in range(2)
    ]
    assert (statuses, listed(served, token)) == ([200, 404], [])


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [
        ({"origin": "http://localhost:1"}, "origin"),
        ({"crossOrigin": True}, "origin"),
        ({"type": "webauthn.get"}, "type"),
        ({"rp_id": "example.com"}, "rp id"),
        ({"flags": PRESENT}, "verified"),
        ({"flags": VERIFIED}, "present"),
        ({"name": "n" * 65}, "64 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_check_of_a_registration_fails_alone(served, spoilt, reason):
    token = served.sign_in()
    assert reason in served.register(Authenticator(), token, **spoilt).body["message"].lower()
    assert listed(served, token) == []


def test_a_challenge_is_for_one_browser_and_one_try(served):
    def finish(token, credential):
        return served.request("POST", "/api/passkeys/finish", {"credential": credential}, token=token).body

    token, other = served.sign_in(), served.sign_in()
    made = Authenticator().create(
        served.request("POST", "/api/passkeys/begin", token=token).body["publicKey"], served.origin
    )
    served.request("POST", "/api/passkeys/begin", token=other)
    assert "Wrong challenge" in finish(other, made)["message"]
    assert "malformed" in finish(token, {"response": 1})["message"]
    assert "begin again" in finish(token, made)["message"]


def test_a_point_off_the_curve_is_refused(served):
    made = Authenticator()
    made.point = bytes(64)
    assert served.register(made).status == 400


def test_passkeys_are_bounded_and_need_a_host_name(served, monkeypatch):
    monkeypatch.setattr(registration, "MOST_PASSKEYS", 1)
    token = served.sign_in()
    rp_ids = [
        served.request("GET", "/api/session", token=token, base=base).body["passkey_rp_id"]
        for base in (None, served.url)
    ]
    assert rp_ids == ["localhost", ""]
    assert served.request("POST", "/api/passkeys/begin", token=token, base=served.url).status == 400
    served.register(Authenticator(), token)
    assert served.request("POST", "/api/passkeys/begin", token=token).status == 409
