// Uploading videos, which are then indexed and linked.

import { complain, page } from "../base/acting.js";
import { go } from "../base/address.js";
import { get, Refusal, SILENT, url } from "../base/api.js";
import { h } from "../base/dom.js";
import { count, size } from "../base/words.js";
import { askToForget } from "../parts/forget.js";

const STAGES = { waiting: "Waiting", indexing: "Finding people", linking: "Linking", done: "Done", failed: "Failed" };

/** @typedef {{jobs: Job[], videos: Uploaded[]}} Data */

/** Those that are chosen and not yet sent. @type {File[]} */
let chosen = [];
/** @type {{name: string, share: number} | null} */
let sending = null;

/** Recorders' own kinds of file have no type. @param {File} file */
export const isVideo = (file) => file.type.startsWith("video/") || /\.(dav|h?26[45]|hevc|m2?ts|ts|mkv|flv|mjpe?g)$/i.test(file.name);

/** @param {File[]} files */
export function offer(files) {
  chosen = files;
  go("#/add");
  page.redraw();
}

/** @returns {Promise<Data>} */
export async function load() {
  const jobs = await get("jobs");
  return { jobs, videos: await get("videos") };
}

/** @param {Data} data */
export const isChanging = ({ jobs }) => jobs.some((job) => !["done", "failed"].includes(job.stage));

/** Only this older interface tells how much has been sent. @param {File} file @param {string} address */
const send = (file, address) => new Promise((done, fail) => {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
  request.upload.onprogress = ({ loaded }) => {
    sending = { name: file.name, share: loaded / file.size };
    page.redraw();
  };
  request.onload = () => (request.status < 300 ? done(null) : fail(new Refusal(request.status, request.response?.detail)));
  request.onerror = () => fail(new Error(SILENT));
  request.open("POST", address);
  request.send(file);
});

/** @param {SubmitEvent} event */
async function upload(event) {
  event.preventDefault();
  if (sending) return;
  const fields = /** @type {HTMLFormElement} */ (event.target);
  const form = new FormData(fields), limit = page.gallery?.max_video ?? Infinity;
  const typed = `${form.get("start") ?? ""}`, start = typed && new Date(typed).toISOString();
  try {
    for (const file of chosen) {
      if (file.size > limit) throw new Error(`${file.name} is over the limit of ${size(limit)}. Give it to resight index.`);
      sending = { name: file.name, share: 0 };
      await send(file, url("videos", { name: file.name, camera: `${form.get("camera")}`, start }));
      chosen = chosen.filter((other) => other !== file);
      fields.start.value = ""; // the next video has another
      await page.refresh();
    }
  } catch (error) {
    complain(error);
  }
  sending = null;
  page.redraw();
}

addEventListener("beforeunload", (event) => sending && event.preventDefault());

/** @param {Data} data @param {Route} _ @param {Summary} gallery */
export function draw(data, _, gallery) {
  if (!gallery.writable || !gallery.takes_video) {
    return h("section.empty", null, h("h1", null, "No video can be added"),
      h("p", null, gallery.writable ? "Install resight's video extra on the server." : "The gallery is read-only."));
  }
  const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    offer([...(target.files ?? [])]);
    target.value = "";
  };
  return [
    h("form.panel", { onsubmit: upload },
      h("h1", null, "Add a video"),
      h("p.muted", null, `Up to ${size(gallery.max_video)} each. It is kept in the gallery's folder, so that it can be played.`),
      h("div.row", null,
        h("label.button", null, "Choose videos", h("input.unseen", { type: "file", multiple: true, onchange })),
        h("span", null, chosen.map((file) => `${file.name} (${size(file.size)})`).join(", ") || "or drop them here")),
      h("div.filters", null,
        h("label", null, "Camera", h("input", { name: "camera", list: "cameras", autocomplete: "off" })),
        h("label", null, "Start", h("input", { name: "start", type: "datetime-local", step: 1, disabled: chosen.length > 1 })),
        h("button.primary", { disabled: !chosen.length || !!sending }, "Upload"),
        h("datalist", { id: "cameras" }, gallery.cameras.map((value) => h("option", { value })))),
      h("p.muted", null, "Where left empty, both are read from the file's name or its tags.")),
    h("ol.jobs", null,
      sending && progress("sending", sending.name, "Uploading", sending.share),
      data.jobs.map((job) => progress(job.id, job.title, STAGES[job.stage], job.share, job))),
    data.videos.length > 0 && h("section.panel", null,
      h("h2", null, "Uploaded videos"),
      h("ol.jobs", null, data.videos.map((video) => h("li.row", { key: video.id },
        h("b", null, video.name),
        h("span.muted.grows", null, `${size(video.bytes)} · ${count(video.tracks, "track")}`),
        h("button.danger", {
          disabled: isChanging(data),
          onclick: () => askToForget(`Forget ${video.name}, and delete it?`, `videos/${video.id}/forget`, {}),
        }, "Forget…"))))),
  ];
}

/** @param {string | number} key @param {string} title @param {string} stage @param {number} share @param {Job} [job] */
const progress = (key, title, stage, share, job) => h("li.panel.job", { key },
  h("div.row", null,
    h("b.grows", null, title),
    h("span.badge", { class: job?.stage }, stage),
    job?.stage === "done" && h("a.button.primary", { href: "#/people" }, "Show the people")),
  job?.message
    ? h("p", { role: job.stage === "failed" ? "alert" : "status" }, job.message)
    : h("progress", { "aria-label": stage, key: share > 0, ...(share > 0 && { value: share }) }));
