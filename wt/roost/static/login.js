// Signing in to a roost through its provider. The attempt's secret stays in this tab, so a link that someone else
// began cannot finish here.

import { Failure } from "./failure.js";
import * as portal from "./portal.js";

const ATTEMPT = "wt.1.attempt";

/** Why the sign-in that brought us here failed. */
export let failure;

export async function begin() {
  const { url, attempt } = await portal.call("POST", "login", {});
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ attempt, place: location.hash }));
  location.assign(url);
}

export async function finish() {
  const answer = new URLSearchParams(location.hash.slice(1));
  if (!answer.has("state") && !answer.has("error")) return;
  const { attempt, place = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT)) ?? {};
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", `/${place}`);
  try {
    // Anyone can write a link with any error, so its text is not shown.
    if (answer.has("error")) throw new Failure({ error: "login_failed", message: "The provider did not sign you in." });
    await portal.signIn(answer.get("code"), { attempt, state: answer.get("state") });
  } catch (error) {
    failure = error;
  }
}
