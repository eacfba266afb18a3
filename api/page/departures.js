// The cards of the nodes and pods that are leaving.
import { badge, clock, command, element, faint, keyed, millis, row, show, span } from "./dom.js";

const mostCards = 20;

export const subjectName = (s) => `${s.kind.toLowerCase()}/${s.namespace ? s.namespace + "/" : ""}${s.name}`;

// lanes draws a bar for each target, from the start to the expected end. With none, the deadline is the end.
function lanes(d, now) {
  const start = millis(d.startedAt);
  const deadline = millis(d.hardDeadline ?? d.deadline);
  const due = d.targets.map((t) => millis(t.dueAt)).filter(Boolean);
  const expected = millis(d.expectedRelease) ?? (due.length > 0 ? Math.max(...due) : undefined);
  const end = Math.max(start + 1000, now, expected ?? deadline ?? now);
  const percent = (time) => Math.min(100, Math.max(0, (100 * (time - start)) / (end - start)));
  const piece = (className, from, to) => {
    const e = element("span", className);
    e.style.left = `${percent(from)}%`;
    if (to !== undefined) e.style.width = `${Math.max(0, percent(to) - percent(from))}%`;
    return e;
  };
  const lane = (t) => {
    const left = millis(t.deregisteredAt ?? t.quietAt) ?? now;
    const quiet = millis(t.quietAt) ?? left;
    const bar = element("div", "bar",
      piece("waiting", start, left), piece("settling", left, quiet), piece("draining", quiet, millis(t.dueAt) ?? quiet),
      piece("ahead", now, end), piece("now", now));
    bar.setAttribute("role", "img");
    bar.title = `${t.state}${t.dueAt ? `, due at ${clock(t.dueAt)}` : ""}`;
    return [element("span", "", t.balancer), bar];
  };
  const key = (className) => [element("span", `key ${className}`), className];
  const targets = d.targets.length > 0 ? d.targets : [{ balancer: "Not yet deregistered", state: d.phase }];
  return element("div", "lanes", ...targets.map(lane), element("div", "axis",
    element("span", "", clock(start)),
    element("span", "", key("waiting"), key("settling"), key("draining")),
    element("span", "", expected ? `done at ${clock(expected)}` : deadline ? `deadline ${clock(deadline)}` : "")));
}

// receipts has a line for each target whose traffic was watched, or whose wait has ended.
export function receipts(d) {
  const line = (t) => [
    t.lastTrafficAt && `last traffic ${clock(t.lastTrafficAt)}`,
    t.openAtStop !== undefined && `${t.openAtStop} open at the stop`,
    t.arrivedAfterStop !== undefined && `${t.arrivedAfterStop} arrived after it`,
    t.decidedBy && `decided by ${t.decidedBy.toLowerCase()}`,
    t.witness && t.witness !== "Seeing" && `witness ${t.witness.toLowerCase()}`,
  ].filter(Boolean).join(", ");
  return element("div", "", d.targets.filter(line).map((t) => element("p", t.arrivedAfterStop > 0 ? "bad" : "faint", `${t.balancer}: ${line(t)}`)));
}

export const timeline = (d) => element("ol", "timeline", d.timeline.map((m) => element("li", "", element("time", "", clock(m.at)), m.message)));

function state(d, now) {
  if (d.safeToTerminate) return badge("good", "Safe to terminate");
  if (d.risk) return badge("bad", "At risk");
  if (d.outage) return badge("bad", "Outage ahead");
  if (!d.held) return badge("", d.release ? "Released" : "Holds nothing");
  if (d.expectedRelease) return badge("warn", `Done in ${span(millis(d.expectedRelease) - now)}`);
  return badge("warn", d.deadline && d.reason !== "DisruptionBudget" ? `Held for up to ${span(millis(d.deadline) - now)}` : "Held");
}

function card(d, now) {
  const part = (key, content) => content && keyed(key, content);
  const advice = (a) => keyed(a.text, element("div", "", faint(a.text), a.command && command(a.command)));
  return keyed(d.name, element("article", `card${d.outage ? " alarming" : ""}`,
    element("div", "heading", element("h3", "", subjectName(d.subject)), d.cause && element("span", "faint", d.cause), state(d, now)),
    part("outage", d.outage && element("p", "bad", d.outage.message)),
    part("message", element("p", "", d.safeToTerminate ? "The node has drained from every load balancer." : d.message)),
    part("risk", d.risk && d.risk.message !== d.message && element("p", "bad", d.risk.message)),
    part("scheduler", d.replacement?.scheduler && faint(`The scheduler says of ${d.replacement.name}: ${d.replacement.scheduler}`)),
    part("lanes", !d.release && (d.held || d.targets.length > 0) && lanes(d, now)),
    part("receipts", receipts(d)),
    part("advice", d.advice && element("div", "", d.advice.map(advice))),
    row("timeline", "Timeline", timeline(d))));
}

export function showDepartures(status) {
  const urgency = (d) => (d.outage ? 0 : d.held ? 1 : 2);
  const all = status.departures.toSorted((a, b) => urgency(a) - urgency(b));
  show("departures", all.length === 0 && faint("Nothing is leaving."),
    all.slice(0, mostCards).map((d) => card(d, millis(status.now))),
    all.length > mostCards && faint(`And ${all.length - mostCards} more. offramp status lists them all.`));
}
