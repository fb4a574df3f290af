// The end of the wing's audit log.

import { button, empty, h, note, table } from "../dom.js";
import { badge, live } from "./common.js";

const LIMIT = 1000;
// An open page asks these all the time, and they would bury the rest.
const ROUTINE = /^(wing\.info|sessions\.|dir\.list|preview\.get|audit\.request)/;

export function audit(wing, session, signal) {
  const everything = h("input", { type: "checkbox", onchange: () => refresh() });
  const load = async () => {
    const { records } = await wing.request("audit.request", { session, limit: LIMIT });
    return records.filter((record) => everything.checked || record.decision !== "allowed" || !ROUTINE.test(record.tool));
  };
  const draw = (records) =>
    records.length ? table(["Time", "Who", "Request", "Target", "Decision"], records.map(row)) : empty("No records");
  const { element, refresh } = live(wing, { signal, load, draw });
  const toolbar = h(
    "div.toolbar",
    note(session ? `Records about ${session}.` : `From the wing's last ${LIMIT.toLocaleString("en")} records.`),
    h("label.check.last", everything, "Show listings too"),
    button("", "Refresh", refresh),
  );
  return [toolbar, element];
}

function row(record) {
  return [
    new Date(record.timestamp).toLocaleString(),
    h("span", { title: record.principal }, record.actor),
    h("code", record.tool),
    h("code", record.target),
    [badge(record.decision, record.decision === "allowed" ? "good" : "bad"), " ", record.approval && badge(record.approval)],
  ];
}
