// The pairs that link is least sure of, answered with one key each.

import { acting, page, tell } from "../base/acting.js";
import { addressOf, changed } from "../base/address.js";
import { get, post } from "../base/api.js";
import { find, h } from "../base/dom.js";
import { when, where, who } from "../base/words.js";
import { strip } from "../parts/cards.js";
import { dayAndCamera, dayField, filters, inCamera } from "../parts/filters.js";

const CROPS = 4;
const NOTICED = 1000; // milliseconds that it takes to see that the pair is another

/** The changes that were made here. @type {Set<number | undefined>} */
const answers = new Set();
let pair = "";
let swappedAt = 0;

/** @param {Route} route @returns {Promise<Queue>} */
export const load = (route) =>
  get("review", { ...dayAndCamera(route.values.day, route), skip: route.values.skip, count: 1 });

/** @param {Queue} queue @param {Route} route @param {Summary} gallery */
export function draw({ questions: [question], crops }, route, gallery) {
  const skipped = Number(route.values.skip) || 0;
  const title = h("div.title", null,
    h("h1", null, question ? "Is this one person?" : "Nothing to review"),
    filters(dayField(route.values.day ?? "", gallery), inCamera(route, gallery)));
  if (!question) {
    return [title, h("p.empty", null, "No pair of tracks is in doubt. ",
      skipped > 0 && h("a", { href: changed({ skip: null }) }, "Go back to those you skipped."))];
  }
  const { a, b, joined, score } = question;
  const answer = (/** @type {boolean} */ same) => acting("answer", async () => {
    await post("judgements", { a: a.id, b: b.id, same });
    answers.add((await get("gallery")).undo?.number);
  });
  return [
    title,
    h("div.pair", null, [a, b].map((entry) => h("section.panel", { key: entry.id, "data-id": entry.id },
      strip(entry.id, Math.min(crops[entry.id] ?? 0, CROPS)),
      h("p", null, h("a", { href: addressOf("person", entry.linked) }, h("b", null, who(entry)))),
      h("p.muted", null, `${where(entry)} · ${when(entry)} · `, h("a", { href: addressOf("entry", entry.id) }, "Play"))))),
    h("div.answers", null,
      h("button.confirm", { "aria-keyshortcuts": "y", onclick: answer(true) }, "Same", h("kbd", null, "Y")),
      h("button.reject", { "aria-keyshortcuts": "n", onclick: answer(false) }, "Different", h("kbd", null, "N")),
      h("a.button", { "aria-keyshortcuts": "s", href: changed({ skip: skipped + 1 }) }, "Skip", h("kbd", null, "S"))),
    h("p.muted.centred", null,
      `They are linked as ${joined ? "one person" : "two people"}, with a score of ${score.toFixed(2)}. `,
      "U undoes the last answer."),
  ];
}

/** @param {Queue} queue @param {Route} _ @param {boolean} isUnasked */
export function shown({ questions: [question] }, _, isUnasked) {
  const before = pair;
  pair = question ? `${question.a.id} ${question.b.id}` : "";
  if (!isUnasked || !before || pair === before) return;
  swappedAt = Date.now();
  tell("The gallery was changed elsewhere, so this is another pair.");
}

/** A key that is held down gives one answer. @param {KeyboardEvent} event */
export function onKey({ key, repeat }) {
  const own = key.toLowerCase();
  if (repeat || find("main").ariaBusy === "true" || Date.now() < swappedAt + NOTICED) return;
  if (/^[yns]$/.test(own)) find(`[aria-keyshortcuts=${own}]`)?.click();
  else if (own === "u" && answers.has(page.gallery?.undo?.number)) find("#undo").click();
  else if (own === "u") tell("The latest change is not an answer of yours, so it stays.");
}
