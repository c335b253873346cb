// One track in its video. While it is paused, a still of the full size takes the video's place.

import { complain } from "../base/acting.js";
import { addressOf, amend, go } from "../base/address.js";
import { url } from "../base/api.js";
import { h, render } from "../base/dom.js";
import { clock, position } from "../base/words.js";
import { Picker } from "./picker.js";
import { stream } from "./stream.js";

const STEP = 0.2;

export class Player {
  element = document.createElement("div");
  #video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  #picker = new Picker((outline, isOnlyOne) => isOnlyOne || this.#search(outline));
  /** @type {AbortController | null} */ #playing = null;
  /** @type {Playback} */ #track;
  #revision = 0;
  #at = 0; // seconds into the video
  #began = 0; // where the stream that is playing did

  /** @param {Playback} track @param {number} revision @param {number} pausedAt NaN plays from the start */
  constructor(track, revision, pausedAt) {
    [this.#track, this.#revision] = [track, revision];
    this.element.className = "player";
    this.#video.onloadedmetadata = () => this.#playing && this.#picker.play(this.#video);
    this.#video.onclick = () => this.toggle();
    if (Number.isNaN(pausedAt)) this.#play(this.#first);
    else this.#pause(pausedAt);
  }

  get #first() { return this.#track.spans[0][0]; }
  get #last() { return this.#track.spans[this.#track.spans.length - 1][1]; }

  /** Someone in it may have been named, or forgotten. @param {Playback} track @param {number} revision */
  update(track, revision) {
    const coversMore = track.covered !== this.#track.covered;
    [this.#track, this.#revision] = [track, revision];
    if (!this.#playing) this.#picker.show(this.#still, revision, true);
    else if (coversMore) this.#play(this.#at);
  }

  toggle() {
    if (this.#playing) this.#pause(this.#now());
    else this.#play(this.#at < this.#last ? this.#at : this.#first);
  }

  /** @param {number} steps */
  step(steps) {
    this.#pause(this.#now() + steps * STEP);
  }

  stop() {
    this.#playing?.abort();
    this.#playing = null;
    this.#video.pause();
  }

  #now() {
    return this.#playing ? Math.min(this.#began + this.#video.currentTime, this.#last) : this.#at;
  }

  get #still() { return `${this.#track.entry.id}@${this.#at.toFixed(3)}`; }

  /** The nearest time from here on at which the track is in view, and when it leaves. @param {number} seconds */
  #inView(seconds) {
    const [first, last] = this.#track.spans.find((span) => seconds <= span[1]) ?? [this.#last, this.#last];
    return [Math.min(Math.max(seconds, first), last), last];
  }

  /** @param {number} seconds */
  #play(seconds) {
    this.stop();
    const [start, end] = this.#inView(seconds), { signal } = (this.#playing = new AbortController());
    const video = this.#video;
    this.#at = this.#began = start;
    video.onended = () => (end < this.#last ? this.#play(end + 0.001) : this.#pause(end));
    video.ontimeupdate = () => {
      if (signal.aborted) return;
      this.#at = this.#now();
      this.#draw();
    };
    stream(video, url(`entries/${this.#track.entry.id}/video`, { start, end }), signal).catch((error) => {
      if (signal.aborted) return;
      complain(error);
      this.#pause(this.#at);
    });
    amend({ at: null });
    this.#picker.play(video);
    this.#draw();
  }

  /** @param {number} seconds */
  #pause(seconds) {
    this.stop();
    [this.#at] = this.#inView(seconds);
    amend({ at: this.#at.toFixed(3) });
    this.#picker.show(this.#still, this.#revision, true);
    this.#draw();
  }

  /** @param {Outline} outline */
  #search({ box, entry }) {
    const subject = entry ? { entry: entry.id } : { picture: this.#still, frame: 1, box: `${box}` };
    go(addressOf("search", null, subject));
  }

  #draw() {
    const { time, start } = this.#track.entry;
    /** @typedef {{target: HTMLInputElement}} Moved */
    const oninput = (/** @type {Moved} */ { target }) => {
      this.stop();
      this.#at = target.valueAsNumber;
      this.#draw();
    };
    render(this.element,
      h("div.row.controls", null,
        h("button.primary", { onclick: () => this.toggle() }, this.#playing ? "Pause" : "Play"),
        h("div.joined", null,
          h("button.repeats", { "aria-label": "Step back", onclick: () => this.step(-1) }, "‹"),
          h("button.repeats", { "aria-label": "Step forward", onclick: () => this.step(1) }, "›")),
        h("input", {
          type: "range", "aria-label": "Position", step: "any", min: this.#first, max: this.#last, value: this.#at,
          oninput, onchange: (/** @type {Moved} */ { target }) => this.#pause(target.valueAsNumber),
        }),
        h("output", null, time ? clock(Date.parse(time) + 1000 * (this.#at - (start ?? 0))) : position(this.#at))),
      this.#picker.element);
  }
}
