// The bar above every view.

import { undoing } from "../base/acting.js";
import { h } from "../base/dom.js";
import { count } from "../base/words.js";

const TABS = { people: "People", search: "Search", review: "Review", live: "Live", day: "Day", add: "Add" };

/** @param {Route} route @param {Summary | null} gallery */
export function header(route, gallery) {
  const current = ["person", "entry"].includes(route.view) ? "people" : route.view;
  return [
    h("a.brand", { href: "#/people" }, "resight"),
    h("nav", null, Object.entries(TABS).map(([view, title]) =>
      h("a", { href: `#/${view}`, "aria-current": view === current ? "page" : null }, title))),
    h("span.muted", { id: "summary" },
      gallery && count(gallery.entries, "entry", "entries"),
      gallery && !gallery.writable && ", read-only"),
    h("button", { id: "undo", disabled: !gallery?.undo, onclick: gallery?.undo && undoing(gallery.undo) },
      `Undo ${gallery?.undo?.kind ?? ""}`),
  ];
}
