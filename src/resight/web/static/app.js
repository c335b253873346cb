// Shows the view that the address names, and keeps it true to the gallery.

import { complain, page, tell } from "./base/acting.js";
import { currentRoute } from "./base/address.js";
import { get, hasStatus, messageOf, SILENT } from "./base/api.js";
import { find, h, render } from "./base/dom.js";
import { header } from "./parts/header.js";
import * as add from "./views/add.js";
import * as day from "./views/day.js";
import * as entry from "./views/entry.js";
import * as live from "./views/live.js";
import * as people from "./views/people.js";
import * as person from "./views/person.js";
import * as review from "./views/review.js";
import * as search from "./views/search.js";

/** @type {Record<string, View<any>>} */
const VIEWS = { people, person, entry, search, review, live, day, add };
const CHECK_EVERY = 1000;
const EXPIRY_EVERY = 30_000;
const SLOW = 400;

const main = find("main");
/** How far each address was scrolled, for Back. @type {Map<string, number>} */
const scrolled = new Map();
/** @type {{route: Route, view?: View<any>, data?: unknown, error?: unknown, gallery: Summary | null} | null} */
let shown = null;
let latest = 0;
let isOffline = false;
let expiryShownAt = 0;

/** The gallery as it is now. An answer takes down the notice that there was none. @returns {Promise<Summary>} */
async function askServer() {
  const gallery = (page.gallery = await get("gallery"));
  if (isOffline) tell("");
  isOffline = false;
  return gallery;
}

/** @param {boolean} [isUnasked] whether someone else's change is the cause */
async function refresh(isUnasked = false) {
  const turn = ++latest, route = currentRoute();
  const view = Object.hasOwn(VIEWS, route.view) ? VIEWS[route.view] : undefined;
  const isNew = shown?.route.view !== route.view || shown.route.id !== route.id;
  const slow = setTimeout(() => turn === latest && main.classList.add("slow"), SLOW);
  main.ariaBusy = "true";
  /** @type {typeof shown} */
  let next;
  try {
    const gallery = await askServer();
    if (!view) throw new Error("There is no such page.");
    next = { route, view, data: await view.load(route, gallery), gallery };
  } catch (error) {
    isOffline = messageOf(error) === SILENT;
    if (isOffline && !isNew) complain(error); // and what was typed stays
    next = isOffline && !isNew && shown ? shown : { route, error, gallery: page.gallery };
  }
  clearTimeout(slow);
  if (turn !== latest) return;
  if (isNew || next.error) shown?.view?.leave?.();
  const isFirst = !shown;
  shown = next;
  redraw();
  main.classList.remove("slow");
  main.ariaBusy = "false";
  if (isNew) scrollTo(0, scrolled.get(location.hash) ?? 0);
  if (isNew && !isFirst) find("main h1")?.focus({ preventScroll: true });
  next.view?.shown?.(next.data, route, isUnasked);
}

function redraw() {
  if (!shown) return;
  const { route, view, data, error } = shown, { gallery } = page;
  render(find("header"), header(route, gallery));
  document.body.classList.toggle("read-only", gallery?.writable === false);
  const content = view && gallery ? view.draw(data, route, gallery) : failure(error);
  render(main, h("div", { key: `${route.view}/${route.id}`, class: `view-${route.view}` }, content));
  find("main h1").tabIndex = -1;
  document.title = `${route.view[0].toUpperCase()}${route.view.slice(1)} · resight`; // never a name
}

/** @param {unknown} error */
const failure = (error) => h("section.empty", null,
  h("h1", null, hasStatus(error, 404) ? "Not in the gallery" : "This cannot be shown"),
  h("p", { role: "alert" }, messageOf(error)),
  h("a.button", { href: "#/people" }, "Show everyone"));

/** @param {Summary} now */
function isStale(now) {
  const before = shown?.gallery;
  if (now.revision !== before?.revision || shown?.view?.isChanging?.(shown.data)) return true;
  // At a busy site entries expire all the time, and the cards must not move all the time.
  const hasExpired = now.entries < before.entries || now.first !== before.first;
  if (!hasExpired || Date.now() < expiryShownAt + EXPIRY_EVERY) return false;
  expiryShownAt = Date.now();
  return true;
}

/** Others change the gallery too: another tab, a command, `watch`. */
async function check() {
  if (shown && !document.hidden && main.ariaBusy !== "true") {
    try {
      const wasOffline = isOffline, gallery = await askServer();
      if (main.ariaBusy !== "true" && (wasOffline || isStale(gallery))) await refresh(true);
      else render(find("header"), header(shown.route, gallery));
    } catch (error) {
      if (!isOffline) complain(error);
      isOffline = true;
    }
  }
  setTimeout(check, CHECK_EVERY);
}

/** A dropped or pasted picture is searched for, and a video is added. @param {FileList} [files] */
function take(files) {
  if (!files?.length) return;
  if (add.isVideo(files[0])) add.offer([...files]);
  else search.searchFor(files[0]);
}

Object.assign(page, { refresh, redraw });
addEventListener("hashchange", (event) => {
  scrolled.set(new URL(event.oldURL).hash, scrollY);
  /** @type {HTMLDialogElement} */ (find("dialog")).close();
  refresh();
});
document.onkeydown = (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=range]), select, dialog *");
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (isPlain && !isTyping) shown?.view?.onKey?.(event);
};
document.onpaste = (event) => take(event.clipboardData?.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  take(event.dataTransfer?.files);
};
await refresh();
setTimeout(check, CHECK_EVERY);
