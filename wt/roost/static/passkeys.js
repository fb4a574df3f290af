import { concat, fromBase64, toBase64, utf8 } from "./bytes.js";
import { Failure } from "./failure.js";
import * as portal from "./portal.js";

export const list = async () => (await portal.call("GET", "passkeys")).passkeys;
export const remove = (id) => portal.call("DELETE", `passkeys/${encodeURIComponent(id)}`);

export async function register(name) {
  const { publicKey } = await portal.call("POST", "passkeys/begin", {});
  const options = PublicKeyCredential.parseCreationOptionsFromJSON(publicKey);
  const credential = await navigator.credentials.create({ publicKey: options }).catch(explain);
  return portal.call("POST", "passkeys/finish", { name, credential: credential.toJSON() });
}

/** Signs a wing's challenge, and returns the assertion. `clientKey` is this page's public key. */
export async function answer({ challenge_id, challenge, rp_id }, clientKey) {
  await requireOurs(fromBase64(challenge), clientKey);
  const allowCredentials = (await list()).map(({ id }) => ({ type: "public-key", id: fromBase64(id) }));
  const publicKey = { challenge: fromBase64(challenge), rpId: rp_id, allowCredentials, userVerification: "required" };
  const { id, response } = await navigator.credentials.get({ publicKey }).catch(explain);
  return {
    challenge_id,
    credential_id: id,
    authenticator_data: toBase64(response.authenticatorData),
    client_data_json: toBase64(response.clientDataJSON),
    signature: toBase64(response.signature),
  };
}

/** A false wing could pass on the challenge that a real one gave to the relay's own key, and get the token. */
async function requireOurs(challenge, clientKey) {
  const nonce = challenge.subarray(0, 16);
  const digest = await crypto.subtle.digest("SHA-256", concat([utf8("wt-challenge-1"), clientKey, nonce]));
  if (toBase64(challenge.subarray(16)) === toBase64(digest.slice(0, 16))) return;
  const message = "This challenge was made for someone else, so it was not signed. Something may be posing as a wing.";
  throw new Failure({ error: "passkey_failed", message });
}

function explain(error) {
  const message = {
    NotAllowedError: "No passkey was given: it was cancelled, timed out, or is not on this device.",
    InvalidStateError: "This device's passkey is already registered.",
    SecurityError: "Passkeys do not work at this address. Open the portal by its name, such as localhost.",
  }[error.name];
  throw new Failure({ error: "passkey_failed", message: message ?? error.message });
}
