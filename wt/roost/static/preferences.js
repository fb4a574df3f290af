import * as storage from "./storage.js";

export const PREFERENCES = {
  theme: { label: "Theme", choices: ["system", "light", "dark"] },
  "font-size": { label: "Terminal text size", choices: ["10", "12", "14", "16", "18", "22"], usual: "14" },
  "extra-keys": { label: "Extra keys", choices: ["automatic", "always", "never"] },
  "screen-reader": { label: "Terminal output for screen readers", choices: ["off", "on"] },
};

export function get(name) {
  const { choices, usual = choices[0] } = PREFERENCES[name];
  return choices.find((choice) => choice === storage.load(name)) ?? usual;
}

export function set(name, value) {
  storage.save(name, value);
  apply();
}

export function apply() {
  Object.assign(document.documentElement.dataset, { theme: get("theme"), extraKeys: get("extra-keys") });
}
