// Fields that narrow a view. Their values live in its address.

import { changed, go } from "../base/address.js";
import { h } from "../base/dom.js";
import { cameraName, dayOf, inUtc } from "../base/words.js";

let isPointing = false;
addEventListener("pointerdown", () => { isPointing = true; });
addEventListener("keydown", () => { isPointing = false; });

/** @param {import("../base/api.js").Values} changes */
export const narrow = (changes) => go(changed({ ...changes, page: null, skip: null }));

/** @param {string} name @returns {(event: {target: HTMLInputElement}) => void} */
const setting = (name) => ({ target }) => {
  if (isPointing && target.matches("select")) target.blur(); // or it would take the view's keys
  // A year counts as changed with its first digit.
  if (target.checkValidity()) narrow({ [name]: target.value });
};

/** @param {...Child} fields */
export const filters = (...fields) =>
  h("form.filters", { onsubmit: (/** @type {Event} */ event) => event.preventDefault() }, fields);

/** @param {string} label @param {string} name @param {string} type @param {string | undefined} value */
export function field(label, name, type, value) {
  const min = { date: "1900-01-01", "datetime-local": "1900-01-01T00:00" }[type];
  return h("label", { key: name }, label,
    h("input", { name, type, min, value, autocomplete: "off", onchange: setting(name) }));
}

/** @param {string} label @param {string} name @param {string} none @param {string[]} cameras @param {Route} route */
export function cameraField(label, name, none, cameras, route) {
  const value = route.values[name] ?? "";
  const options = [...new Set(["", ...cameras, value])].map((camera) =>
    h("option", { key: camera, value: camera }, camera ? cameraName(camera) : none));
  return h("label", { key: name }, label, h("select", { name, value, onchange: setting(name) }, options));
}

/** @param {Route} route @param {Summary} gallery */
export const inCamera = (route, gallery) =>
  gallery.cameras.length > 0 && cameraField("Camera", "in_camera", "All cameras", gallery.cameras, route);

/** @param {string} day "" for all of them @param {Summary} gallery @param {string} [all] its value */
export function dayField(day, { first, last }, all = "") {
  if (!first || !last) return null;
  const step = (/** @type {number} */ days) => dayOf(Date.parse(`${day}T12:00`) + days * 86_400_000);
  return h("div.joined", { key: "day" },
    field("Day", "day", "date", day),
    h("button.repeats", {
      type: "button", "aria-label": "Day before", disabled: !!day && day <= dayOf(first),
      onclick: () => narrow({ day: day ? step(-1) : dayOf(last) }),
    }, "‹"),
    h("button.repeats", {
      type: "button", "aria-label": "Day after", disabled: !day || day >= dayOf(last),
      onclick: () => narrow({ day: step(1) }),
    }, "›"),
    h("button", { type: "button", disabled: !day, onclick: () => narrow({ day: all }) }, "All days"));
}

/** The API's filter for a day and the address's camera. @param {string | undefined} day @param {Route} route */
export const dayAndCamera = (day, route) => ({
  since: day && inUtc(`${day}T00:00`),
  until: day && inUtc(`${day}T23:59`),
  in_camera: route.values.in_camera,
});
