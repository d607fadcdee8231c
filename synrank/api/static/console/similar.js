// The similar-documents view and the widget's embed view.

import { DISPLAY_FIELDS, getHitTitle, requestIndexAction } from "./api-client.js";
import { createElement, renderAsync, renderNotice } from "./dom.js";
import { getLanguage, translateMessage } from "./i18n.js";
import { renderHit } from "./search.js";
import { navigateTo, renderLink, renderSelect } from "./state.js";

export function renderSimilarView(state, methods) {
  const method = Object.hasOwn(methods, state.method) ? state.method : "auto";
  const onsubmit = (event) => {
    event.preventDefault();
    navigateTo({ id: null, text: event.target.text.value.slice(0, 600) }); // The text is stored in the URL, which limits its length.
  };
  return [
    createElement("form", { class: "query", onsubmit },
      createElement("textarea", { id: "text", name: "text", rows: 2, maxlength: 600, placeholder: translateMessage("pasteText"), "aria-label": translateMessage("pasteText") }, state.text),
      createElement("button", {}, translateMessage("findSimilar")),
      renderSelect("method", translateMessage("method"), Object.keys(methods), method)),
    renderAsync(renderSimilarHits(state, method), translateMessage("loading")),
  ];
}

// Returns the document `id`, or the first document of `index` if `id` is unset.
async function fetchSourceDocument({ index, id }) {
  return (await requestIndexAction(index, "search", { query: "", size: 1, fields: DISPLAY_FIELDS, filters: id ? { _id: id } : {} })).hits[0];
}

async function renderSimilarHits(state, method) {
  const sourceDocument = state.text ? null : await fetchSourceDocument(state);
  if (!sourceDocument && !state.text) return renderNotice(translateMessage("noHits"));
  const result = await requestIndexAction(state.index, "similar", { method, fields: DISPLAY_FIELDS, ...(sourceDocument ? { id: sourceDocument.id } : { text: state.text }) });
  const renderSimilarHit = (hit, position) => renderHit(hit, position + 1, hit.copies && createElement("span", { class: "badge" }, `${translateMessage("copies")} ${hit.copies.length}`),
    createElement("div", { class: "chips" }, createElement("span", { class: "muted" }, translateMessage("shares")), hit.shared.map((word) => createElement("mark", { class: word.includes("≈") ? "synonym" : null }, word))));
  return createElement("section", { id: "similar" },
    createElement("h2", {}, `${translateMessage("source")} ${sourceDocument ? getHitTitle(sourceDocument) : getHitTitle({ document: { text: state.text } })}`,
      sourceDocument && createElement("small", {}, renderLink({ view: "widget", id: sourceDocument.id }, {}, translateMessage("embed")))),
    state.text && renderAsync(renderPredictedLabel(state), ""),
    (result.warnings ?? []).map((warning) => renderNotice(warning)),
    result.hits.length ? createElement("ol", { class: "hits" }, result.hits.map(renderSimilarHit)) : renderNotice(translateMessage("noHits")));
}

async function renderPredictedLabel({ index, text }) {
  const { facets } = await requestIndexAction(index, "search", { query: "", size: 0, facets: ["label"] });
  if (Object.keys(facets.label).length < 2) return null;
  const [{ label, confidence }] = (await requestIndexAction(index, "classify", { texts: [text] })).results;
  return label && createElement("p", { id: "category" }, `${translateMessage("predicted")}: `, createElement("b", {}, label), ` (${confidence.toFixed(2)})`);
}

export function renderWidgetView(state) {
  return renderAsync(fetchSourceDocument(state).then((sourceDocument) => (sourceDocument ? renderWidgetPanels(state.index, sourceDocument.id) : renderNotice(translateMessage("noHits")))), translateMessage("loading"));
}

function renderWidgetPanels(index, id) {
  const quoteAttribute = (text) => `"${text.replaceAll("&", "&amp;").replaceAll('"', "&quot;")}"`;
  const snippet = `<script src=${quoteAttribute(new URL("widget.js", location.href).href)} defer></script>
<synrank-similar index=${quoteAttribute(index)} doc-id=${quoteAttribute(id)} key="my-site"></synrank-similar>`;
  const publicKeysToml = `[[keys]]
key = "my-site"
indexes = ["${index}"]
fields = ["title", "url"]
origins = ["https://www.example.com"]`;
  // If the server requires API keys, the preview needs a public key, which the console does not have.
  const preview = !sessionStorage.getItem("synrank-key") && createElement("section", {}, createElement("h2", {}, translateMessage("preview")),
    createElement("synrank-similar", { index, "doc-id": id, lang: getLanguage(), "url-template": `?view=similar&index=${encodeURIComponent(index)}&id={id}` }));
  return createElement("div", { class: "columns" },
    createElement("section", {}, createElement("h2", {}, translateMessage("snippet")), renderCopyableCode("snippet", snippet), createElement("p", { class: "muted" }, translateMessage("publicKey")), renderCopyableCode("keys", publicKeysToml),
      createElement("p", { id: "public-ids", class: "muted" }, translateMessage("publicIds"))),
    preview);
}

function renderCopyableCode(id, text) {
  const code = createElement("pre", { id }, text);
  const onclick = async (event) => {
    getSelection().selectAllChildren(code); // The Clipboard API requires HTTPS; the selection allows Ctrl+C as a fallback.
    await navigator.clipboard?.writeText(text).then(() => (event.target.textContent = translateMessage("copied")), () => null);
  };
  return createElement("div", { class: "copyable" }, code, createElement("button", { type: "button", onclick }, translateMessage("copy")));
}
