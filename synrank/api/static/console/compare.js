// The compare view: the similarity of two texts by every method, and a word's lexicon entries.

import { requestJson } from "./api-client.js";
import { createElement, renderAsync, renderBar, renderNotice } from "./dom.js";
import { translateMessage } from "./i18n.js";
import { navigateTo, renderLink } from "./state.js";

export function renderCompareView(state, methods) {
  const { a = "医生给孩子看病", b = "大夫为儿童治病", word = "医生" } = state;
  const handleSubmit = (event) => {
    event.preventDefault();
    navigateTo(Object.fromEntries(new FormData(event.target)));
  };
  const renderTextArea = (name, label, text) => createElement("textarea", { id: name, name, rows: 2, maxlength: 400, required: true, "aria-label": label, placeholder: label }, text);
  return [
    createElement("form", { class: "query", onsubmit: handleSubmit }, renderTextArea("a", translateMessage("firstText"), a), renderTextArea("b", translateMessage("secondText"), b), createElement("button", {}, translateMessage("compare"))),
    createElement("div", { class: "columns" },
      createElement("section", { id: "scores" }, createElement("h2", {}, translateMessage("everyMethod")), renderAsync(renderScores(a, b, methods), translateMessage("loading"))),
      createElement("section", { id: "entry" }, createElement("h2", {}, translateMessage("word")),
        renderAsync(requestJson("analyze", { text: `${a}\n${b}` }).then(({ keywords }) => createElement("div", { class: "chips" }, keywords.map((keyword) => renderWordLink(keyword.word, word))))),
        createElement("form", { class: "query", onsubmit: handleSubmit }, createElement("input", { id: "word", name: "word", value: word, required: true, "aria-label": translateMessage("word") }), createElement("button", {}, translateMessage("lookUp"))),
        renderAsync(renderWordEntry(word), translateMessage("loading")))),
  ];
}

const renderWordLink = (word, currentWord) => renderLink({ word }, { class: "chip", "aria-current": word === currentWord ? "true" : null }, word);

async function renderScores(a, b, methods) {
  const result = await requestJson("similarity", { a, b, method: "all" });
  const renderScoreRow = ([name, score]) => createElement("tr", { title: methods[name] }, createElement("th", {}, name),
    createElement("td", {}, score === null ? createElement("span", { class: "muted" }, translateMessage("unavailable")) : renderBar(score)), createElement("td", {}, score?.toFixed(3)));
  return [createElement("table", { class: "shares" }, Object.entries(result.scores).map(renderScoreRow)), (result.warnings ?? []).map((warning) => renderNotice(warning))];
}

async function renderWordEntry(word) {
  const { thesaurus, hownet } = await requestJson(`words/${encodeURIComponent(word)}`);
  const renderSynset = (sense) => createElement("div", { class: "sense" },
    createElement("code", {}, sense.code.match(/\d\d|[A-Za-z]/g).join(" › ")), !sense.synonymous && createElement("small", { class: "muted" }, ` ${translateMessage("related")}`),
    createElement("div", { class: "chips" }, sense.words.slice(0, 30).map((synonym) => renderWordLink(synonym, word))));
  const renderDefinition = (sense) => createElement("div", { class: "sense" }, createElement("code", {}, sense.definition), createElement("p", { class: "muted" }, sense.path.join(" › ")));
  const renderSection = (title, items) => [createElement("h3", {}, title), items.length ? items : createElement("p", { class: "muted" }, translateMessage("unknownWord"))];
  return [renderSection(translateMessage("thesaurus"), thesaurus.map(renderSynset)), renderSection(translateMessage("hownet"), hownet.map(renderDefinition))];
}
