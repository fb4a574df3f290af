export const utf8 = (text) => new TextEncoder().encode(text);
export const toJson = (value) => utf8(JSON.stringify(value));
export const fromJson = (bytes) => JSON.parse(new TextDecoder().decode(bytes), asForeign);

// h() takes a plain object for attributes, so one that a wing sends in the place of text must not be plain.
class Foreign {}
const asForeign = (_, value) => (value?.constructor === Object ? Object.setPrototypeOf(value, Foreign.prototype) : value);

export function concat(parts) {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

export const toBase64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));

/** Reads base64url too. */
export function fromBase64(text) {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
