// One person: their timeline across cameras, where they are named, merged, split and forgotten.

import { acting } from "../base/acting.js";
import { addressOf, changed, go } from "../base/address.js";
import { get, post } from "../base/api.js";
import { h, ticked } from "../base/dom.js";
import { count, dayName, dayOf, fileName, grouped, length, when, where, who } from "../base/words.js";
import { crop, entryCard, pageOf, pager, tick } from "../parts/cards.js";
import { askToForget } from "../parts/forget.js";
import { lanes } from "../parts/plots.js";

const SIZE = 60, LOOK_ALIKES = 12;

/** @typedef {{person: Timeline, alike: Match[] | null}} Data */

/** @param {Route} route @returns {Promise<Data>} */
export async function load(route) {
  /** @type {Timeline} */
  const person = await get(`people/${route.id}`);
  if (!route.values.merge) return { person, alike: null };
  /** @type {Inquiry} */
  const found = await get("find", { entry: longest(person).id, top: LOOK_ALIKES + 1, each: 1 });
  const best = found.groups.map((group) => group.matches[0]);
  return { person, alike: best.filter((match) => !person.id || match.linked !== person.id) };
}

/** @param {Entry} entry */
const lasts = (entry) => (entry.end ?? 0) - (entry.start ?? 0);

/** @param {Timeline} person */
const longest = (person) => person.entries.reduce((a, b) => (lasts(b) > lasts(a) ? b : a));

/** @param {Data} data @param {Route} route */
export function draw({ person, alike }, route) {
  const { entries } = person, key = person.id ?? entries[0].id, title = person.name ?? person.id ?? "Not linked";
  const page = pageOf(route), places = new Set(entries.map(where));
  const latestDayFirst = grouped(entries, (entry) => (entry.time ? dayOf(entry.time) : `in ${entry.path}`))
    .sort(([a], [b]) => +a.startsWith("in ") - +b.startsWith("in ") || b.localeCompare(a));
  const listed = new Set(latestDayFirst.flatMap(([, own]) => own).slice((page - 1) * SIZE, page * SIZE));
  const everything = person.id ? { person: person.id } : { ids: [key] };
  return [
    h("section.panel.profile", null,
      crop(longest(person).id),
      h("div", null,
        h("h1", null, title),
        h("p.muted", null, [
          person.name && person.id, count(entries.length, "sighting"),
          person.visits && count(person.visits, "visit"), count(places.size, "place"),
        ].filter(Boolean).join(" · ")),
        h("form.row", { onsubmit: naming(person, key) },
          h("input", { name: "name", "aria-label": "Name", placeholder: "Name", maxlength: 200, autocomplete: "off", value: person.name }),
          h("button.primary", null, "Save name")),
        h("div.row", null,
          h("a.button", { href: addressOf("search", null, { entry: longest(person).id }) }, "Search"),
          h("a.button", { href: changed({ merge: alike ? null : 1 }), "aria-expanded": !!alike }, "Merge with…"),
          h("button.danger", { onclick: () => askToForget(`Forget ${title}?`, "forget", everything, () => go("#/people")) }, "Forget…")))),
    alike && merging(key, alike),
    latestDayFirst.map(([day, own]) => stretch(day, own, own.filter((entry) => listed.has(entry)))),
    pager(page, Math.ceil(entries.length / SIZE)),
    h("div.selection", null,
      "The selected sightings:",
      h("button.primary", { onclick: split }, "Split off"),
      h("button.danger", { onclick: () => askToForget("Forget these sightings?", "forget", { ids: ticked() }) }, "Forget…")),
  ];
}

/** A day, or a video without a time. @param {string} day @param {Entry[]} all @param {Entry[]} listed */
const stretch = (day, all, listed) => listed.length > 0 && h("section", { key: day },
  h("h2", null, all[0].time ? dayName(all[0].time) : `${fileName(all[0])}, time unknown`),
  lanes(all),
  h("ol.cards", null, listed.map((entry) => entryCard(entry,
    h("b", null, entry.track === null ? "Picture" : length(lasts(entry)), entry.guess && h("span.badge", null, "guess")),
    tick(entry.id, `Select ${where(entry)}, ${when(entry)}`)))));

/** @param {Timeline} person @param {string} key */
const naming = (person, key) => acting("name", async (/** @type {{target: HTMLFormElement}} */ { target }) => {
  const name = `${new FormData(target).get("name")}`.trim() || null;
  if (name === person.name) return;
  /** @type {Timeline} */
  const named = await post("people/name", { person: key, name });
  const joined = named.entries.length > person.entries.length ? ", and joined with the other of that name" : "";
  return name ? `Named ${named.name}${joined}.` : "The name is taken away.";
});

const split = acting("split", async () => {
  const ids = ticked();
  await post("people/split", { ids });
  return `${count(ids.length, "sighting is", "sightings are")} now someone else.`;
});

/** @param {string} key @param {Match[]} alike */
function merging(key, alike) {
  const merge = async (/** @type {string} */ other) => {
    await post("people/merge", { people: [key, other] });
    return "Merged.";
  };
  const typed = acting("merge", ({ target }) => merge(`${new FormData(target).get("other")}`.trim()));
  return h("section.panel", { key: "merging" },
    h("div.title", null,
      h("h2", null, "Those who look most alike"),
      h("form.row", { onsubmit: typed },
        h("input", { name: "other", "aria-label": "Another's name or id", placeholder: "Another's name or id", required: true, autocomplete: "off" }),
        h("button", null, "Merge"))),
    h("ol.cards", null, alike.map((match) => entryCard(match,
      h("b", null, `${who(match)} · ${match.score.toFixed(2)}`),
      h("button", { onclick: acting("merge", () => merge(match.linked ?? match.id)) }, "Same person")))));
}
