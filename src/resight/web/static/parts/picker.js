// A picture shown large, with zoom, in which a person is picked by their outline or by a drawn box.

import { get, messageOf, url } from "../base/api.js";
import { h, render } from "../base/dom.js";
import { count, who } from "../base/words.js";

const STEP = 1.5, MOST_ZOOM = 40, LEAST_DRAG = 6;

export class Picker {
  element = document.createElement("div");
  #picture = "";
  #version = 0;
  #size = [16, 9];
  #zoom = 1;
  /** @type {Outline[]} */ #outlines = [];
  /** @type {number[] | null} */ #box = null;
  /** @type {HTMLVideoElement | null} */ #video = null;
  #status = "";
  #isDrawing = false;
  #onPick;

  /** @param {(outline: Outline, isOnlyOne?: boolean) => void} onPick */
  constructor(onPick) {
    this.#onPick = onPick;
    this.element.className = "picker";
  }

  /**
   * @param {string} picture its key
   * @param {number} version another number loads the same picture again
   * @param {boolean} isFrame whether to look for people in it
   */
  show(picture, version, isFrame) {
    if (picture === this.#picture && version === this.#version) return;
    if (picture !== this.#picture) this.#outlines = [];
    [this.#picture, this.#version] = [picture, version];
    this.#status = isFrame ? "Looking for people…" : "";
    this.#draw();
    if (isFrame) this.#outline();
  }

  /** Show a video in the picture's place, until the next picture has loaded. @param {HTMLVideoElement} video */
  play(video) {
    [this.#video, this.#picture, this.#outlines, this.#status] = [video, "", [], ""];
    if (video.videoWidth) this.#size = [video.videoWidth, video.videoHeight];
    this.#draw();
  }

  /** @param {number[] | null} box */
  mark(box) {
    this.#box = box;
    this.#draw();
  }

  /** The gallery's own tracks come at once, and the detector's people after. */
  async #outline() {
    const picture = this.#picture;
    try {
      for (const detect of picture.includes("@") ? ["false", "true"] : ["true"]) {
        /** @type {Outlines} */
        const { people, problem } = await get(`pictures/${picture}/people`, { detect });
        if (picture !== this.#picture) return;
        this.#outlines = people;
        const advice = people.length ? "Pick one, or draw a box." : "Draw a box around the person.";
        if (detect === "true" || people.length) {
          this.#status = `${problem ?? `${count(people.length, "person", "people")} outlined.`} ${advice}`;
        }
        this.#draw();
      }
      if (this.#outlines.length === 1) this.#onPick(this.#outlines[0], true);
    } catch (error) {
      if (picture === this.#picture) this.#status = messageOf(error);
      this.#draw();
    }
  }

  #draw() {
    const [width, height] = this.#size;
    const picture = this.#picture, src = url(`pictures/${picture}`, { version: this.#version });
    const onload = (/** @type {{target: HTMLImageElement}} */ { target }) => {
      if (picture !== this.#picture) return; // it came after the video had taken its place
      [this.#size, this.#video] = [[target.naturalWidth, target.naturalHeight], null];
      this.#draw();
    };
    const onerror = () => get(`pictures/${picture}`).catch((error) => {
      if (picture !== this.#picture) return;
      [this.#status, this.#video] = [messageOf(error), null];
      this.#draw();
    });
    const isStill = !!this.#picture && !this.#video;
    render(this.element,
      h("div.row", null,
        h("div.joined", null,
          h("button.repeats", { "aria-label": "Zoom out", disabled: this.#zoom <= 1, onclick: () => this.#zoomBy(1 / STEP) }, "−"),
          h("button.repeats", { "aria-label": "Zoom in", onclick: () => this.#zoomBy(STEP) }, "+"),
          h("button", { onclick: () => this.#zoomBy(this.#zoom > 1 ? 0 : this.#toFullSize()) },
            this.#zoom > 1 ? "Fit" : "Full size")),
        h("button.for-touch", {
          "aria-pressed": this.#isDrawing, disabled: !isStill,
          onclick: () => { this.#isDrawing = !this.#isDrawing; this.#draw(); },
        }, "Draw a box"),
        h("span.muted", { role: "status" }, this.#status)),
      h("div.viewport", { tabindex: 0, role: "group", "aria-label": "The picture", onwheel: this.#wheel },
        h("div.canvas", {
          class: this.#isDrawing && "drawing",
          style: `--ratio: ${width / height}; --zoom: ${this.#zoom}; --most: ${3 * width}px`,
          onpointerdown: isStill ? this.#drag : null,
        },
        this.#video,
        this.#picture && h("img", { src, alt: "", draggable: "false", hidden: !isStill, onload, onerror }),
        isStill && this.#outlines.map((outline, place) => this.#button(outline, place)),
        isStill && this.#box && h("div.chosen", { style: this.#placed(this.#box) }))));
  }

  /** @param {Outline} outline @param {number} place */
  #button(outline, place) {
    const { box, entry } = outline, name = entry ? who(entry) : `person ${place + 1}`;
    const smallerOnTop = `z-index: ${Math.round(1000 - (900 * (box[3] - box[1])) / this.#size[1])}`;
    return h("button.outline", {
      key: `${box}`, style: `${this.#placed(box)}; ${smallerOnTop}`, "aria-label": `Search for ${name}`,
      class: entry && this.#picture.startsWith(`${entry.id}@`) && "own",
      onclick: () => this.#onPick(outline),
    }, entry && h("span", null, name));
  }

  /** @param {number[]} box */
  #placed([left, top, right, bottom]) {
    const [width, height] = this.#size;
    const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
    return `inset: ${shares.map((share) => `${100 * Math.max(share, 0)}%`).join(" ")}`;
  }

  /** @param {string} selector */
  #part(selector) {
    return /** @type {HTMLElement} */ (this.element.querySelector(selector));
  }

  /** A picture that is shown larger already grows by a step. */
  #toFullSize() {
    const factor = this.#size[0] / this.#part(".canvas").clientWidth;
    return factor > 1 ? factor : STEP;
  }

  /** What lies at a point of the window stays there. @param {number} factor @param {MouseEvent} [at] */
  #zoomBy(factor, at) {
    const viewport = this.#part(".viewport"), frame = viewport.getBoundingClientRect();
    const x = at?.clientX ?? frame.x + frame.width / 2, y = at?.clientY ?? frame.y + frame.height / 2;
    const before = this.#part(".canvas").getBoundingClientRect();
    this.#zoom = Math.min(Math.max(this.#zoom * factor, 1), MOST_ZOOM);
    this.#draw();
    const after = this.#part(".canvas").getBoundingClientRect(), grown = after.width / before.width;
    viewport.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
  }

  #wheel = (/** @type {WheelEvent} */ event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    this.#zoomBy(STEP ** -Math.max(-1, Math.min(event.deltaY / 50, 1)), event);
  };

  /** A finger scrolls, unless it was told to draw. */
  #drag = (/** @type {PointerEvent} */ down) => {
    if (down.button || (down.pointerType !== "mouse" && !this.#isDrawing)) return;
    const canvas = this.#part(".canvas"), frame = canvas.getBoundingClientRect(), earlier = this.#box;
    const pixel = (/** @type {number} */ share, /** @type {number} */ side) =>
      Math.round(Math.min(Math.max(share, 0), 1) * side);
    const done = new AbortController(), { signal } = done;
    addEventListener("pointermove", (move) => {
      const drawn = Math.min(Math.abs(move.clientX - down.clientX), Math.abs(move.clientY - down.clientY));
      if (drawn < LEAST_DRAG) return;
      canvas.setPointerCapture(down.pointerId); // so that no outline under it is clicked
      const xs = [down, move].map((at) => pixel((at.clientX - frame.x) / frame.width, this.#size[0]));
      const ys = [down, move].map((at) => pixel((at.clientY - frame.y) / frame.height, this.#size[1]));
      this.mark([Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)]);
    }, { signal });
    addEventListener("pointercancel", () => { done.abort(); this.mark(earlier); }, { signal });
    addEventListener("pointerup", () => {
      done.abort();
      if (!this.#box || this.#box === earlier) return;
      this.#isDrawing = false;
      this.#onPick({ box: this.#box, entry: null });
    }, { signal });
  };
}
