// The entry point: renders the header and routes to the current view.

import { requestJson } from "./api-client.js";
import { renderCompareView } from "./compare.js";
import { createElement, renderNotice } from "./dom.js";
import { getLanguage, translateMessage } from "./i18n.js";
import { renderSearchView } from "./search.js";
import { renderSimilarView, renderWidgetView } from "./similar.js";
import { getState, renderLink, renderSelect } from "./state.js";

const VIEWS = { search: renderSearchView, similar: renderSimilarView, compare: renderCompareView, widget: renderWidgetView };
let metadata = null;

function renderHeader(view, index) {
  const tabs = Object.keys(VIEWS).map((name) => renderLink({ view: name }, { id: `tab-${name}`, "aria-current": name === view ? "page" : null }, translateMessage(name)));
  const indexStateReset = { q: null, id: null, page: null, cluster: null, label: null, predicted_label: null };
  return [
    createElement("a", { class: "brand", href: "./" }, "synrank"),
    createElement("nav", {}, tabs, createElement("a", { href: "docs" }, "API")),
    createElement("div", { class: "settings" },
      index && renderSelect("index", translateMessage("index"), metadata.indexes, index, indexStateReset),
      renderLink({ lang: getLanguage() === "zh" ? "en" : "zh" }, { id: "language" }, translateMessage("otherLanguage"))),
  ];
}

function renderKeyForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("synrank-key", event.target.key.value.trim()); // The API key must not appear in the URL.
    renderPage();
  };
  return createElement("form", { class: "query", onsubmit },
    createElement("input", { name: "key", type: "password", placeholder: translateMessage("key"), "aria-label": translateMessage("key"), autocomplete: "off" }),
    createElement("button", {}, translateMessage("signIn")));
}

async function renderPage() {
  const view = Object.hasOwn(VIEWS, getState().view) ? getState().view : "search";
  const focusedId = document.activeElement?.id;
  let content, index;
  try {
    metadata ??= { indexes: (await requestJson("indexes")).indexes, methods: await requestJson("methods") };
    index = [getState().index, "demo", metadata.indexes[0]].find((name) => metadata.indexes.includes(name));
    content = index || view === "compare" ? VIEWS[view]({ ...getState(), index }, metadata.methods) : renderNotice(translateMessage("noIndexes"));
  } catch (error) {
    content = error.status === 401 ? renderKeyForm() : renderNotice(error.message, "error");
  }
  document.documentElement.lang = getLanguage();
  document.querySelector("header").replaceChildren(...renderHeader(view, index));
  document.querySelector("main").replaceChildren(createElement("div", {}, content));
  if (focusedId) document.getElementById(focusedId)?.focus();
}

addEventListener("popstate", renderPage);
renderPage();
