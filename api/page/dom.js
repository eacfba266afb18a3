// element is the only way in which anything reaches the page. Strings become text nodes, never markup.
export function element(tag, className, ...children) {
  const e = document.createElement(tag);
  if (className) e.className = className;
  e.append(...children.flat().filter((child) => child !== undefined && child !== false && child !== ""));
  return e;
}

// keyed tells show that an element stands for the same thing, wherever in its list it is.
export function keyed(key, e) {
  e.dataset.key = key;
  return e;
}

export const byId = (id) => document.getElementById(id);

// show changes only what differs, so that a selection, the focus and an open row outlast it.
export function show(id, ...content) {
  patchChildren(byId(id), element("div", "", ...content));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(shown, wanted) {
  const spare = Map.groupBy(shown.childNodes, identity);
  const pairs = [...wanted.childNodes].map((next) => [spare.get(identity(next))?.shift(), next]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = shown.firstChild;
  for (const [kept, next] of pairs) {
    if (kept) patch(kept, next);
    if (kept && kept === place) place = place.nextSibling;
    else shown.insertBefore(kept ?? next, place);
  }
}

function patch(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) {
    if (shown.data !== wanted.data) shown.data = wanted.data;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    // The reader opens and closes a row.
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (name === "style") shown.style.cssText = wanted.style.cssText;
    else if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  patchChildren(shown, wanted);
}

export function button(action, text) {
  const e = element("button", "", text);
  e.dataset.action = action;
  return e;
}

export const command = (text) => keyed(text, element("div", "command", element("code", "", text), button("copy", "Copy")));

// row is a line that opens.
export const row = (key, line, ...inside) => keyed(key, element("details", "row", element("summary", "", line), ...inside));

export const faint = (...content) => element("p", "faint", ...content);
export const badge = (tone, text) => element("span", `badge ${tone}`, text);
export const plural = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const millis = (time) => (time ? Date.parse(time) : undefined);
export const clock = (time) => new Date(time).toISOString().slice(11, 19) + "Z";
export const date = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ") + "Z";

export function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h ${Math.floor((seconds % 3600) / 60)}m`;
  return seconds >= 60 ? `${Math.floor(seconds / 60)}m ${seconds % 60}s` : `${seconds}s`;
}

const verdicts = { Clean: ["good", "Clean"], AtRisk: ["bad", "At risk"], Blocked: ["warn", "Blocked"], InProgress: ["", "In progress"] };
export const verdict = (name) => badge(...(verdicts[name] ?? ["", name]));
