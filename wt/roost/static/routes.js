// Where the page is lives in the fragment, which is never sent to the portal.

export const href = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const wingHref = (wing, ...parts) => href("wings", wing.id, ...parts);

export function current() {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}
