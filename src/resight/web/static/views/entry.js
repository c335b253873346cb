// One track, played from its video, or one picture.

import { addressOf } from "../base/address.js";
import { get, url } from "../base/api.js";
import { h } from "../base/dom.js";
import { fileName, length, when, where, who } from "../base/words.js";
import { strip } from "../parts/cards.js";
import { Player } from "../parts/player.js";

/** @type {Player | null} */
let player = null;

/** @param {Route} route @returns {Promise<Playback>} */
export const load = (route) => get(`entries/${route.id}`);

export function leave() {
  player?.stop();
  player = null;
}

/** @param {Playback} track @param {Route} route @param {Summary} gallery */
export function draw(track, route, { revision }) {
  const { entry, problem } = track;
  if (problem) leave();
  else if (player) player.update(track, revision);
  else player = new Player(track, revision, parseFloat(route.values.at));
  const lasts = entry.end !== null && length(entry.end - (entry.start ?? 0));
  return [
    h("div.title", null,
      h("div", null,
        h("h1", null, who(entry)),
        h("p.muted", { title: entry.path },
          [...new Set([where(entry), when(entry), lasts, fileName(entry)])].filter(Boolean).join(" · "))),
      h("div.row", null,
        h("a.button", { href: addressOf("person", entry.linked ?? entry.id) }, "Timeline"),
        h("a.button", { href: addressOf("search", null, { entry: entry.id }) }, "Search"),
        player && h("a.button", { href: url(`entries/${entry.id}/video`), download: `${entry.id}.mp4` }, "Download"))),
    player?.element,
    problem && entry.track !== null && h("p.banner", { role: "status" }, problem),
    track.covered > 0 && h("p.muted", null, "A grey box covers someone who was forgotten."),
    h("h2", null, "Stored crops"),
    strip(entry.id, track.crops),
  ];
}

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isOnControl = event.target instanceof Element && event.target.matches("button, a, .viewport");
  if (event.key === "k" || (event.key === " " && !isOnControl)) player?.toggle();
  else if (event.key === "," || event.key === ".") player?.step(event.key === "," ? -1 : 1);
  else return;
  event.preventDefault();
}
