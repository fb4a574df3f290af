// The sessions that have ended, and any session's output as plain text.

import { empty, h, note, table } from "../dom.js";
import { wingHref } from "../routes.js";
import { badge, isolationBadge, live, shortPath, titleOf } from "./common.js";

export function history(wing, sessionId, signal) {
  if (sessionId) return output(wing, sessionId, signal);
  const row = (session) => [
    [h("a", { href: wingHref(wing, "history", session.session) }, titleOf(session)), " ", isolationBadge(session)],
    h("code", shortPath(wing, session.cwd)),
    new Date(session.started).toLocaleString(),
    outcome(session),
  ];
  const draw = ({ sessions }) =>
    sessions.length
      ? table(["Session", "Directory", "Started", "Outcome"], sessions.map(row))
      : empty("No session has ended", note("The wing keeps the last output of each, and it will be listed here."));
  return live(wing, { signal, load: () => wing.request("sessions.history"), draw }).element;
}

function outcome({ state, exit_code: code }) {
  if (state !== "exited") return badge(state);
  return badge(`exit ${code}`, code === 0 ? "good" : "bad");
}

function output(wing, session, signal) {
  const draw = (found) => [
    h(
      "div.toolbar",
      h("h2", found.name || session),
      outcome(found),
      found.state === "running" && h("a.button", { href: wingHref(wing, "attach", session) }, "Attach"),
      h("a.button.last", { href: wingHref(wing, "audit", session) }, "Its audit records"),
    ),
    found.truncated && note("The start is left out."),
    h("pre.output", { tabindex: 0, role: "region", "aria-label": "Output" }, found.text),
  ];
  return live(wing, { signal, load: () => wing.request("session.read", { session }), draw }).element;
}
