// Playing a video while the server is still making it.

import { request } from "../base/api.js";

const TYPE = 'video/mp4; codecs="avc1.42E020"';
const AHEAD = 15, BEHIND = 30; // seconds that are held

/** @param {EventTarget} target @param {string} name */
const next = (target, name) => new Promise((done) => target.addEventListener(name, done, { once: true }));

/** @param {HTMLVideoElement} video @param {string} address @param {AbortSignal} signal */
export async function stream(video, address, signal) {
  /** @type {typeof MediaSource | undefined} */
  const Source = window.MediaSource ?? Reflect.get(window, "ManagedMediaSource"); // on an iPhone
  if (!Source?.isTypeSupported(TYPE)) throw new Error("This browser cannot play H.264 video.");
  const source = new Source();
  video.disableRemotePlayback = true;
  URL.revokeObjectURL(video.src);
  video.src = URL.createObjectURL(source);
  const [response] = await Promise.all([request(address, { signal }), next(source, "sourceopen")]);
  const buffer = source.addSourceBuffer(TYPE), reader = response.body?.getReader();
  video.play().catch(() => {}); // a pause before the first frame rejects it
  for (let piece; (piece = (await reader?.read())?.value);) {
    buffer.appendBuffer(piece);
    await next(buffer, "updateend");
    const held = buffer.buffered;
    if (held.length && held.start(0) < video.currentTime - 2 * BEHIND) {
      buffer.remove(0, video.currentTime - BEHIND);
      await next(buffer, "updateend");
    }
    while (held.length && held.end(held.length - 1) > video.currentTime + AHEAD && !signal.aborted) {
      await new Promise((done) => setTimeout(done, 250));
    }
  }
  source.endOfStream();
}
