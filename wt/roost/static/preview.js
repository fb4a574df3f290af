// Shows what an agent offers as a preview, without letting it act.

import { button, h, note } from "./dom.js";
import { render } from "./markdown.js";

// The portal's content policy admits this one inline style by its hash, so the frame fetches nothing.
const style = await fetch(new URL("preview.css", import.meta.url)).then((response) => response.text());
const markup = globalThis.trustedTypes?.createPolicy("wt-preview", { createHTML: (html) => html });

/** A first line of `url:ADDRESS` offers a page, `file:NAME` names the text after it, and all else is Markdown. */
export function showPreview(text) {
  const [, kind, value, rest] = /^(url|file):(.*)(?:\r\n?|\n)?([^]*)/.exec(text.trimStart()) ?? [];
  if (kind === "url") return offerAddress(value.trim());
  if (kind !== "file") return inertFrame(render(text));
  const name = value.trim();
  return inertFrame([h("h3", name), /\.(md|markdown)$/i.test(name) ? render(rest) : h("pre", rest)]);
}

function inertFrame(nodes) {
  const policy = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`;
  const scheme = document.documentElement.dataset.theme;
  const body = h("body", { "data-theme": scheme }, nodes).outerHTML;
  const html = `<!doctype html>${policy}<style>${style}</style>${body}`;
  const frame = h("iframe", { title: "The agent's notes", sandbox: "", referrerpolicy: "no-referrer" });
  frame.srcdoc = markup?.createHTML(html) ?? html;
  return frame;
}

function offerAddress(text) {
  const url = URL.parse(text);
  const isWeb = ["http:", "https:"].includes(url?.protocol) && !url.username && !url.password;
  if (!isWeb || url.origin === location.origin) {
    return h("div.offer", h("p", "The agent offers an address that this page will not load:"), h("code", text));
  }
  const load = () => {
    const attributes = { sandbox: "allow-scripts", referrerpolicy: "no-referrer", credentialless: true };
    offer.after(h("iframe", { title: "The page that the agent offers", ...attributes, src: url.href }));
    loadButton.remove();
    warning.remove();
  };
  const loadButton = button(".primary", "Load preview", load);
  const openButton = button("", "Open in a new tab", () => window.open(url.href, "_blank", "noopener,noreferrer"));
  const warning = note(
    `Nothing has been requested. Loading it contacts ${url.host} from this browser, `,
    "outside the sandbox's network rules, and the address itself can carry data.",
  );
  // `href` spells out what could pass for something else: lookalike letters, and marks that reverse text.
  const offer = h("div.offer", h("code", url.href), warning, h("div.actions", loadButton, openButton));
  return offer;
}
