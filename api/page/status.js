// Keeps each part of the page up to date, apart from the others, and signs in and out.
import { get, session } from "./client.js";
import { showDepartures } from "./departures.js";
import { badge, byId, clock, element, keyed, plural, show } from "./dom.js";
import { followHistory, refreshHistory } from "./history.js";
import "./preview.js";
import { showBalancers, showCoverage, showFindings, showRemovers } from "./setup.js";

// marks has what each part adds to the overview at the top.
const marks = new Map([["covered", undefined], ["doctor", undefined]]);

function mark(section, content) {
  const link = ([id, shown]) => shown && keyed(id, Object.assign(element("a", "", shown), { href: `#${id}` }));
  show("overview", [...marks.set(section, content)].map(link));
}

function warn(text) {
  byId("warning").hidden = !text;
  show("warning", text);
}

function summary({ departures }) {
  const outage = departures.find((d) => d.outage)?.outage;
  const held = departures.filter((d) => d.held).length;
  if (outage) return element("span", "bad", `${outage.of} is heading for an outage`);
  return held > 0 ? `${held} held` : "Nothing is being held";
}

function signedIn(yes, problem = "") {
  byId("main").hidden = !yes;
  byId("sign-in").hidden = yes;
  byId("sign-out").hidden = !yes || !session.token;
  show("sign-in-problem", problem);
}

async function refreshStatus() {
  try {
    const status = await get("v1/status");
    const first = byId("main").hidden;
    signedIn(true);
    show("summary", summary(status));
    show("clock", clock(status.now));
    warn(status.warning);
    for (const draw of [showDepartures, showRemovers, showBalancers]) draw(status);
    document.body.classList.remove("stale");
    if (first) for (const refresh of parts) refresh();
  } catch (fault) {
    const refused = fault.status === 401 || fault.status === 403;
    if (refused) signedIn(false, !session.token ? "" : fault.status === 401 ? "Token not accepted. It may have expired." : fault.message);
    show("summary", refused ? "Not signed in" : "Out of date");
    warn(refused ? "" : `This page is out of date. ${fault.message}`);
    document.body.classList.toggle("stale", !refused);
  }
}

// part returns a function that refreshes one, and shows a fault in its place.
const part = (id, refresh) => async () => {
  try {
    if (!byId("main").hidden) await refresh();
  } catch (fault) {
    show(id, keyed("fault", element("p", fault.status === 404 ? "faint" : "bad", fault.message)));
  }
};

const history = part("history", refreshHistory);
const coverage = part("coverage", async () => {
  const answer = await get("v1/coverage");
  const open = answer.items.filter((w) => !w.protected).length;
  showCoverage(answer);
  mark("covered", open > 0 ? badge("bad", `${plural(open, "workload")} unprotected`) : answer.items.length > 0 && badge("good", "Every workload is protected"));
});
const findings = part("findings", async () => {
  const answer = await get("v1/findings");
  const count = (severity) => answer.findings.filter((f) => f.severity === severity).length;
  showFindings(answer);
  mark("doctor", count("error") > 0 ? badge("bad", plural(count("error"), "error")) : count("warning") > 0 && badge("warn", plural(count("warning"), "warning")));
});
const parts = [history, coverage, findings];

async function repeat(refresh, millis) {
  await refresh();
  setTimeout(repeat, document.hidden ? 10 * millis : millis, refresh, millis);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  session.token = byId("token").value.trim();
  byId("token").value = "";
  refreshStatus();
});
// A new page has neither the token nor what it showed.
byId("sign-out").addEventListener("click", () => location.reload());

document.addEventListener("click", ({ target }) => {
  if (target.dataset.action !== "copy") return;
  // Only a secure page may write to the clipboard. Elsewhere the selection is ready for Ctrl-C.
  getSelection().selectAllChildren(target.previousSibling);
  navigator.clipboard?.writeText(target.previousSibling.textContent);
});

followHistory(history);
repeat(refreshStatus, 1000);
repeat(history, 2000);
repeat(coverage, 5000);
repeat(findings, 5000);
