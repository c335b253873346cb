// Talking to the server.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Values */

export const SILENT = "The server does not answer. Is resight serve still running?";

export class Refusal extends Error {
  /** @param {number} status @param {string | undefined} detail */
  constructor(status, detail) {
    super(detail ?? `The server failed (${status}).`);
    this.status = status;
  }
}

/** A query string of the values that are given, with its question mark. @param {Values} values */
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : "";
}

/** @param {string} path @param {Values} [values] */
export const url = (path, values = {}) => `api/${path}${query(values)}`;

/** @param {string} address @param {RequestInit} [options] */
export async function request(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(SILENT);
  });
  if (response.status === 401) location.reload(); // which brings the sign-in form
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).detail);
}

/** @param {string} path @param {Values} [values] @returns {Promise<any>} */
export const get = async (path, values) => (await request(url(path, values))).json();

/** @param {string} path @param {object} [body] a file, or JSON @returns {Promise<any>} */
export async function post(path, body = {}) {
  const isFile = body instanceof Blob;
  const response = await request(url(path), {
    method: "POST",
    body: isFile ? body : JSON.stringify(body),
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
  });
  return response.status === 204 ? null : response.json();
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof Refusal && error.status === status;
