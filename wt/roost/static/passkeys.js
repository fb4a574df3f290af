import { fromBase64, toBase64 } from "./bytes.js";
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

/** Signs a wing's challenge, and returns the arguments of passkey.auth.finish. */
export async function answer({ challenge_id, challenge, rp_id }) {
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

function explain(error) {
  const message = {
    NotAllowedError: "No passkey was given: it was cancelled, timed out, or is not on this device.",
    InvalidStateError: "This device's passkey is already registered.",
    SecurityError: "Passkeys do not work at this address. Open the portal by its name, such as localhost.",
  }[error.name];
  throw new Failure({ error: "passkey_failed", message: message ?? error.message });
}
