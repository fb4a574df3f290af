// The end of the wing's audit log.

import { button, empty, h, note, table } from "../dom.js";
import { badge, live } from "./common.js";

const LIMIT = 500;

export function audit(wing, session, signal) {
  const load = () => wing.request("audit.request", { session, limit: LIMIT });
  const draw = ({ records }) =>
    records.length ? table(["Time", "Who", "Request", "Session", "Decision"], records.map(row)) : empty("No records");
  const { element, refresh } = live(wing, { signal, load, draw });
  const scope = session ? ` about ${session}` : ", without this page's routine listings";
  return [h("div.toolbar", note(`The last ${LIMIT} records${scope}.`), button(".last", "Refresh", refresh)), element];
}

function row({ timestamp, principal, actor, tool, target, decision, approval }) {
  return [
    new Date(timestamp).toLocaleString(),
    h("span", { title: principal }, actor),
    h("code", tool),
    target && h("code", target),
    [badge(decision, decision === "allowed" ? "good" : "bad"), " ", approval && badge(approval)],
  ];
}
