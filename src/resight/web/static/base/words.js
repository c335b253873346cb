// Wording. Times are the browser's own.

/** @typedef {string | number} Time ISO text, or milliseconds since 1970 */

const format = (/** @type {Intl.DateTimeFormatOptions} */ options) => {
  const own = new Intl.DateTimeFormat([], options);
  return (/** @type {Time} */ time) => own.format(new Date(time));
};
export const dayName = format({ dateStyle: "full" });
export const shortDay = format({ month: "short", day: "numeric" });
export const clock = format({ timeStyle: "medium" });
export const minute = format({ timeStyle: "short" });
const fullDay = format({ dateStyle: "medium" });

/** With the year only if it is not this one. @param {Time} time */
export function moment(time) {
  const isThisYear = new Date(time).getFullYear() === new Date().getFullYear();
  return `${(isThisYear ? shortDay : fullDay)(time)}, ${clock(time).replaceAll(" ", "\u00a0")}`;
}

/** The day as a date field has it. @param {Time} time */
export function dayOf(time) {
  const date = new Date(time);
  return new Date(+date - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 10);
}

const MINUTES = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAYS = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });

/** @param {Time} first @param {Time} last */
export const stretchOf = (first, last) =>
  (dayOf(first) === dayOf(last) ? MINUTES : DAYS).formatRange(new Date(first), new Date(last));

/** A date-and-time field's value for the API. Without its seconds, it stands for the whole minute.
 * @param {string | undefined} local */
export const inUtc = (local) =>
  local && !Number.isNaN(Date.parse(local)) ? `${new Date(local).toISOString().slice(0, 16)}Z` : local;

/** @param {number} number @param {string} one @param {string} [many] */
export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString()} ${number === 1 ? one : many}`;

/** @param {number | null} seconds */
export function length(seconds) {
  if (seconds === null) return "unknown";
  if (seconds >= 172_800) return `${+(seconds / 86_400).toFixed(1)} days`;
  if (seconds >= 5400) return `${+(seconds / 3600).toFixed(1)} h`;
  return seconds >= 100 ? `${+(seconds / 60).toFixed(1)} min` : `${Math.round(seconds)} s`;
}

/** A place in a video, such as 1:07.5. @param {number} seconds */
export function position(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** @param {number} bytes */
export const size = (bytes) =>
  bytes >= 1e9 ? `${+(bytes / 1e9).toFixed(1)} GB` : `${Math.ceil(bytes / 1e6)} MB`;

/** @param {string | null} name */
export const cameraName = (name) => (name && /^\d+$/.test(name) ? `camera ${name}` : name ?? "no camera");

/** @param {Entry} entry */
export const fileName = (entry) => entry.path.split(/[\\/]/).pop() ?? "";

/** @param {Entry} entry */
export const where = (entry) => (entry.camera ? cameraName(entry.camera) : fileName(entry));

/** @param {Entry} entry */
export function when(entry) {
  if (entry.time) return moment(entry.time);
  return entry.start === null ? "time unknown" : `at ${position(entry.start)}`;
}

/** A guessed name has a question mark. @param {Entry} entry */
export const who = (entry) =>
  entry.person ? `${entry.person}${entry.guess ? "?" : ""}` : entry.linked ?? "Not linked";

/** @param {number} untimed */
export const leftOut = (untimed) =>
  untimed > 0 && `${count(untimed, "entry has", "entries have")} no known time, and so are left out.`;

/** @template T @param {T[]} items @param {(item: T) => string} keyOf @returns {[string, T[]][]} */
export const grouped = (items, keyOf) => [...Map.groupBy(items, keyOf)];
