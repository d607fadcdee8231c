// DOM helpers. Document text is inserted only as text nodes.

export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&#x27;": "'" };
const unescapeHtml = (text) => text.replace(/&(?:lt|gt|amp|quot|#x27);/g, (entity) => ENTITIES[entity]);

// A highlight is escaped text with <mark> tags, so it is split on those and never parsed as HTML.
export function renderHighlight(highlight) {
  const segments = highlight.split(/<mark( class="synonym")?>(.*?)<\/mark>/s);
  return segments.map((segment, position) => {
    if (position % 3 === 1) return null;
    return position % 3 ? createElement("mark", { class: segments[position - 1] ? "synonym" : null }, unescapeHtml(segment)) : unescapeHtml(segment);
  });
}

export const renderBar = (fraction) => createElement("span", { class: "bar", "aria-hidden": "true" }, createElement("i", { style: `width:${Math.round(100 * fraction)}%` }));

export const renderNotice = (message, kind = "") => createElement("p", { class: `notice ${kind}`, role: kind === "error" ? "alert" : null }, message);

// Returns a container that shows `placeholder` until the promise `content` settles, so a slow request blocks no other section.
export function renderAsync(content, placeholder = "…") {
  const container = createElement("div", { "aria-busy": "true" }, createElement("p", { class: "muted" }, placeholder));
  content
    .then((children) => container.replaceChildren(...createElement("div", {}, children).childNodes))
    .catch((error) => container.replaceChildren(renderNotice(error.message, "error")))
    .finally(() => container.removeAttribute("aria-busy"));
  return container;
}
