// Plots, made of plain elements so that they follow the page's width and colours.

import { addressOf } from "../base/address.js";
import { h } from "../base/dom.js";
import { cameraName, clock, dayOf, grouped, length, minute, position, shortDay, when, where } from "../base/words.js";

const percent = (/** @type {number} */ share) => `${100 * share}%`;
const TICKS = [0, 0.5, 1];

/** @param {string[]} labels */
const axis = (labels) => h("div.axis", null, labels.map((label) => h("span", null, label)));

/** @param {string} dark @param {string} light */
const legend = (dark, light) =>
  h("p.legend.muted", null, h("i.dark"), dark, h("i"), light);

/** A lane for each camera, with a mark for each entry. They share one clock. @param {Entry[]} entries */
export function lanes(entries) {
  const begins = (/** @type {Entry} */ entry) => (entry.time ? Date.parse(entry.time) / 1000 : entry.start ?? 0);
  const ends = (/** @type {Entry} */ entry) => begins(entry) + (entry.end ?? 0) - (entry.start ?? 0);
  const first = begins(entries[0]), span = entries.reduce((last, entry) => Math.max(last, ends(entry)), first) - first;
  if (!span) return null;
  const places = grouped(entries, (entry) => cameraName(entry.camera));
  places.sort(([a], [b]) => a.localeCompare(b, [], { numeric: true }));
  const label = (/** @type {number} */ seconds) => (entries[0].time ? clock(1000 * seconds) : position(seconds));
  return h("div.panel.lanes", null,
    places.map(([place, own]) => [
      h("span", null, place),
      h("div.lane", null, own.map((entry) => h("a", {
        href: addressOf("entry", entry.id), title: `${where(entry)}, ${when(entry)}`, tabindex: -1,
        style: `left: ${percent((begins(entry) - first) / span)}; width: ${percent((ends(entry) - begins(entry)) / span)}`,
      }))),
    ]),
    h("span"),
    axis(TICKS.map((share) => label(first + share * span))));
}

/** @param {DayReport} report */
export function overTime({ periods, period_seconds: step }) {
  const most = Math.max(...periods.map((period) => period.seen));
  const first = Date.parse(periods[0].start), span = 1000 * step * periods.length;
  const time = step < 60 ? clock : minute, isOneDay = dayOf(first) === dayOf(first + span - 1);
  const label = (/** @type {number | string} */ at) =>
    [!isOneDay && shortDay(at), step < 86_400 && time(at)].filter(Boolean).join(" ");
  return [
    h("p.muted", null, `People in each ${length(step)}, ${most.toLocaleString()} at most.`),
    h("div.columns-plot", { role: "img", "aria-label": "People in view over time" }, periods.map((period) =>
      h("div.bar", { title: `${label(period.start)}: ${period.seen} in view, ${period.new} new`, style: `height: ${percent(period.seen / most)}` },
        h("div.dark", { style: `height: ${percent(period.new / (period.seen || 1))}` })))),
    axis(TICKS.map((share) => label(first + share * span))),
    legend("for the first time", "in view"),
  ];
}

/** @param {DayReport["dwell"]} places */
export function dwellPlot(places) {
  const most = Math.max(...places.map((place) => place.p90)) || 1;
  return [
    h("div.lanes", { role: "img", "aria-label": "The length of a visit in each place" },
      places.map((place) => [
        h("span", null, [cameraName(place.camera), place.zone].filter(Boolean).join(": ")),
        h("div", null, h("div.bar", { style: `width: ${percent(place.p90 / most)}` },
          h("div.dark", { style: `width: ${percent(place.median / (place.p90 || 1))}` }))),
      ]),
      h("span"),
      axis(TICKS.map((share) => length(share * most)))),
    legend("half stay less", "nine in ten stay less"),
  ];
}
