"use strict";

const refreshMillis = 1000;
const historyLength = 25;
// The token is kept in memory only.
let token = "";
// The departures whose details are open, which a redraw must not close.
const opened = new Set();

// element is the only way in which anything reaches the page. Strings become text nodes, never markup.
function element(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children.filter((child) => child !== undefined && child !== false && child !== ""));
  return e;
}

const byId = (id) => document.getElementById(id);
const millis = (time) => (time ? Date.parse(time) : undefined);
const clock = (time) => new Date(time).toISOString().slice(11, 19) + "Z";
const subjectName = (s) => `${s.kind.toLowerCase()}/${s.namespace ? s.namespace + "/" : ""}${s.name}`;

function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
  return seconds >= 60 ? `${Math.floor(seconds / 60)}m ${seconds % 60}s` : `${seconds}s`;
}

// show leaves an unchanged part alone, so that its text can be selected.
function show(id, content) {
  const holder = byId(id);
  if (!holder.firstChild?.isEqualNode(content)) holder.replaceChildren(content);
}

function table(empty, header, rows) {
  if (rows.length === 0) return element("p", "faint", empty);
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", element("thead", "", row("th", header)), element("tbody", "", ...rows.map((cells) => row("td", cells))));
}

// lanes draws a bar for each target, on one scale from the start to the deadline.
function lanes(d, now) {
  const start = millis(d.startedAt);
  const deadline = millis(d.hardDeadline ?? d.deadline);
  const end = Math.max(start + 1000, deadline ?? now, ...d.targets.map((t) => millis(t.dueAt) ?? 0).filter(() => !deadline));
  const percent = (time) => Math.min(100, Math.max(0, (100 * (time - start)) / (end - start)));
  const piece = (className, from, to) => {
    const e = element("span", className);
    e.style.left = `${percent(from)}%`;
    if (to !== undefined) e.style.width = `${Math.max(0, percent(to) - percent(from))}%`;
    return e;
  };
  const grid = element("div", "lanes");
  for (const t of d.targets.length > 0 ? d.targets : [{ balancer: "No target yet", state: d.phase }]) {
    const left = millis(t.deregisteredAt ?? t.quietAt) ?? now;
    const quiet = millis(t.quietAt) ?? left;
    const bar = element("div", "bar",
      piece("waiting", start, left), piece("settling", left, quiet), piece("draining", quiet, millis(t.dueAt) ?? quiet),
      piece("ahead", now, end), piece("now", now), deadline !== undefined && piece("deadline", deadline));
    bar.setAttribute("role", "img");
    bar.title = `${t.state}${t.dueAt ? `, due at ${clock(t.dueAt)}` : ""}`;
    const label = element("span", "", t.balancer);
    label.title = [t.balancer, t.id].join(" ");
    grid.append(label, bar);
  }
  const key = (className, text) => [element("span", `key ${className}`), text];
  grid.append(element("span", ""), element("div", "axis",
    element("span", "", clock(start)),
    element("span", "", ...key("waiting", "waiting"), ...key("settling", "settling"), ...key("draining", "draining")),
    element("span", "", deadline ? `${d.hardDeadline ? "hard deadline" : "deadline"} ${clock(deadline)}` : "no deadline")));
  return grid;
}

// receipts has a line for each target whose traffic was watched, or whose wait has ended.
function receipts(d) {
  const line = (t) => [
    t.lastTrafficAt && `last traffic ${clock(t.lastTrafficAt)}`,
    t.openAtStop !== undefined && `${t.openAtStop} open at the stop`,
    t.arrivedAfterStop !== undefined && `${t.arrivedAfterStop} arrived after it`,
    t.decidedBy && `decided by ${t.decidedBy.toLowerCase()}`,
    t.witness && t.witness !== "Seeing" && `witness ${t.witness.toLowerCase()}`,
  ].filter(Boolean).join(", ");
  return element("div", "", ...d.targets.filter(line).map((t) => element("p", t.arrivedAfterStop > 0 ? "bad" : "faint", `${t.balancer}: ${line(t)}`)));
}

function exposure(d) {
  if (d.exposureBy === "Unknown") return ", exposure unknown";
  return d.exposure && `, exposed for ${d.exposureBy === "Timer" ? "up to " : ""}${d.exposure}`;
}

function timeLeft(d, now) {
  if (d.release) return `released at ${clock(d.release.at)}`;
  if (d.expectedRelease) return `release in ${span(millis(d.expectedRelease) - now)}`;
  return d.deadline ? `deadline in ${span(millis(d.deadline) - now)}` : "";
}

