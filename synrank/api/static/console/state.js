// The console stores all of its state in the URL's query string.

import { createElement } from "./dom.js";

export const getState = () => Object.fromEntries(new URLSearchParams(location.search));

function buildUrl(changes) {
  const entries = Object.entries({ ...getState(), ...changes }).filter(([, value]) => value != null && value !== "");
  return `?${new URLSearchParams(entries)}`;
}

export function navigateTo(changes) {
  history.pushState(null, "", buildUrl(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

export function renderLink(changes, attributes, ...children) {
  const onclick = (event) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    navigateTo(changes);
  };
  return createElement("a", { href: buildUrl(changes), onclick, ...attributes }, ...children);
}

export function renderSelect(name, label, options, selectedOption, reset = {}) {
  const onchange = (event) => navigateTo({ ...reset, [name]: event.target.value });
  return createElement("label", { class: "choice" }, createElement("span", {}, label),
    createElement("select", { id: name, onchange }, options.map((option) => createElement("option", { selected: option === selectedOption }, option))));
}
