// Who was seen: a card each.

import { acting } from "../base/acting.js";
import { addressOf, changed, go } from "../base/address.js";
import { get, post } from "../base/api.js";
import { h, ticked } from "../base/dom.js";
import { count, dayName, dayOf, grouped, leftOut } from "../base/words.js";
import { pageOf, pager, personCard, tick } from "../parts/cards.js";
import { dayAndCamera, dayField, field, filters, inCamera } from "../parts/filters.js";

const SIZE = 36;

/** @param {Route} route @returns {Promise<Cards>} */
export function load(route) {
  const { day, name } = route.values;
  return get("people", { ...dayAndCamera(day, route), name, page: pageOf(route), size: SIZE });
}

/** @param {Cards} cards */
export const isChanging = (cards) => cards.total === 0;

/** @param {Cards} cards @param {Route} route @param {Summary} gallery */
export function draw({ people, total, untimed }, route, gallery) {
  if (!gallery.entries) return welcome(gallery);
  const { day = "", name } = route.values;
  const days = grouped(people, (person) => day || (person.last ? dayOf(person.last) : ""));
  return [
    h("div.title", null,
      h("h1", null, count(total, "person", "people")),
      filters(dayField(day, gallery), inCamera(route, gallery), field("Name or id", "name", "search", name))),
    gallery.unlinked > 0 && h("p.banner", null,
      h("span", null, `${count(gallery.unlinked, "track is", "tracks are")} not linked into people yet.`),
      gallery.writable && h("button.primary", { onclick: link }, "Link now")),
    h("p.muted", null, leftOut(untimed)),
    days.map(([date, own]) => h("section", { key: date },
      h("h2", null, date ? h("a", { href: changed({ day: date, page: null }) }, dayName(`${date}T12:00`)) : "Time unknown"),
      h("ol.cards", null, own.map((person) => personCard(person, tick(person.id, `Select ${person.name ?? person.id}`)))))),
    !total && !gallery.unlinked && h("p.empty", null, Object.keys(route.values).length
      ? "Nobody fits these filters."
      : ["Pictures become people when you name or confirm them. ", h("a", { href: "#/search" }, "Search for someone.")]),
    pager(pageOf(route), Math.ceil(total / SIZE)),
    h("div.selection", null, "The selected are one person:", h("button.primary", { onclick: merge }, "Merge")),
  ];
}

const link = acting("link", async () => {
  await post("link");
  go("#/add");
});

const merge = acting("merge", async () => {
  const people = ticked();
  if (people.length < 2) throw new Error("Select two or more people to merge.");
  /** @type {Timeline} */
  const merged = await post("people/merge", { people });
  go(addressOf("person", merged.id));
  return `Merged ${people.length} people.`;
});

/** @param {Summary} gallery */
function welcome({ folder }) {
  const quoted = /^[\w@%+=:,./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  const place = `--gallery ${quoted}`;
  return h("section.panel.welcome", null,
    h("h1", null, "Nobody is here yet"),
    h("p", null, "Add a video, and the people in it are found and shown here."),
    h("p", null, h("a.button.primary", { href: "#/add" }, "Add a video")),
    h("p", null, "For a folder of recordings, run this on the server:"),
    h("pre", null, `resight index recordings/ ${place}\nresight link ${place}`),
    h("p", null, "For a live camera:"),
    h("pre", null, `resight watch door=rtsp://… ${place}`));
}
