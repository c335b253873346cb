// Each view's address: #/VIEW/ID?VALUES. It holds all that the view needs to be shown again.

import { query } from "./api.js";

/** @typedef {import("./api.js").Values} Values */

/** @returns {Route} */
export function currentRoute() {
  const address = new URL(`view:/${location.hash.replace(/^#\/*/, "")}`);
  const [view, id = ""] = address.pathname.slice(1).split("/");
  return { view: view || "people", id, values: Object.fromEntries(address.searchParams) };
}

/** @param {string} view @param {string | null} [id] @param {Values} [values] */
export const addressOf = (view, id, values = {}) =>
  `#/${view}${id ? `/${encodeURIComponent(id)}` : ""}${query(values)}`;

/** The present address with some values changed. @param {Values} changes */
export function changed(changes) {
  const { view, id, values } = currentRoute();
  return addressOf(view, id, { ...values, ...changes });
}

/** @param {string} address */
export function go(address) {
  location.hash = address;
}

/** Change values with no step for Back. The view is not loaded again. @param {Values} changes */
export function amend(changes) {
  history.replaceState(null, "", changed(changes));
}