function departure(d, now) {
  const details = element("details", "", element("summary", "", "Timeline"),
    element("ol", "", ...d.timeline.map((m) => element("li", "", element("time", "", clock(m.at)), m.message))),
    !d.release && element("p", "faint", "To end the hold: ", element("code", "", `offramp release ${d.name}`)));
  details.open = opened.has(d.name);
  details.addEventListener("toggle", () => (details.open ? opened.add(d.name) : opened.delete(d.name)));
  return element("article", "",
    element("div", "heading", element("h3", "", subjectName(d.subject)), d.cause && element("span", "tag", d.cause),
      element("span", "tag", d.phase), element("span", "left", timeLeft(d, now))),
    element("p", d.early ? "bad" : "", d.message), lanes(d, now), receipts(d), details);
}

function headroom(b) {
  if (!b.read) return element("span", "faint", "not read");
  const meter = element("meter", "");
  Object.assign(meter, { max: Math.max(1, b.healthy + b.removed), low: b.floor - 0.5, high: b.floor + 0.5, optimum: b.healthy + b.removed, value: b.healthy });
  return element("span", b.healthy < b.floor ? "bad" : "", meter, `${b.healthy} healthy, floor ${b.floor}`);
}

const yesOrNo = (yes) => element("span", yes ? "good" : "bad", yes ? "yes" : "no");

function draw(status, history, coverage, { findings }) {
  const now = millis(status.now);
  const held = status.departures.filter((d) => !d.release).length;
  byId("summary").textContent = held > 0 ? `${held} waiting for release` : "Nothing is being held";
  byId("clock").textContent = clock(now);
  show("departures", element("div", "", status.departures.length === 0 && element("p", "faint", "Nothing is leaving."), ...status.departures.map((d) => departure(d, now))));
  show("balancers", table("No balancer has been found.", ["Balancer", "Kind", "Targets", "Headroom", "Settle", "Longest lag", "Draining"],
    status.balancers.map((b) => [element("span", "", b.service ?? b.id, b.problem && element("p", "bad", b.problem)),
      `${b.kind}, ${b.policy ?? b.targetType}`, headroom(b), b.read ? String(b.headroom) : "", b.settings.settle, b.longestLag, b.settings.draining])));
  show("coverage", table("No workload is behind a balancer.", ["Workload", "Balancers", "Rollout", "Eviction", "Delete", "Gap and fix"],
    coverage.items.map((w) => [`${w.namespace}/${w.workload}`, w.balancers.join(", "), yesOrNo(w.rollout), yesOrNo(w.eviction), yesOrNo(w.delete),
      element("span", "", w.reason, w.fix && element("p", "faint", element("code", "fix", w.fix)))])));
  show("history", table("No departure has finished.", ["Started", "Subject", "Cause", "Outcome", "Verdict", "Waited", "Receipts"],
    history.items.map((d) => [d.startedAt.replace("T", " "), subjectName(d.subject),
      element("span", "", d.cause, d.scalingCause && element("p", "faint", d.scalingCause)),
      element("span", d.early ? "bad" : "", d.outcome, exposure(d)),
      element("span", d.risk ? "bad" : "", d.verdict, d.risk && element("p", "faint", d.risk.message)), d.waited, receipts(d)])));
  show("findings", table(findings ? "The doctor finds nothing." : "The doctor is off.", ["Severity", "Finding", "Object", "Consequence and fix"],
    (findings ?? []).map((f) => [element("span", f.severity === "error" ? "bad" : "", f.severity), f.id, f.object,
      element("span", "", f.message, element("p", "faint", element("code", "fix", f.fix)))])));
  show("removers", table("The leader has not said.", ["Remover", "Protected", "Note"],
    status.removers.map((r) => [r.name, yesOrNo(r.protected), r.note])));
}

async function get(path) {
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(5000) });
  byId("sign-in").hidden = response.status !== 401 && response.status !== 403;
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

async function refresh() {
  let warning = "";
  let stale = false;
  try {
    const status = await get("v1/status");
    draw(status, await get(`v1/departures?state=finished&limit=${historyLength}`), await get("v1/coverage"), await get("v1/findings").catch(() => ({})));
    warning = status.warning ?? "";
  } catch (error) {
    [warning, stale] = [`offramp does not answer, so this is out of date: ${error.message}`, true];
  }
  Object.assign(byId("warning"), { textContent: warning, hidden: !warning });
  document.body.classList.toggle("stale", stale);
  setTimeout(refresh, document.hidden ? 10 * refreshMillis : refreshMillis);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token = byId("token").value.trim();
});
refresh();
