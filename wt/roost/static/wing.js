// The connection to one wing: its pin, its requests, its lock, and getting it back when it drops.

import { concat, fromBase64, fromJson, toBase64, toJson } from "./bytes.js";
import { Channel, closure, LARGEST_PLAINTEXT } from "./channel.js";
import { Failure } from "./failure.js";
import { fingerprint, generateKeyPair } from "./noise.js";
import * as passkeys from "./passkeys.js";
import { openRelay } from "./portal.js";
import * as storage from "./storage.js";

const PURPOSES = {
  "wing.info": "wing-discovery",
  "passkey.auth.begin": "passkey-auth",
  "passkey.auth.finish": "passkey-auth",
};
const LARGEST_ANSWER = 8 << 20;
const PATIENCE_MS = 60000;
// One key for the life of the page. A wing's token is bound to it, so a reload asks for the passkey again.
let identity;

export const backoff = (failures) => Math.min(250 * 2 ** failures, 8000) * (0.75 + Math.random() / 2);

/** Fires "change" when `state` or `info` does. */
export class Wing extends EventTarget {
  /** idle, connecting, ready, locked, offline or key-changed */
  state = "idle";
  info = {};
  /** Why it is offline. */
  failure;
  fingerprint;
  isNewlyPinned = false;
  /** In the state key-changed: the new key, and both fingerprints. */
  conflict;
  token;
  #socket;
  #channels = new Map();
  #tunnel;
  #pending = new Map();
  #serial = 0;
  #failures = 0;
  #retry;
  #isListed = true;

  constructor(id) {
    super();
    this.id = id;
  }

  get name() {
    return (typeof this.info.label === "string" && this.info.label) || this.id;
  }

  /** Takes the portal's listing of this wing, or its absence, as a hint of when to ask. It is never believed. */
  hint(listing) {
    this.#isListed = listing !== undefined;
    if (listing && this.state === "offline") this.connect();
    else if (listing && this.#tunnel && listing.locked !== this.info.locked) this.refresh().catch(() => {});
  }

  /** Connects now, unless it is connected or refused. */
  connect() {
    if (this.#socket || this.state === "key-changed") return;
    clearTimeout(this.#retry);
    const socket = (this.#socket = openRelay(this.id));
    if (this.state === "idle") this.#become("connecting");
    socket.onclose = () => this.#drop(socket, closure("offline"));
    socket.onopen = () => this.#greet(socket).catch((failure) => this.#drop(socket, failure));
    socket.onmessage = ({ data }) => {
      const envelope = JSON.parse(data);
      this.#channels.get(envelope.channel)?.receive(envelope);
    };
  }

  openChannel(options) {
    const socket = this.#socket;
    const number = ++this.#serial;
    const post = (envelope) => {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ ...envelope, channel: number }));
    };
    const channel = new Channel({ wingId: this.id, identity, post, checkKey: (key) => this.#checkKey(key) }, options);
    this.#channels.set(number, channel);
    channel.closed.then((reason) => {
      this.#channels.delete(number);
      if (reason.code === "key_changed") this.#drop(socket, reason);
    });
    return channel;
  }

  async request(type, values = {}) {
    if (!this.#tunnel) throw closure("offline");
    const plaintext = toJson({ ...values, type, auth_token: this.token });
    if (plaintext.length > LARGEST_PLAINTEXT) throw new Failure({ error: "too_long", message: "That is over 32 KiB." });
    const request_id = String(++this.#serial);
    const pending = { ...Promise.withResolvers(), parts: [], size: 0 };
    this.#pending.set(request_id, pending);
    const tunnel = this.#tunnel;
    tunnel.send({ type: "tunnel.req", request_id, purpose: PURPOSES[type] ?? "wing-control" }, plaintext);
    // A connection that died while the device slept looks open until something is asked of it.
    const timer = setTimeout(() => tunnel.close(closure("timeout")), PATIENCE_MS);
    const answer = await pending.promise.finally(() => {
      clearTimeout(timer);
      this.#pending.delete(request_id);
    });
    if (answer.error === "passkey_required") this.noticeLock();
    if (answer.error) throw new Failure(answer);
    return answer;
  }

  async refresh() {
    this.info = await this.request("wing.info");
    this.#become(this.info.authorized ? "ready" : "locked");
  }

  noticeLock() {
    this.token = undefined;
    Object.assign(this.info, { locked: true, authorized: false });
    this.#become("locked");
  }

  /** With a session's id, the same touch opens that terminal. */
  async unlock(sessionId) {
    if (sessionId) await this.#ceremony("passkey.challenge", "passkey.response", { session_id: sessionId });
    else await this.#ceremony("passkey.auth.begin", "passkey.auth.finish");
    await this.refresh();
  }

  async start(request) {
    try {
      return await this.request("pty.start", request);
    } catch (failure) {
      if (failure.code !== "challenge_required") throw failure;
    }
    await this.#ceremony("passkey.challenge", "passkey.response");
    return this.request("pty.start", request);
  }

  async #ceremony(begin, finish, scope) {
    const assertion = await passkeys.answer(await this.request(begin, scope), identity.public);
    this.token = (await this.request(finish, { ...scope, ...assertion })).auth_token;
  }

  trustNewKey(key) {
    storage.pin(this.id, key);
    this.state = "idle";
    this.connect();
  }

  async #greet(socket) {
    identity ??= await generateKeyPair().then((made) => identity ?? made);
    if (socket !== this.#socket) return;
    this.#tunnel = this.openChannel({ domain: "wt-tunnel", onMessage: (...message) => this.#collect(...message) });
    this.#tunnel.closed.then((reason) => this.#drop(socket, reason));
    await this.refresh();
    this.#failures = 0;
  }

  #collect({ type, request_id }, plaintext) {
    const pending = this.#pending.get(request_id);
    if (!pending || (pending.size += plaintext.length) > LARGEST_ANSWER) throw closure("rejected");
    pending.parts.push(plaintext);
    if (type === "tunnel.res") pending.resolve(fromJson(concat(pending.parts)));
  }

  async #checkKey(raw) {
    const [key, offered] = [toBase64(raw), await fingerprint(raw)];
    const pinned = storage.pinOf(this.id);
    if (pinned === null) {
      storage.pin(this.id, key);
      this.isNewlyPinned = true;
    } else if (pinned !== key) {
      this.conflict = { key, offered, pinned: await fingerprint(fromBase64(pinned)) };
      throw new Failure({ error: "key_changed", message: "This wing's key has changed." });
    }
    this.fingerprint = offered;
  }

  #drop(socket, failure) {
    if (socket !== this.#socket) return;
    socket.close();
    this.#socket = this.#tunnel = undefined;
    for (const channel of this.#channels.values()) channel.close(failure);
    for (const pending of this.#pending.values()) pending.reject(failure);
    this.failure = failure;
    if (failure.code === "key_changed") return this.#become("key-changed");
    if (this.#isListed) this.#retry = setTimeout(() => this.connect(), backoff(this.#failures++));
    this.#become("offline");
  }

  #become(state) {
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}
