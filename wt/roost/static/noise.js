// The initiator of Noise_XX_25519_AESGCM_SHA256, on WebCrypto. Names follow the Noise specification.
//
//   -> e
//   <- e, ee, s, es
//   -> s, se

import { concat, utf8 } from "./bytes.js";

const NAME = "Noise_XX_25519_AESGCM_SHA256";
const KEY = 32;
const TAG = 16;
const EMPTY = new Uint8Array();
const { subtle } = crypto;

/** No script can read the private half, this page's included. */
export async function generateKeyPair() {
  const pair = await subtle.generateKey("X25519", false, ["deriveBits"]);
  return { secret: pair.privateKey, public: new Uint8Array(await subtle.exportKey("raw", pair.publicKey)) };
}

export async function fingerprint(publicKey) {
  const digits = [...(await sha256(publicKey)).subarray(0, 16)].map((byte) => byte.toString(16).padStart(2, "0"));
  return digits.join("").match(/..../g).join(" ");
}

export class Handshake {
  #s;
  #e;
  #re;
  #h;
  #ck;
  #cipher;

  constructor(staticKeyPair) {
    this.#s = staticKeyPair;
  }

  /** Returns the first message. */
  async open(prologue) {
    this.#h = this.#ck = utf8(NAME.padEnd(KEY, "\0"));
    await this.#mixHash(prologue);
    this.#e = await generateKeyPair();
    await this.#mixHash(this.#e.public);
    await this.#mixHash(EMPTY);
    return this.#e.public;
  }

  /** Reads the second message, and returns the static key that the responder has proved to hold. */
  async accept(message) {
    if (message.length !== KEY + (KEY + TAG) + TAG) throw new Error("the handshake has the wrong length");
    this.#re = message.slice(0, KEY);
    await this.#mixHash(this.#re);
    await this.#mixKey(await dh(this.#e, this.#re));
    const rs = await this.#decryptAndHash(message.subarray(KEY, -TAG));
    await this.#mixKey(await dh(this.#e, rs));
    await this.#decryptAndHash(message.subarray(-TAG));
    return rs;
  }

  /** Returns the third message, and a cipher for each direction. */
  async confirm() {
    const s = await this.#encryptAndHash(this.#s.public);
    await this.#mixKey(await dh(this.#s, this.#re));
    const message = concat([s, await this.#encryptAndHash(EMPTY)]);
    const [sending, receiving] = await Promise.all((await hkdf(this.#ck, EMPTY)).map(Cipher.withKey));
    this.#e = this.#ck = this.#cipher = undefined;
    return { message, sending, receiving };
  }

  async #mixHash(data) {
    this.#h = await sha256(concat([this.#h, data]));
  }

  async #mixKey(material) {
    const [ck, key] = await hkdf(this.#ck, material);
    this.#ck = ck;
    this.#cipher = await Cipher.withKey(key);
  }

  async #encryptAndHash(plaintext) {
    const ciphertext = await this.#cipher.encrypt(this.#h, plaintext);
    await this.#mixHash(ciphertext);
    return ciphertext;
  }

  async #decryptAndHash(ciphertext) {
    const plaintext = await this.#cipher.decrypt(this.#h, ciphertext);
    await this.#mixHash(ciphertext);
    return plaintext;
  }
}

/** Each call takes its nonce at once, so calls that overlap cannot share one. Discard it after a failure. */
class Cipher {
  #key;
  #n = 0n;

  static async withKey(key) {
    const cipher = new Cipher();
    cipher.#key = await subtle.importKey("raw", key, "AES-GCM", false, ["encrypt", "decrypt"]);
    return cipher;
  }

  async encrypt(associated, plaintext) {
    return new Uint8Array(await subtle.encrypt(this.#next(associated), this.#key, plaintext));
  }

  async decrypt(associated, ciphertext) {
    return new Uint8Array(await subtle.decrypt(this.#next(associated), this.#key, ciphertext));
  }

  #next(additionalData) {
    const iv = new DataView(new ArrayBuffer(12));
    iv.setBigUint64(4, this.#n++);
    return { name: "AES-GCM", iv, additionalData };
  }
}

/** WebCrypto refuses a point of small order, whose result would be all zeros. */
async function dh(pair, publicKey) {
  const theirs = await subtle.importKey("raw", publicKey, "X25519", false, []);
  return new Uint8Array(await subtle.deriveBits({ name: "X25519", public: theirs }, pair.secret, KEY * 8));
}

async function hkdf(chainingKey, material) {
  const key = await hmac(chainingKey, material);
  const first = await hmac(key, Uint8Array.of(1));
  return [first, await hmac(key, Uint8Array.of(...first, 2))];
}

async function hmac(key, data) {
  const imported = await subtle.importKey("raw", key, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  return new Uint8Array(await subtle.sign("HMAC", imported, data));
}

async function sha256(data) {
  return new Uint8Array(await subtle.digest("SHA-256", data));
}
