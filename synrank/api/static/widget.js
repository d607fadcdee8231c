/* <synrank-similar index="news" doc-id="42">: a list of similar documents. See docs/widget.md. */
(() => {
  "use strict";
  if (customElements.get("synrank-similar")) return;

  const defaultApiUrl = new URL(".", document.currentScript?.src || location.href);
  const TIMEOUT_MS = 10000;
  const MESSAGES = {
    en: { heading: "Related", loading: "Loading…", empty: "Nothing related yet.", error: "Could not load related items.", retry: "Try again", loaded: "related items" },
    zh: { heading: "相关推荐", loading: "正在加载…", empty: "暂无相关内容。", error: "相关内容加载失败。", retry: "重试", loaded: "条相关内容" },
  };
  const TITLE_FIELDS = ["title", "标题", "標題", "题目", "text", "正文", "内容", "content", "body"];
  const STYLE = `
    :host { display: block; font: var(--synrank-font, inherit); color: var(--synrank-color, var(--text));
      --text: #1c2330; --back: #fff; --link: #1a56c4; --muted: #596273; --line: #dde1e8; }
    :host([hidden]), [hidden] { display: none; }
    @media (prefers-color-scheme: dark) {
      :host(:not([theme=light])) { --text: #e6e9ef; --back: #181c24; --link: #8db4ff; --muted: #a0a9b8; --line: #343b48; }
    }
    :host([theme=dark]) { --text: #e6e9ef; --back: #181c24; --link: #8db4ff; --muted: #a0a9b8; --line: #343b48; }
    section { background: var(--synrank-background, var(--back)); border: 1px solid var(--synrank-border, var(--line));
      border-radius: var(--synrank-radius, 8px); padding: var(--synrank-padding, .9em 1.1em); overflow-wrap: anywhere; }
    h2 { font-size: 1em; margin: 0 0 .4em; }
    ol { list-style: none; margin: 0; padding: 0; }
    li { padding: .5em 0; }
    li + li { border-top: 1px solid var(--synrank-border, var(--line)); }
    a, button { color: var(--synrank-accent, var(--link)); }
    a { text-decoration: none; }
    a:hover { text-decoration: underline; }
    button { font: inherit; background: none; border: 1px solid; border-radius: 4px; margin-top: .5em; cursor: pointer; }
    :focus-visible { outline: 2px solid var(--synrank-accent, var(--link)); outline-offset: 2px; }
    p, small { color: var(--synrank-muted, var(--muted)); margin: 0; display: block; }
    .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); }`;

  // Document values are inserted as text nodes or validated URLs, never as markup.
  const createElement = (tag, attributes, ...children) => {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };

  const toHttpUrl = (value) => {
    try {
      const url = new URL(value, location.href);
      return typeof value === "string" && value.trim() && /^https?:$/.test(url.protocol) ? url.href : null;
    } catch {
      return null;
    }
  };

  class SimilarDocumentsElement extends HTMLElement {
    static observedAttributes = ["index", "doc-id", "text", "key", "api", "size", "filters", "recent", "method", "lang", "heading", "title-field", "url-field", "url-template"];
    #heading = createElement("h2", { id: "heading", part: "heading" });
    #list = createElement("ol", { part: "list", role: "list" });
    #status = createElement("p", { role: "status", part: "status" });
    #retryButton = createElement("button", { type: "button", part: "retry", hidden: "" });
    #abortController = null;
    #isLoadQueued = false;

    constructor() {
      super();
      const root = this.attachShadow({ mode: "open" });
      const sheet = new CSSStyleSheet(); // Unlike a <style>, this passes a strict Content-Security-Policy.
      sheet.replaceSync(STYLE);
      root.adoptedStyleSheets = [sheet];
      root.append(createElement("section", { part: "box", "aria-labelledby": "heading" }, this.#heading, this.#list, this.#status, this.#retryButton));
      this.#heading.tabIndex = -1;
      this.#retryButton.onclick = () => {
        this.#heading.focus(); // Loading hides the focused retry button.
        this.#loadHits();
      };
    }

    connectedCallback() {
      this.attributeChangedCallback();
    }

    disconnectedCallback() {
      this.#abortController?.abort();
    }

    attributeChangedCallback() {
      if (this.#isLoadQueued) return;
      this.#isLoadQueued = true; // Coalesces synchronous attribute changes into one request.
      queueMicrotask(() => {
        this.#isLoadQueued = false;
        if (this.isConnected) this.#loadHits();
      });
    }

    get #messages() {
      return /^zh/i.test(this.closest("[lang]")?.lang || navigator.language) ? MESSAGES.zh : MESSAGES.en;
    }

    #renderState(state, items = []) {
      const messages = this.#messages;
      this.setAttribute("state", state);
      this.#heading.textContent = this.getAttribute("heading") ?? messages.heading;
      this.#list.replaceChildren(...items);
      this.#list.ariaBusy = state === "loading";
      this.#status.textContent = state === "loaded" ? `${items.length} ${messages.loaded}` : messages[state];
      this.#status.className = state === "loaded" ? "unseen" : "";
      this.#retryButton.textContent = messages.retry;
      this.#retryButton.hidden = state !== "error";
    }

    async #loadHits() {
      this.#abortController?.abort();
      const abortController = (this.#abortController = new AbortController());
      const timer = setTimeout(() => abortController.abort("timeout"), TIMEOUT_MS);
      this.#renderState("loading");
      try {
        const hits = await this.#fetchHits(abortController.signal);
        this.#renderState(hits.length ? "loaded" : "empty", hits.map((hit) => this.#renderHit(hit)));
        this.dispatchEvent(new CustomEvent("synrank-load", { detail: { hits }, bubbles: true }));
      } catch (error) {
        if (abortController.signal.aborted && abortController.signal.reason !== "timeout") return;
        this.#renderState("error");
        this.dispatchEvent(new CustomEvent("synrank-error", { detail: { message: String(error.message ?? error) }, bubbles: true }));
      } finally {
        clearTimeout(timer);
      }
    }

    async #fetchHits(signal) {
      const getAttribute = (name) => this.getAttribute(name);
      if (!getAttribute("doc-id") && !getAttribute("text")) return [];
      const apiUrl = getAttribute("api") ? new URL(getAttribute("api").replace(/\/*$/, "/"), location.href) : defaultApiUrl;
      const url = new URL(`v1/indexes/${encodeURIComponent(getAttribute("index"))}/similar`, apiUrl);
      if (getAttribute("key")) url.searchParams.set("key", getAttribute("key"));
      const options = { size: Number(getAttribute("size") ?? 5) };
      if (getAttribute("method")) options.method = getAttribute("method");
      if (getAttribute("filters")) options.filters = JSON.parse(getAttribute("filters"));
      if (getAttribute("recent")) {
        const [field, days = 30] = getAttribute("recent").split(":");
        options.boost = [{ field, half_life_days: Number(days) }];
      }
      // A request by doc-id is a GET, which a CDN can cache and which needs no CORS preflight.
      let init = { method: "POST", body: JSON.stringify({ ...options, text: getAttribute("text") }) };
      if (getAttribute("doc-id")) {
        init = {};
        for (const [name, value] of Object.entries({ id: getAttribute("doc-id"), ...options })) {
          url.searchParams.set(name, typeof value === "object" ? JSON.stringify(value) : value);
        }
      }
      const response = await fetch(url, { ...init, signal, credentials: "omit" });
      const body = await response.json();
      if (body.error?.field === "id" && response.status === 404) return []; // The doc-id is not indexed yet.
      if (!response.ok) throw new Error(body.error?.message ?? response.status);
      return body.hits;
    }

    #renderHit({ id, document: fields, shared }) {
      const getField = (name) => fields[Object.keys(fields).find((key) => key.toLowerCase() === name.toLowerCase())];
      const titleFields = [this.getAttribute("title-field") ?? "title", ...TITLE_FIELDS];
      const codePoints = [...String(titleFields.map(getField).find(Boolean) ?? id)];
      const title = codePoints.length > 120 ? codePoints.slice(0, 119).join("") + "…" : codePoints.join("");
      const template = this.getAttribute("url-template");
      const href = toHttpUrl(template ? template.replaceAll("{id}", encodeURIComponent(id)) : getField(this.getAttribute("url-field") ?? "url"));
      const item = createElement("li", { part: "item" }, href ? createElement("a", { href, part: "link" }, title) : title);
      if (shared?.length) item.append(createElement("small", { part: "shared" }, shared.join(" · ")));
      return item;
    }
  }

  customElements.define("synrank-similar", SimilarDocumentsElement);
})();
