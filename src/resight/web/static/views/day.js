// The report's figures and plots, for a day or for everything.

import { addressOf } from "../base/address.js";
import { get, messageOf, url } from "../base/api.js";
import { h } from "../base/dom.js";
import { cameraName, clock, count, dayName, dayOf, length } from "../base/words.js";
import { dayAndCamera, dayField, filters, inCamera, narrow } from "../parts/filters.js";
import { dwellPlot, overTime } from "../parts/plots.js";

const LISTED = 20;

/** @typedef {{day: string, figures?: Figures, problem?: string}} Data */

/** @param {string} day @param {Route} route */
const asked = (day, route) => ({ ...dayAndCamera(day, route), without_named: route.values.without_named });

/** By default, the latest day. @param {Route} route @param {Summary} gallery @returns {Promise<Data>} */
export async function load(route, { last }) {
  const given = route.values.day ?? (last ? dayOf(last) : "all"), day = given === "all" ? "" : given;
  try {
    return { day, figures: await get("report", asked(day, route)) };
  } catch (error) {
    return { day, problem: messageOf(error) };
  }
}

/** @param {Data} data */
export const isChanging = ({ figures }) => !!figures?.as_of;

/** @param {Data} data @param {Route} route @param {Summary} gallery */
export function draw({ day, figures, problem }, route, gallery) {
  const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) => narrow({ without_named: target.checked });
  return [
    h("div.title", null,
      h("h1", null, Date.parse(day) ? dayName(`${day}T12:00`) : "All days"),
      filters(dayField(day, gallery, "all"), inCamera(route, gallery),
        h("label.inline", null, h("input", { type: "checkbox", checked: !!route.values.without_named, onchange }), "Without the named"))),
    problem && h("p.banner", { role: "alert" }, problem),
    figures && (figures.report.people ? sections(figures.report) : h("p.empty", null, "Nobody was seen.")),
    figures && h("div.row", null,
      h("a.button", { href: url("report/file", asked(day, route)), download: true }, "Export report"),
      h("a.button", { href: url("report/file", { ...asked(day, route), form: "csv" }), download: true }, "Visits as CSV"),
      figures.as_of && h("span.muted", null, `As of ${clock(figures.as_of)}.`)),
  ];
}

/** @param {DayReport} report */
function sections(report) {
  const { came_back: returns, routes, dwell } = report;
  const range = report.looser === null || report.stricter === null
    ? "Counting at other thresholds…"
    : `${report.looser.toLocaleString()} with a looser threshold, ${report.stricter.toLocaleString()} with a stricter`;
  return [
    h("dl.figures", null,
      figure("People", report.people, [range, report.glimpses > 0 && `. ${report.glimpses.toLocaleString()} more only glimpsed`]),
      figure("Visits", report.visits, report.untimed_visits > 0 && `${report.untimed_visits.toLocaleString()} without a known time`),
      figure("Came back", returns.length, report.left_out > 0 && `${count(report.left_out, "named person is", "named people are")} left out`)),
    report.periods.length > 0 && panel("When they came", overTime(report)),
    panel("How long they stayed", dwellPlot(dwell), table(
      ["Place", "People", "Visits", "Median", "Nine in ten within", "Longest"],
      dwell.map((place) => [
        [cameraName(place.camera), place.zone].filter(Boolean).join(": "), place.people, place.visits,
        length(place.median), length(place.p90), length(place.longest),
      ]))),
    h("div.columns", null,
      panel("Routes", routes.length ? table(
        ["From", "To", "Walks", "People", "Usual time"],
        routes.slice(0, LISTED).map((own) => [cameraName(own.origin), cameraName(own.destination), own.walks, own.people, length(own.median)]),
      ) : h("p.muted", null, "Nobody went from one camera to another."), rest(routes)),
      panel("Who came back", returns.length ? table(
        ["Person", "Times", "Longest away"],
        returns.slice(0, LISTED).map((own) => [
          h("a", { href: addressOf("person", own.person) }, own.name ?? own.person), own.times, length(own.longest_away),
        ]),
      ) : h("p.muted", null, "Nobody."), rest(returns))),
  ];
}

/** @param {string} title @param {number} value @param {Child} remark */
const figure = (title, value, remark) => h("div.panel", null,
  h("dt", null, title), h("dd", null, value.toLocaleString()), h("dd.muted", null, remark));

/** @param {string} title @param {...Child} content */
const panel = (title, ...content) => h("section.panel", { key: title }, h("h2", null, title), content);

/** @param {unknown[]} rows */
const rest = (rows) => rows.length > LISTED && h("p.muted", null, `The first ${LISTED} of ${rows.length.toLocaleString()}.`);

/** @param {string[]} header @param {Child[][]} rows */
const table = (header, rows) => h("div.scrolls", { tabindex: 0 }, h("table", null,
  h("thead", null, h("tr", null, header.map((title) => h("th", null, title)))),
  h("tbody", null, rows.map((cells) => h("tr", null, cells.map((cell) => h("td", null, cell)))))));
