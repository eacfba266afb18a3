// The form that asks what would come of a drain or a rollout.
import { get } from "./client.js";
import { badge, byId, element, faint, row, show, verdict } from "./dom.js";

// parametersOf takes nodes, NAMESPACE/KIND/NAME, or KIND/NAME -n NAMESPACE.
function parametersOf(text) {
  const flag = /\s(?:-n|--namespace)[\s=]*(\S+)/.exec(text);
  const words = text.replace(flag?.[0] ?? "", "").split(/[\s,]+/).filter(Boolean).map((word) => word.replace(/^nodes?\//, ""));
  const parts = words[0]?.split("/") ?? [];
  if (words.length !== 1 || parts.length === 1) return { node: words.join(",") };
  return { workload: parts.slice(-2).join("/"), namespace: parts.length > 2 ? parts[0] : flag?.[1] };
}

const forecast = (f) => element("article", "card",
  element("div", "heading", element("h3", "", f.name), f.verdict !== "Blocked" && element("span", "faint", `about ${f.duration}`),
    f.outageAfter ? badge("bad", `Outage after ${f.outageAfter}`) : verdict(f.verdict)),
  element("ul", "", f.reasons.map((reason) => element("li", "", reason))));

byId("preview").addEventListener("submit", async (event) => {
  event.preventDefault();
  show("forecast", faint("Working it out. Nothing is changed."));
  try {
    const { items, assumes } = await get("v1/preview", parametersOf(byId("subject").value), 25000);
    show("forecast", items.map(forecast), row("assumes", "What this assumes", element("ul", "", assumes.map((a) => element("li", "", a)))));
  } catch (fault) {
    show("forecast", element("p", "bad", fault.message));
  }
});
