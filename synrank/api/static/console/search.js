// The search view: BM25 results and reranked results in two columns.

import { DISPLAY_FIELDS, getHitTitle, requestIndexAction, truncateText } from "./api-client.js";
import { createElement, renderAsync, renderBar, renderHighlight, renderNotice } from "./dom.js";
import { getSignalLabel, translateMessage } from "./i18n.js";
import { navigateTo, renderLink, renderSelect } from "./state.js";

const PAGE_SIZE = 10;
const WINDOW_SIZE = 100;
const FACETS = ["label", "predicted_label"];
const DEMO_QUERIES = ["医师", "马铃薯", "廉价的宾馆", "削减成本", "计算机", "軟件", "running shoes"];
const SEARCH_STATE_RESET = { page: null, cluster: null, label: null, predicted_label: null };

export function renderSearchView(state, methods) {
  const query = state.q ?? (state.index === "demo" ? DEMO_QUERIES[0] : "");
  const method = Object.hasOwn(methods, state.method) ? state.method : "auto";
  const onsubmit = (event) => {
    event.preventDefault();
    navigateTo({ ...SEARCH_STATE_RESET, q: event.target.q.value || " " });
  };
  const renderQueryChips = (queries) => [createElement("span", { class: "muted" }, translateMessage("examples")), queries.map((q) => renderLink({ ...SEARCH_STATE_RESET, q }, { class: "chip" }, q))];
  return [
    createElement("form", { class: "query", role: "search", onsubmit },
      createElement("input", { id: "q", name: "q", type: "search", value: query.trim(), placeholder: translateMessage("placeholder"), "aria-label": translateMessage("search") }),
      createElement("button", {}, translateMessage("search")),
      renderSelect("method", translateMessage("method"), Object.keys(methods), method, { page: null })),
    createElement("div", { class: "chips" }, state.index === "demo" ? renderQueryChips(DEMO_QUERIES) : renderAsync(fetchFrequentKeywords(state.index).then(renderQueryChips))),
    renderAsync(renderResults(state, query, method), translateMessage("loading")),
  ];
}

const exampleQueryCache = new Map();

function fetchFrequentKeywords(index) {
  const request = { query: "", size: 0, facets: ["synrank.keywords"] };
  const selectKeywords = ({ facets }) => Object.keys(facets["synrank.keywords"]).filter((word) => /^\D{2}/.test(word)).slice(0, 7);
  if (!exampleQueryCache.has(index)) exampleQueryCache.set(index, requestIndexAction(index, "search", request).then(selectKeywords));
  return exampleQueryCache.get(index);
}

async function renderResults(state, query, method) {
  const from = PAGE_SIZE * Math.max(0, (parseInt(state.page) || 1) - 1);
  const filters = Object.fromEntries(FACETS.filter((field) => state[field]).map((field) => [field, state[field]]));
  const clustersPromise = query.trim() ? requestIndexAction(state.index, "clusters", { query, filters }) : Promise.resolve({ clusters: [] });
  const selectedCluster = state.cluster && (await clustersPromise).clusters.find((cluster) => cluster.label === state.cluster);
  const baseRequest = { query, filters: selectedCluster ? { ...filters, _id: selectedCluster.ids } : filters, fields: DISPLAY_FIELDS };
  const runSearch = (options) => requestIndexAction(state.index, "search", { ...baseRequest, ...options });
  // Only requested fields are highlighted, so a hit that matches outside DISPLAY_FIELDS needs a search for all fields.
  const fetchPage = async (options) => {
    const result = await runSearch({ ...options, from, size: PAGE_SIZE });
    const unmarkedHits = query.trim() ? result.hits.filter((hit) => !Object.keys(hit.highlight).length) : [];
    if (!unmarkedHits.length) return result;
    const { hits } = await runSearch({ method: options.method, from, size: PAGE_SIZE, fields: null });
    for (const hit of unmarkedHits) hit.highlight = hits.find(({ id }) => id === hit.id)?.highlight ?? {};
    return result;
  };
  const [baseline, reranked, baselineWindow] = await Promise.all([
    fetchPage({ method: "bm25" }),
    fetchPage({ method, explain: true, facets: FACETS }),
    runSearch({ method: "bm25", size: WINDOW_SIZE, highlight: false, fields: [] }),
  ]);
  const baselineRanks = new Map(baselineWindow.hits.map((hit, position) => [hit.id, position + 1]));
  const renderBadge = (hit, rank) => renderRankChange(baselineRanks.get(hit.id), rank, hit.explanation?.bm25_rank || !query.trim());
  const page = from / PAGE_SIZE + 1;
  return [
    createElement("div", { class: "facets" },
      renderAsync(clustersPromise.then(({ clusters }) => clusters.length > 1 && renderFacet("cluster", translateMessage("clusters"), clusters.map((cluster) => [cluster.label, cluster.ids.length]), state)), ""),
      FACETS.map((field) => renderFacet(field, translateMessage(field), Object.entries(reranked.facets[field]), state))),
    (reranked.warnings ?? []).map((warning) => renderNotice(warning)),
    createElement("div", { class: "columns" },
      renderColumn("before", translateMessage("keywordSearch"), baseline, from, () => null),
      renderColumn("after", `${translateMessage("reranked")} ${method}`, reranked, from, renderBadge)),
    createElement("div", { class: "pager" },
      createElement("span", { class: "muted" }, createElement("mark", {}, translateMessage("typedWord")), " ", createElement("mark", { class: "synonym" }, translateMessage("synonym"))),
      page > 1 && renderLink({ page: page - 1 }, { class: "chip" }, translateMessage("previous")),
      from + PAGE_SIZE < reranked.total && renderLink({ page: page + 1 }, { class: "chip" }, translateMessage("next"))),
  ];
}

