// The HTTP API client.

export async function requestJson(path, body) {
  const key = sessionStorage.getItem("synrank-key");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
  });
  const result = await response.json();
  if (!response.ok) throw Object.assign(new Error(result.error.message), { status: response.status });
  return result;
}

export const requestIndexAction = (index, action, body) => requestJson(`indexes/${encodeURIComponent(index)}/${action}`, body);

// The server resolves these aliases to each document's field names.
export const DISPLAY_FIELDS = ["title", "text", "label", "predicted_label"];

export const truncateText = (text, maxLength) => ([...text].length > maxLength ? [...text].slice(0, maxLength).join("") + "…" : text);

export const getHitTitle = (hit) => truncateText(String(hit.document.title || hit.document.text || hit.id), 60);
