// Talking to the server, and wording what it returns. Everything goes into the page as text.

export const $ = (selector, within = document) => within.querySelector(selector);
export const clone = (selector) => $(selector).content.firstElementChild.cloneNode(true);
export const cropUrl = (id) => `api/entries/${id}/crop`;

export async function api(path, body) {
  const json = body !== undefined && !(body instanceof Blob);
  const options = body === undefined ? {} : {
    method: "POST",
    body: json ? JSON.stringify(body) : body,
    headers: { "Content-Type": json ? "application/json" : "application/octet-stream" },
  };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is resight serve still running?");
  });
  if (response.status === 204) return null;
  const value = await response.json().catch(() => ({}));
  if (response.ok) return value;
  throw new Error(value.detail?.[0]?.msg ?? value.detail ?? `The server failed (${response.status}).`);
}

/** Wrap a handler so that its failure shows in an alert. */
export const reporting = (selector, handler) => async (...values) => {
  const alert = $(selector);
  alert.hidden = true;
  try {
    await handler(...values);
  } catch (error) {
    alert.textContent = error.message;
    alert.hidden = false;
  }
};

export const when = (entry) => entry.time
  ? new Date(entry.time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })
  : `${entry.start.toFixed(1)} s into the video`;

export const where = (entry) => [
  entry.camera && `Camera ${entry.camera}`,
  entry.path.split(/[\\/]/).pop() + (entry.track === null ? "" : ` #${entry.track}`),
].filter(Boolean).join(" · ");
