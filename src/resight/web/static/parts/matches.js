// A search's matches by person, where they are confirmed or rejected.

import { acting, page } from "../base/acting.js";
import { addressOf, amend, changed, currentRoute } from "../base/address.js";
import { post, url } from "../base/api.js";
import { h } from "../base/dom.js";
import { count, leftOut, who } from "../base/words.js";
import { entryCard } from "./cards.js";

const MORE_PEOPLE = 12, MORE_MATCHES = 48;
const VERDICTS = { same: "Likely in the gallery.", unknown: "No match is sure enough.", different: "" };

/** @param {Inquiry} found @param {import("../base/api.js").Values} asked @param {Summary} gallery */
export function matches(found, asked, gallery) {
  const { groups } = found, listed = groups.flatMap((group) => group.matches).length;
  const more = (/** @type {import("../base/api.js").Values} */ changes) => () => {
    amend(changes);
    page.refresh();
  };
  return [
    h("div.title", null,
      h("p", { id: "basis", role: "status" }, basis(found, gallery)),
      listed > 0 && h("div.row", null,
        h("a.button", { href: url("find/report", asked), download: true }, "Export report"),
        h("a.button", { href: url("find/report", { ...asked, form: "csv" }), download: true }, "CSV"))),
    asked.person && h("p", null, h("a", { href: changed({ person: null, each: null }) }, "‹ Everyone's matches")),
    h("ol.groups", null, groups.map(({ matches: own, has_more }) => {
      const person = own[0].linked ?? own[0].id;
      return h("li.group", { key: person },
        h("h2", null,
          h("a", { href: addressOf("person", person) }, own[0].person ?? who(own[0])),
          has_more && !asked.person && h("a.muted", { href: changed({ person, each: MORE_MATCHES }) }, "All their matches")),
        h("ol.cards", null, own.map((match) => card(match, found))),
        has_more && asked.person && h("button", { onclick: more({ each: listed + MORE_MATCHES }) }, "More matches"));
    })),
    found.has_more && h("p.pager", null, h("button", { onclick: more({ top: groups.length + MORE_PEOPLE }) }, "More people")),
    h("p.muted", null, "A match is a lead for a person to check.",
      !found.entry && " While it has a judgement, the crop is stored in the gallery."),
  ];
}

/** @param {Inquiry} found @param {Summary} gallery */
function basis({ groups, verdict, threshold, searched, untimed, judged }, { false_match_rate: rate, model_cameras }) {
  const confirmed = Object.values(judged).filter(Boolean).length, entries = count(searched, "entry", "entries");
  const { picture, camera, entry } = currentRoute().values;
  return [
    groups.length ? verdict && VERDICTS[verdict] : "No entry fits the filters.",
    threshold !== null && rate
      ? `The threshold is ${threshold.toFixed(3)}, for ${+(100 * rate).toPrecision(3)}% false matches among the ${entries} searched.`
      : `${entries} searched. There is no threshold, and so no verdict, until you run resight calibrate.`,
    confirmed > 0 && `Scores are means over the query and ${count(confirmed, "confirmed match", "confirmed matches")}.`,
    leftOut(untimed),
    picture && !entry && !camera && model_cameras.length > 0 && "Say which camera took the picture for better scores.",
  ].filter(Boolean).join(" ");
}

/** @param {Match} match @param {Inquiry} found */
function card(match, { judged }) {
  const { entry, picture, box, camera } = currentRoute().values;
  const button = (/** @type {boolean} */ same, /** @type {string} */ label, /** @type {string} */ sign) => {
    const isPressed = judged[match.id] === same, judgement = { b: match.id, same: isPressed ? null : same };
    const onclick = acting(`judge ${match.id}`, async () => {
      if (entry) return post("judgements", { a: entry, ...judgement });
      const { entry: kept } = await post(`pictures/${picture}/judgements`, { box, camera, ...judgement });
      const now = currentRoute().values;
      if (now.picture === picture && now.box === box) amend({ kept }); // which outlasts the picture
    });
    return h("button", { class: label.toLowerCase(), "aria-label": label, title: label, "aria-pressed": isPressed, onclick }, sign);
  };
  return entryCard(match,
    h("b", null, match.score.toFixed(3), match.verdict && h("span.badge", { class: match.verdict }, match.verdict)),
    h("div.joined.judging", null, button(true, "Confirm", "✓"), button(false, "Reject", "✗")));
}
