// Searching from a picture or an entry: the query, and where to look.

import { complain, page, tell } from "../base/acting.js";
import { addressOf, amend, changed, currentRoute, go } from "../base/address.js";
import { get, hasStatus, messageOf, post } from "../base/api.js";
import { find, h } from "../base/dom.js";
import { inUtc, size, who } from "../base/words.js";
import { entryCard } from "../parts/cards.js";
import { cameraField, field, filters, inCamera } from "../parts/filters.js";
import { matches } from "../parts/matches.js";
import { Picker } from "../parts/picker.js";

/** @typedef {{found?: Inquiry, entry?: Entry, problem?: string}} Data */

/** @type {{picture: string, picker: Picker} | null} */
let open = null;
let lastSubject = "";

/** @param {File} file */
export async function searchFor(file) {
  try {
    const limit = page.gallery?.max_upload ?? Infinity;
    if (file.size > limit) throw new Error(`The picture is over the limit of ${size(limit)}.`);
    /** @type {Held} */
    const held = await post("pictures", file);
    tell("");
    const { view, values } = currentRoute();
    const { in_camera, since, until } = view === "search" ? values : {};
    go(addressOf("search", null, { picture: held.key, frame: held.is_frame && 1, in_camera, since, until }));
  } catch (error) {
    complain(error);
  }
}

/** The API's arguments. @param {Route} route */
const asked = ({ values }) => ({ ...values, frame: null, kept: null, since: inUtc(values.since), until: inUtc(values.until) });

/** @param {Route} route @returns {Promise<Data>} */
export async function load(route) {
  const { kept, picture: upload } = route.values;
  if (kept && open?.picture !== upload && !(await isHeld(upload))) {
    amend({ entry: kept, kept: null, picture: null, frame: null, box: null, camera: null });
    route.values = currentRoute().values;
  }
  const { entry, picture, frame, box } = route.values;
  if (!entry && (!picture || (frame && !box))) return {};
  try {
    const [found, own] = await Promise.all([get("find", asked(route)), entry && get(`entries/${entry}`)]);
    return { found, entry: own?.entry };
  } catch (error) {
    if (hasStatus(error, 404) && picture && !(await isHeld(picture))) throw error;
    return { problem: messageOf(error) };
  }
}

/** A search that was judged outlasts its upload. @param {string} picture */
const isHeld = (picture) => get(`pictures/${picture}/people`, { detect: "false" }).catch(() => false);

export function leave() {
  [open, lastSubject] = [null, ""];
}

/** @param {Outline} outline @param {boolean} [isOnlyOne] */
function pick({ box, entry }, isOnlyOne) {
  const subject = { box: `${box}`, entry: entry?.id, kept: null, person: null, top: null, each: null };
  const { view, values } = currentRoute();
  if (!isOnlyOne) go(changed(subject));
  else if (view === "search" && !values.box) {
    amend(subject);
    page.refresh();
  }
}

/** @param {Route} route @param {Summary} gallery */
function pickerFor({ values: { picture, frame, box } }, { revision }) {
  if (open?.picture !== picture) open = { picture, picker: new Picker(pick) };
  open.picker.show(picture, picture.includes("@") ? revision : 0, !!frame);
  open.picker.mark(box ? box.split(",").map(Number) : null);
  return open.picker.element;
}

/** @param {Data} data @param {Route} route @param {Summary} gallery */
export function draw({ found, entry, problem }, route, gallery) {
  const { picture, frame, box, since, until } = route.values;
  const choose = h("label.button", { class: !found && "primary" }, "Choose a picture", h("input.unseen", {
    type: "file", accept: "image/*,.tif,.tiff",
    onchange: (/** @type {{target: HTMLInputElement}} */ { target }) => {
      if (target.files?.length) searchFor(target.files[0]);
      target.value = "";
    },
  }));
  if (!picture && !route.values.entry) {
    return h("section.empty.drop", null,
      h("h1", null, "Who are you looking for?"),
      h("p", null, "Drop or paste a picture of a person, or a whole frame."),
      choose,
      h("p.muted", null, `Up to ${size(gallery.max_upload)}. Or pause any video, and click someone in it.`));
  }
  const typed = (/** @type {{target: HTMLInputElement}} */ { target }) =>
    go(changed({ box: target.value.replaceAll(" ", ""), entry: null, kept: null }));
  const hasResults = !!(found || problem);
  return h("div.searching", { class: [frame && "of-frame", hasResults && "with-results"].filter(Boolean).join(" ") },
    h("section.subject", null,
      h("div.title", null, h("h1", null, "Search"), choose),
      picture && pickerFor(route, gallery),
      entry && !picture && h("ol.cards", null, entryCard(entry, h("b", null, who(entry)))),
      picture && filters(
        h("label", null, "Box", h("input", { name: "box", value: box, placeholder: "left, top, right, bottom", autocomplete: "off", onchange: typed })),
        gallery.model_cameras.length > 0 && !found?.entry
          && cameraField("Taken by", "camera", "Not known", gallery.model_cameras, route))),
    hasResults && h("section", { id: "results" },
      filters(inCamera(route, gallery), field("From", "since", "datetime-local", since), field("Until", "until", "datetime-local", until)),
      problem && h("p.banner", { role: "alert" }, problem),
      found && matches(found, asked(route), gallery)));
}

/** On a narrow screen the results lie below the picture. @param {Data} _ @param {Route} route */
export function shown(_, { values: { picture, box, entry } }) {
  const subject = picture ? `${picture} ${box}` : entry, results = find("#results");
  const first = results?.querySelector(".card, .banner")?.getBoundingClientRect();
  if (subject !== lastSubject && first && first.bottom > innerHeight) results.scrollIntoView();
  lastSubject = subject;
}
