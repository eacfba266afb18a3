// The drains and rollouts that are on record.
import { get } from "./client.js";
import { receipts, subjectName, timeline } from "./departures.js";
import { button, byId, date, element, faint, keyed, plural, row, show, verdict } from "./dom.js";

const pageLength = 25;
let wanted = pageLength;
// stories has the departures of the rows that are open, by the entry's id.
let stories = new Map();
let turn = 0;

function exposure(d) {
  if (d.exposureBy === "Unknown") return "Its exposure is not known.";
  return d.exposure && `Exposed for ${d.exposureBy === "Timer" ? "up to " : ""}${d.exposure}.`;
}

const departure = (d) => keyed(d.name, element("div", "story",
  element("div", "heading", element("h3", "", subjectName(d.subject)), d.verdict && verdict(d.verdict)),
  d.scalingCause && faint(d.scalingCause), exposure(d) && faint(exposure(d)), receipts(d), timeline(d)));

function inside(e) {
  const story = stories.get(e.id);
  if (!story) return faint("Loading…");
  if (story instanceof Error) return element("p", "bad", story.message);
  return story.departures.length > 0 ? story.departures.map(departure) : faint("Its departures have been summed up, so it has no timeline.");
}

function entry(e) {
  const facts = [
    e.cause, e.finishedAt && `ended ${date(e.finishedAt)}`, `took ${e.duration}`, e.pods > 0 && plural(e.pods, "pod"),
    e.arrivedAfterStop !== undefined && `${plural(e.arrivedAfterStop, "connection")} after the stop`,
    e.exposure && `exposed for up to ${e.exposure}`,
  ].filter(Boolean).join(" · ");
  return row(e.id, element("div", "", element("div", "heading", element("h3", "", e.name), verdict(e.verdict)), faint(facts),
    e.risk && element("p", "bad", e.risk.message)), element("div", "", inside(e)));
}

function totals(t) {
  const parts = [[t.clean, "clean"], [t.atRisk, "at risk"], [t.cancelled, "cancelled"], [t.inProgress, "in progress"]];
  const seen = t.arrivedAfterStop === undefined ? "" : ` The agent saw ${plural(t.arrivedAfterStop, "connection")} arrive after a stop.`;
  return keyed("totals", element("p", "", `${t.entries} in all: ${parts.filter(([n]) => n > 0).map((part) => part.join(" ")).join(", ")}.${seen}`));
}

export async function refreshHistory() {
  const own = ++turn;
  const chosen = { search: byId("search").value.trim(), since: byId("since").value };
  const items = [];
  let page = {};
  do {
    page = await get("v1/history", { ...chosen, limit: Math.min(500, wanted - items.length), continue: page.continue });
    items.push(...page.items);
  } while (page.continue && items.length < wanted);
  const open = [...byId("history").querySelectorAll("details[open]")].map((e) => e.dataset.key);
  const read = async (id) => [id, stories.get(id)?.finishedAt ? stories.get(id) : await get(`v1/history/${encodeURIComponent(id)}`).catch((fault) => fault)];
  const told = new Map(await Promise.all(open.map(read)));
  // A later search has been typed meanwhile.
  if (own !== turn) return;
  stories = told;
  show("history", items.length === 0 ? faint(chosen.search || chosen.since ? "Nothing matches." : "No drain or rollout is on record.") : totals(page.totals),
    keyed("rows", element("div", "rows", items.map(entry))), Boolean(page.continue) && button("more", "Show more"));
}

// followHistory takes the function that refreshes it at once.
export function followHistory(refresh) {
  for (const id of ["search", "since"]) {
    byId(id).addEventListener("input", () => {
      wanted = pageLength;
      refresh();
    });
  }
  byId("history").addEventListener("toggle", refresh, true);
  byId("history").addEventListener("click", ({ target }) => {
    if (target.dataset.action !== "more") return;
    wanted += pageLength;
    refresh();
  });
}
