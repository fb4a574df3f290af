// What stands in place of a wing that cannot be shown.

import { button, command, confirm, empty, h, note, problem } from "../dom.js";
import * as login from "../login.js";
import { isRoost } from "../site.js";
import { setTitle } from "./common.js";

function gate(title, ...children) {
  setTitle(title);
  return h("div.page", empty(title, ...children));
}

export function signedOut() {
  if (isRoost) {
    const failure = login.failure && problem(login.failure);
    return gate("Sign in", failure, note("Use your team's account."), button(".primary", "Sign in", login.begin));
  }
  const advice = note("Run this on the portal's machine, and open the link that it prints.");
  return gate("Sign in", advice, command("wt serve --link"));
}

export function noWings() {
  if (isRoost) {
    const steps = command(`wt login --roost ${location.origin}\nwt wing enrol\nwt wing start`);
    return gate("No wing is connected", note("Enrol one, or ask to be added to an organisation."), steps);
  }
  return gate("No wing is connected", note("Start one, and it will appear here."), command("wt wing start --local"));
}

export function waiting(name) {
  return gate(`Waiting for ${name}`, note("This page carries on by itself when the wing answers."));
}

export function locked(wing, sessionId) {
  if (!wing.info.locked) return gate(`${wing.name} does not admit you`, note("Its own rules decide who may use it."));
  const settings = h("a", { href: "#/settings" }, "Settings");
  return gate(
    `${wing.name} is locked`,
    note("It admits only the passkeys that were pinned on its own machine."),
    button(".primary", "Unlock with a passkey", () => wing.unlock(sessionId)),
    note("To add one, register it under ", settings, ", then run ", h("code", "wt wing allow"), "."),
    note("Wing fingerprint: ", h("code", wing.fingerprint)),
  );
}

export function unrelayed(wing, isItsChoice) {
  const reason = isItsChoice ? "Its wing.yaml has hosted_relay: deny." : "Your account is direct-only.";
  const advice = note(`${reason} A page needs the relay, but an MCP client can reach it directly.`);
  return gate(`${wing.name} is reached only directly`, advice, command("wt mcp connect"));
}

export function changedKey(wing) {
  const { key, offered, pinned } = wing.conflict;
  const trust = async () => {
    const question = h("p", "Go on only if ", h("code", "wt wing status"), " on that machine prints exactly this:");
    if (await confirm("Trust the new key?", "It matches", question, command(offered))) wing.trustNewKey(key);
  };
  return gate(
    `The key of ${wing.name} has changed`,
    h("p", "Either the wing was given a new key, or something is posing as it. This page has told it nothing."),
    h("dl.facts", h("dt", "Pinned"), h("dd", h("code", pinned)), h("dt", "Offered now"), h("dd", h("code", offered))),
    note("To find out which, run this on the wing's own machine and compare the fingerprint."),
    command("wt wing status"),
    button(".danger", "Trust the new key…", trust),
  );
}
