// The common part of Markdown, as elements that can do nothing. It makes no link, no image and no attribute
// from the text, and HTML in the text stays text. Every pattern is bounded, since an agent writes the input.

import { h } from "./dom.js";

const DEEPEST = 6;
const FENCE = /^ {0,8}(`{3,20}|~{3,20})/;
const HEADING = /^(#{1,6}) (.*)/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^ {0,3}(?:[-*+]|(\d{1,9})[.)]) /;
const INDENT = /^ {2,4}|^\t/;
const SPAN = new RegExp(
  [
    /\\(?<escaped>[^\w\s])/,
    /`(?<code>[^`]{1,500})`/,
    /(?<image>!?)\[(?<label>[^[\]]{0,500})\]\((?<target>[^()]{0,2000})\)/,
    /\*\*(?<strong>[^\s*].{0,500}?)\*\*/,
    /\*(?<starred>[^\s*][^*]{0,500})\*/,
    /\b_(?<underscored>[^\s_][^_]{0,500})_\b/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gs",
);

export const render = (text) => blocks(text.replace(/^\uFEFF/, "").split(/\r\n|\r|\n/), 0);

function blocks(lines, depth) {
  if (depth > DEEPEST) return [h("pre", lines.join("\n"))];
  let at = 0;
  const takeWhile = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const isTable = () => lines[at].includes("|") && isTableRule(lines[at + 1] ?? "");
  const isProse = (line) => line.trim() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line));

  function list(first) {
    const items = [];
    while (at < lines.length && ITEM.test(lines[at]) && !ITEM.exec(lines[at])[1] === !first[1]) {
      const body = [lines[at++].replace(ITEM, ""), ...takeWhile((line) => INDENT.test(line) || !line.trim())];
      items.push(h("li", blocks(body.map((line) => line.replace(INDENT, "")), depth + 1)));
    }
    return first[1] ? h("ol", { start: Number(first[1]) }, items) : h("ul", items);
  }

  function block(line) {
    let found;
    if ((found = FENCE.exec(line))) {
      at++;
      const code = takeWhile((next) => !next.trimStart().startsWith(found[1]));
      at++;
      return h("pre", code.join("\n"));
    }
    if (QUOTE.test(line)) {
      const quoted = takeWhile((next) => QUOTE.test(next));
      return h("blockquote", blocks(quoted.map((next) => next.replace(QUOTE, "")), depth + 1));
    }
    if ((found = ITEM.exec(line))) return list(found);
    if (isTable()) return grid(takeWhile((next) => next.includes("|")));
    at++;
    if ((found = HEADING.exec(line))) return h(`h${found[1].length}`, spans(found[2]));
    if (RULE.test(line)) return h("hr");
    return line.trim() ? h("p", spans([line, ...takeWhile((next) => isProse(next) && !isTable())].join("\n"))) : null;
  }

  const made = [];
  while (at < lines.length) made.push(block(lines[at]));
  return made;
}

const isTableRule = (line) => line.includes("|") && line.includes("-") && !/[^|:\s-]/.test(line);

function grid([head, , ...body]) {
  const cells = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
  const row = (tag, line) => h("tr", cells(line).map((cell) => h(tag, spans(cell.trim()))));
  return h("table", row("th", head), body.map((line) => row("td", line)));
}

function spans(text, depth = 0) {
  if (depth > DEEPEST) return [text];
  const made = [];
  let end = 0;
  for (const match of text.matchAll(SPAN)) {
    made.push(text.slice(end, match.index), span(match.groups, depth + 1));
    end = match.index + match[0].length;
  }
  return [...made, text.slice(end)];
}

function span({ escaped, code, image, label, target, strong, starred, underscored }, depth) {
  if (escaped) return escaped;
  if (code) return h("code", code);
  if (strong) return h("strong", spans(strong, depth));
  if (target === undefined) return h("em", spans(starred ?? underscored, depth));
  return [image ? `[image: ${label}]` : spans(label, depth), " ", h("small", `(${target})`)];
}
