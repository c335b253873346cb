// Doing what the user asks: one thing at a time, once, and saying how it went.

import { messageOf, post } from "./api.js";
import { find, h, render } from "./dom.js";

/** Set by app.js. */
export const page = {
  /** Load the view again. @type {() => Promise<void>} */
  refresh: async () => {},
  /** Draw it again from what is loaded. */
  redraw() {},
  /** @type {Summary | null} */
  gallery: null,
};

const underWay = new Set();
let queue = Promise.resolve();
let fading = 0;

/**
 * A handler that changes the gallery, and then brings the view up to date. It does nothing while
 * the same action is still under way.
 * @param {string} action
 * @param {(event: any) => Promise<string | void>} work It may return news of an undoable change.
 */
export const acting = (action, work) => (/** @type {Event} */ event) => {
  event.preventDefault();
  if (underWay.has(action)) return;
  underWay.add(action);
  find("main").ariaBusy = "true";
  queue = queue.then(async () => {
    const earlier = page.gallery?.undo?.number;
    try {
      const news = await work(event);
      await page.refresh();
      const change = page.gallery?.undo;
      tell(news || "", change && change.number > (earlier ?? 0) && undoButton(change));
    } catch (error) {
      await page.refresh();
      complain(error);
    } finally {
      underWay.delete(action);
    }
  });
};

/** It takes back that change only, whatever has been done in another tab. @param {Undoable} change */
export const undoing = (change) =>
  acting("undo", async () => {
    const { undone } = await post("undo", { change: change.number });
    return `The ${undone} is undone.`;
  });

/** @param {Undoable} change */
const undoButton = (change) => h("button", { onclick: undoing(change) }, "Undo");

/** @param {string} news @param {Child} [button] */
export function tell(news, button) {
  clearTimeout(fading);
  render(find("#notice"), news && h("p", { role: "status", key: "news" }, h("span", null, news), button));
  fading = setTimeout(() => render(find("#notice")), 8000);
}

/** @param {unknown} error */
export function complain(error) {
  clearTimeout(fading);
  const close = h("button", { onclick: () => tell("") }, "Close");
  render(find("#notice"), h("p", { role: "alert", key: "fault" }, h("span", null, messageOf(error)), close));
}

// The second half of a double click would repeat the action, or land on whatever came next.
document.addEventListener("click", (event) => {
  const target = event.target instanceof Element && event.target.closest("a, button");
  if (event.detail > 1 && target && !target.matches(".repeats")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);