function renderFacet(name, title, counts, state) {
  const renderChip = ([value, count]) => {
    const active = state[name] === value;
    const changes = { page: null, cluster: null, [name]: active ? null : value };
    return renderLink(changes, { class: "chip", "aria-current": active ? "true" : null }, value, " ", createElement("small", {}, count));
  };
  return counts.length > 0 && createElement("div", { class: "chips", id: `facet-${name}` }, createElement("span", { class: "muted" }, title), counts.slice(0, 12).map(renderChip));
}

function renderColumn(id, title, result, from, renderBadge) {
  const total = `${result.total.toLocaleString()}${result.total_is_exact ? "" : "+"} ${translateMessage("hits")} · ${result.took_ms.toFixed(1)} ms`;
  return createElement("section", { id },
    createElement("h2", {}, title, createElement("small", {}, total)),
    result.hits.length ? createElement("ol", { class: "hits" }, result.hits.map((hit, position) => renderHit(hit, from + position + 1, renderBadge(hit, from + position + 1)))) : renderNotice(translateMessage("noHits")));
}

function renderRankChange(baselineRank, rank, matchesQueryTerms) {
  if (!baselineRank) return matchesQueryTerms ? createElement("span", { class: "badge up", title: `${translateMessage("moved")} > ${WINDOW_SIZE}` }, "↑") : createElement("span", { class: "badge new", title: translateMessage("newMeaning") }, translateMessage("new"));
  const [kind, text] = baselineRank > rank ? ["up", `↑ ${baselineRank - rank}`] : baselineRank < rank ? ["down", `↓ ${rank - baselineRank}`] : ["", "="];
  return createElement("span", { class: `badge ${kind}`, title: `${translateMessage("moved")} ${baselineRank}` }, text);
}

export function renderHit(hit, rank, badge, ...details) {
  const { title, text, label, predicted_label: predicted } = hit.document;
  const highlights = Object.entries(hit.highlight);
  const toPlainText = (html) => createElement("p", {}, renderHighlight(html)).textContent;
  const titleHighlight = highlights.find(([, html]) => toPlainText(html) === String(title));
  const snippet = highlights.find((entry) => entry !== titleHighlight);
  return createElement("li", { "data-id": hit.id },
    createElement("span", { class: "rank" }, rank),
    createElement("div", {},
      createElement("h3", {}, createElement("span", {}, titleHighlight ? renderHighlight(titleHighlight[1]) : title || !snippet ? getHitTitle(hit) : hit.id), badge),
      (snippet || (title && text)) && createElement("p", {}, snippet ? renderHighlight(snippet[1]) : truncateText(String(text), 120)),
      details,
      createElement("div", { class: "facts" },
        createElement("span", {}, hit.score.toFixed(3)),
        (label ?? predicted) && createElement("span", {}, label ?? `${predicted}?`),
        renderLink({ view: "similar", id: hit.id, text: null }, {}, translateMessage("findSimilar")),
        hit.explanation && renderExplanation(hit.explanation))));
}

function renderExplanation({ matches, signals }) {
  const renderMatch = (match) => createElement("li", {}, createElement("b", {}, `${match.query} → ${match.document}`), " ", translateMessage(`via.${match.via}`), " ", match.through && createElement("code", {}, match.through));
  const renderSignalRow = (contribution) => createElement("tr", { title: contribution.meaning }, createElement("th", {}, getSignalLabel(contribution.signal)), createElement("td", {}, renderBar(contribution.share)), createElement("td", {}, `${Math.round(100 * contribution.share)}%`));
  return createElement("details", {}, createElement("summary", {}, translateMessage("why")), createElement("ul", { class: "pairs" }, matches.map(renderMatch)), createElement("table", { class: "shares" }, signals.filter((contribution) => contribution.share >= 0.005).map(renderSignalRow)));
}
