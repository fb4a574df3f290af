// All that the page keeps in the browser. docs/browser.md lists it; nothing from a terminal is among it.

import { Failure } from "./failure.js";

const PREFIX = "wt.1.";
const PIN = "pin.";
const MOST_PINS = 5000;

export const load = (name) => localStorage.getItem(PREFIX + name);
export const save = (name, value) => localStorage.setItem(PREFIX + name, value);
export const forget = (name) => localStorage.removeItem(PREFIX + name);
export const clear = () => localStorage.clear();

export const pinOf = (wingId) => load(PIN + wingId);
export const countPins = () => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + PIN)).length;

export function pin(wingId, key) {
  // Dropping an old pin to make room would let a relay wash out the one that it wants to replace.
  if (pinOf(wingId) === null && countPins() >= MOST_PINS) {
    const message = `This browser has pinned ${MOST_PINS} wings, which is its limit.`;
    throw new Failure({ error: "pins_full", message, fix: "clear its data under Settings" });
  }
  save(PIN + wingId, key);
}
