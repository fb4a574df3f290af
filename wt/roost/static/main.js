// Signs in, keeps the list of wings, and shows the view that the address names.

import { fill, h, poll, redraw, toast } from "./dom.js";
import * as portal from "./portal.js";
import * as login from "./login.js";
import * as preferences from "./preferences.js";
import * as routes from "./routes.js";
import { isRoost } from "./site.js";
import * as storage from "./storage.js";
import { device } from "./views/account.js";
import { changedKey, locked, noWings, signedOut, unrelayed, waiting } from "./views/gates.js";
import { overview } from "./views/overview.js";
import { settings } from "./views/settings.js";
import { terminal } from "./views/terminal.js";
import { Wing } from "./wing.js";

const ROSTER_MS = 3000;
// A wing's label is encrypted, so showing it takes a connection. Past this many, that waits for a click.
const EAGER_WINGS = 16;
const STATES = { ready: "online", "key-changed": "key changed", idle: "online" };

const main = document.querySelector("main");
const wings = new Map();
// The wings for which the relay carries only coordination, each with whether that is its own choice.
let directOnly = new Map();
let isSignedIn = true;
let portalFailure;
let shown = { key: undefined, lifetime: new AbortController() };

async function redeemLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("link");
  if (code === null || isRoost) return false;
  history.replaceState(null, "", "/");
  await portal.signIn(code).catch(toast);
  return true;
}

async function refreshRoster() {
  try {
    isSignedIn = storage.load("token") !== null;
    const { wings: listed = [], direct_only: isRestricted } = isSignedIn ? await portal.call("GET", "wings") : {};
    const denials = listed.map((listing) => [listing.wing_id, listing.hosted_relay === "deny"]);
    directOnly = new Map(denials.filter(([, denies]) => denies || isRestricted));
    portalFailure = undefined;
    const listings = new Map(listed.map((listing) => [listing.wing_id, listing]));
    for (const wing of wings.values()) wing.hint(listings.get(wing.id));
    for (const id of listings.keys()) if (!wings.has(id)) add(new Wing(id));
  } catch (failure) {
    isSignedIn = failure.code !== "signed_out";
    portalFailure = failure;
  }
  // Nothing that was decrypted outlives the sign-in.
  if (!isSignedIn && wings.size) location.reload();
  render();
}

function add(wing) {
  wings.set(wing.id, wing);
  wing.addEventListener("change", render);
  if (wings.size <= EAGER_WINGS) wing.connect();
}

/** The view to show, as a key that changes when it must be built again, and a function that builds it. */
function choose([section, id, page = "terminals", argument], wing) {
  if (!isSignedIn) return ["signed out", signedOut];
  if (section === "settings") return [section, settings];
  if (section === "device" && isRoost) return [section, device];
  if (wing && directOnly.has(wing.id)) return [`${wing.id} direct`, () => unrelayed(wing, directOnly.get(wing.id))];
  if (!wing) return section === "wings" ? [`absent ${id}`, () => waiting(id)] : ["no wings", noWings];
  if (wing.state === "key-changed") return [`${wing.id} ${wing.conflict.key}`, () => changedKey(wing)];
  if (wing.info.wing_id === undefined) return [`${wing.id} waiting`, () => waiting(wing.name)];
  const isTerminal = page === "attach" || page === "watch";
  const sessionId = isTerminal && argument;
  if (!wing.info.authorized) return [`${wing.id} locked ${sessionId}`, () => locked(wing, sessionId)];
  // Attaching and watching share a key, since the terminal switches between them by itself.
  const key = JSON.stringify([wing.id, wing.info.locked, isTerminal || page, argument]);
  if (isTerminal) return [key, (signal) => terminal(wing, argument, { spectate: page === "watch", signal })];
  return [key, (signal) => overview(wing, page, argument, signal)];
}

function render() {
  const route = routes.current();
  const wing = route[0] === "wings" ? wings.get(route[1]) : route[0] !== "settings" && wings.values().next().value;
  if (wing?.state === "idle") wing.connect();
  document.getElementById("sidebar").hidden = !isSignedIn;
  drawWings(wing);
  const failure = isSignedIn && (portalFailure ?? (wing?.state === "offline" && wing.failure));
  const banner = failure ? `${failure.message} Reconnecting…` : "";
  redraw(document.getElementById("banner"), banner, () => banner && h("p", banner));

  const [key, build] = choose(route, wing);
  if (key === shown.key) return;
  shown.lifetime.abort();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  shown = { key, lifetime: new AbortController() };
  const focused = document.activeElement.dataset.key;
  fill(main, build(shown.lifetime.signal));
  const again = focused && document.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  (again || main).focus({ preventScroll: true });
}

function drawWings(selected) {
  const rows = [...wings.values()].map((wing) => [wing.id, wing.name, wing.state, wing === selected]);
  const link = ([id, name, state, isCurrent]) =>
    h(
      "a",
      { href: routes.href("wings", id), "aria-current": isCurrent && "true", "data-key": `wing ${id}` },
      h("span.dot", { "data-state": state }),
      h("span.name", name),
      h("small", STATES[state] ?? state),
    );
  redraw(document.getElementById("wings"), rows, () => rows.map(link));
}

// Safari leaves the page at full height behind the phone's keyboard.
function fitViewport() {
  document.documentElement.style.setProperty("--height", `${visualViewport.height * visualViewport.scale}px`);
}

preferences.apply();
visualViewport.addEventListener("resize", fitViewport);
if (isRoost) await login.finish();
await redeemLink();
const refreshNow = poll(new AbortController().signal, ROSTER_MS, refreshRoster);
addEventListener("online", refreshNow);
addEventListener("hashchange", async () => ((await redeemLink()) ? refreshNow() : render()));
