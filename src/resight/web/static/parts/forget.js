// The dialog that shows exactly what will be erased, and erases only that.

import { acting, complain } from "../base/acting.js";
import { hasStatus, messageOf, post } from "../base/api.js";
import { find, h, render } from "../base/dom.js";
import { count, when, where, who } from "../base/words.js";
import { crop } from "./cards.js";

const AT_ONCE = 200;

/**
 * @param {string} title
 * @param {string} path the route that forgets, under which `preview` lies
 * @param {object} choice
 * @param {() => void} [after]
 */
export function askToForget(title, path, choice, after) {
  const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));

  async function preview(warning = "") {
    draw(await post(`${path}/preview`, choice), AT_ONCE, warning);
    dialog.showModal();
  }

  /** @param {Entry[]} entries @param {number} listed @param {string} warning */
  function draw(entries, listed, warning) {
    const expected = entries.map(({ id }) => id);
    const forget = acting(`forget ${expected}`, async () => {
      try {
        const { forgotten } = await post(path, { ...choice, expected });
        dialog.close();
        after?.();
        return `Forgot ${count(forgotten, "entry", "entries")}.`;
      } catch (error) {
        dialog.close();
        if (!hasStatus(error, 409)) throw error;
        await preview(`${messageOf(error)} This is what would go now.`);
      }
    });
    render(dialog,
      h("h2", { id: "dialog-title" }, title),
      warning && h("p.warning", { role: "alert" }, warning),
      h("p", null, `This erases ${count(entries.length, "entry", "entries")} with their crops and names, `
        + "and they are not indexed again. It cannot be undone."),
      h("ol.going", { tabindex: 0, "aria-label": "What will go" },
        entries.slice(0, listed).map((entry) => h("li", { key: entry.id, "data-id": entry.id },
          crop(entry.id),
          h("span", null, h("b", null, who(entry)), h("span.muted", null, `${where(entry)} · ${when(entry)}`)))),
        entries.length > listed && h("li", null,
          h("button", { onclick: () => draw(entries, listed + AT_ONCE, warning) }, "List more"))),
      h("p.muted", null, "Your own files stay as they are. An uploaded video stays while anyone else "
        + "in it does. On this page, forgotten people are covered in every video."),
      h("div.row.end", null,
        h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
        h("button.danger", { onclick: forget }, "Forget for good")));
  }

  dialog.onclose = () => dialog.open || render(dialog);
  preview().catch(complain);
}
