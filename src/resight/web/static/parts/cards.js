// People and entries as cards.

import { addressOf, changed } from "../base/address.js";
import { url } from "../base/api.js";
import { h } from "../base/dom.js";
import { cameraName, count, stretchOf, when, where } from "../base/words.js";

/** @param {string} entry @param {number} [number] */
export function crop(entry, number = 0) {
  const src = url(`entries/${entry}/crop`, { number: number || null });
  return h("img.crop", { key: src, loading: "lazy", alt: "", draggable: "false", src });
}

/** All of an entry's crops. @param {string} entry @param {number} crops */
export const strip = (entry, crops) =>
  h("div.strip", null, Array.from({ length: crops }, (_, number) => crop(entry, number)));

/** @param {string} id @param {string} label */
export const tick = (id, label) =>
  h("label.ticking", null, h("input.tick", { type: "checkbox", value: id, "aria-label": label }));

/** @param {Card} person @param {Child} [corner] */
export const personCard = (person, corner) => h("li.card", { key: person.id, "data-id": person.id },
  h("a", { href: addressOf("person", person.id) },
    crop(person.entry),
    h("b", { class: !person.name && "id" }, person.name ?? person.id),
    h("span.muted", null, person.first && person.last && stretchOf(person.first, person.last)),
    h("span.muted", null,
      [count(person.entries, "sighting"), ...person.cameras.map(cameraName)].join(" · "))),
  corner);

/** A crop that leads to its video. @param {Entry} entry @param {Child} [title] @param {Child} [more] */
export const entryCard = (entry, title, more) => h("li.card", { key: entry.id, "data-id": entry.id },
  h("a", { href: addressOf("entry", entry.id), class: entry.track !== null && !entry.path.startsWith("live:") && "plays" },
    crop(entry.id),
    title,
    h("span.muted", null, where(entry)),
    h("span.muted", null, when(entry))),
  more);

/** @param {number} page @param {number} pages */
export const pager = (page, pages) => (pages > 1 || page > 1) && h("nav.pager", { "aria-label": "Pages" },
  page > 1 && h("a.button", { key: "previous", href: changed({ page: Math.min(page - 1, pages) }), onclick: toTop }, "Previous"),
  h("span", null, `Page ${page.toLocaleString()} of ${pages.toLocaleString()}`),
  page < pages && h("a.button", { key: "next", href: changed({ page: page + 1 }), onclick: toTop }, "Next"));

const toTop = () => scrollTo(0, 0);

/** @param {Route} route */
export const pageOf = (route) => Math.max(1, Math.floor(Number(route.values.page)) || 1);
