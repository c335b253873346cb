// Each watched camera's state, and the people whom it saw last.

import { addressOf } from "../base/address.js";
import { get } from "../base/api.js";
import { h } from "../base/dom.js";
import { cameraName, count, moment } from "../base/words.js";
import { personCard } from "../parts/cards.js";

/** @returns {Promise<Watched[]>} */
export const load = () => get("live");

export const isChanging = () => true;

/** @param {Watched[]} cameras */
export function draw(cameras) {
  if (cameras.length) return [h("div.title", null, h("h1", null, "Live")), cameras.map(camera)];
  return h("section.empty", null,
    h("h1", null, "No camera is watched"),
    h("p", null, "Run this on the server, with this gallery's folder:"),
    h("pre", null, "resight watch door=rtsp://… --gallery FOLDER"));
}

/** @param {Watched} watched */
function camera({ status, people }) {
  const { state, reason, since, present } = status;
  return h("section.panel.camera", { key: status.camera, "data-camera": status.camera },
    h("div.row", null,
      h("h2", null, h("a", { href: addressOf("people", null, { in_camera: status.camera }) }, cameraName(status.camera))),
      h("span.badge", { class: state }, state),
      h("span.muted", null, [
        `since ${moment(1000 * since)}`, reason,
        state === "connected" && `${count(present.length, "person", "people")} in view`,
      ].filter(Boolean).join(" · "))),
    people.length
      ? h("ol.cards.one-line", null, people.map((person) =>
        personCard(person, present.includes(person.id) && h("span.badge.connected.corner", null, "in view"))))
      : h("p.muted", null, "Nobody in the last 24 hours."));
}
