// How the cluster is set up: what is covered, what the doctor finds, and the balancers. Each is grouped, and opens.
import { badge, command, element, faint, keyed, plural, row, show } from "./dom.js";

const heading = (name, ...rest) => element("div", "heading", element("h3", "", name), ...rest);
const rows = (all) => keyed("rows", element("div", "rows", all));
const item = (key, ...content) => keyed(key, element("div", "story", ...content));

export function showCoverage({ items, omitted = 0 }) {
  const ways = (w) => ["rollout", "eviction", "delete"].map((way) => `${way}: ${w[way] ? "yes" : "no"}`).join(", ");
  const workload = (w) => item(`${w.namespace}/${w.workload}`, element("p", "", `${w.namespace}/${w.workload}`),
    faint(`${ways(w)} · ${w.balancers.join(", ")}`), w.fix && command(w.fix));
  const group = ([reason, all]) => row(reason, element("div", "",
    heading(plural(all.length, "workload"), !reason ? badge("good", "Protected") : all[0].protected ? badge("warn", "Partly") : badge("bad", "Unprotected")),
    reason && faint(reason)), all.map(workload));
  show("coverage", items.length === 0 && faint("No workload is behind a balancer."),
    rows([...Map.groupBy(items, (w) => w.reason)].map(group)), omitted > 0 && faint(`And ${omitted} more, which are the best protected.`));
}

export function showRemovers({ removers }) {
  const open = removers.filter((r) => !r.protected).length;
  const remover = (r) => item(r.name, element("div", "heading", r.name, r.protected ? badge("good", "yes") : badge("bad", "no")), r.note && faint(r.note));
  show("removers", removers.length > 0 && rows([row("removers",
    heading("Ways of removing a node or pod", open > 0 ? badge("bad", `${open} of ${removers.length} unprotected`) : badge("good", "All protected")),
    removers.map(remover))]));
}

export function showFindings({ findings }) {
  const tones = { error: "bad", warning: "warn" };
  const finding = (f) => item(f.object + f.message, element("p", "", f.object), faint(f.message), command(f.fix));
  const group = ([key, all]) => row(key, heading(all[0].id, element("span", "faint", plural(all.length, "object")), badge(tones[all[0].severity] ?? "", all[0].severity)),
    all.map(finding));
  show("findings", findings.length === 0 && faint("The doctor finds nothing."), rows([...Map.groupBy(findings, (f) => `${f.severity} ${f.id}`)].map(group)));
}

function balancer(b) {
  const counts = b.read ? `${b.healthy} healthy of ${b.registered}. A cordon must leave ${b.floor}.` : "Not read, since it leads to nothing that is protected.";
  const times = [`Settle ${b.settings.settle}`, b.longestLag && `longest lag ${b.longestLag}`, `draining ${b.settings.draining}`];
  return item(b.name, element("p", "", `${b.kind} of ${b.service ?? b.id} (${b.policy ?? b.targetType})`),
    b.problem && element("p", "bad", b.problem), element("p", b.healthy < b.floor ? "bad" : "faint", counts), faint(times.filter(Boolean).join(", ")));
}

export function showBalancers({ balancers }) {
  const troubled = (b) => Boolean(b.problem) || b.healthy < b.floor;
  const group = (name, mark, all) => all.length > 0 && row(name, heading(plural(all.length, "balancer"), mark), all.map(balancer));
  show("balancers", balancers.length === 0 && faint("No balancer has been found."), rows([
    group("troubled", badge("bad", "In trouble"), balancers.filter(troubled)),
    group("fine", badge("good", "Fine"), balancers.filter((b) => !troubled(b))),
  ]));
}
