// The query, the filters and the matches.

import { $, api, clone, cropUrl, reporting, when, where } from "./api.js";
import { openPerson } from "./person.js";

const guarded = (handler) => reporting("#error", handler);
const VERDICTS = { same: "Likely in the gallery.", unknown: "Unknown: no match is sure enough." };

let summary;
// `file` or `id`, with the judgements made of its matches. Judgements join two entries, so an
// upload's are stored against `anchor`, the first match that was confirmed.
let query = null;
let latest = 0;

function options(select, first, values) {
  const chosen = select.value;
  select.replaceChildren(new Option(first, ""), ...values.map((value) => new Option(value, value)));
  select.value = values.includes(chosen) ? chosen : "";
}

async function refresh() {
  summary = await api("gallery");
  const rate = summary.false_match_rate;
  $("#summary").textContent = `${summary.entries.toLocaleString()} entries · ` + (rate
    ? `calibrated for ${+(100 * rate).toPrecision(3)}% false matches`
    : "not calibrated, so scores come without verdicts");
  options($("#camera"), "All cameras", summary.cameras);
  options($("#own-camera"), "Not known", summary.model_cameras);
  await search();
}

async function search() {
  const turn = ++latest, list = $("#matches");
  $("#query").hidden = !query;
  if (!query || !summary.entries) {
    list.replaceChildren();
    $("#status").textContent = summary.entries
      ? "Choose, drop or paste a picture of a person to see their matches."
      : "This gallery is empty. Add pictures or videos with resight index.";
    return;
  }
  // Without its seconds, a time stands for its whole minute.
  const time = (input) => input.value && `${new Date(input.value).toISOString().slice(0, 16)}Z`;
  const values = { in_camera: $("#camera").value, since: time($("#since")), until: time($("#until")) };
  if (query.file) Object.assign(values, { box: $("#box-text").value.trim(), camera: $("#own-camera").value });
  const parameters = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  $("#status").textContent = "Searching…";
  list.ariaBusy = true;
  try {
    const found = await (query.file
      ? api(`search?${parameters}`, query.file)
      : api(`entries/${query.id}/similar?${parameters}`));
    if (turn !== latest) return;
    Object.assign(query.judged, found.judged);
    list.replaceChildren(...found.matches.map(card));
    $("#status").textContent = !found.matches.length ? "No entry matches the filters." : [
      `The ${found.matches.length} closest entries.`,
      VERDICTS[found.verdict],
      found.threshold !== null && `The threshold is ${found.threshold.toFixed(3)} for ${found.searched.toLocaleString()} entries searched.`,
      found.untimed > 0 && `${found.untimed.toLocaleString()} entries have no known time, and were left out.`,
      found.site_wide && "Say which camera took the picture for better scores.",
    ].filter(Boolean).join(" ");
  } catch (error) {
    if (turn !== latest) return;
    list.replaceChildren();
    $("#status").textContent = "No results.";
    throw error;
  } finally {
    if (turn === latest) list.ariaBusy = false;
  }
}

function card(match) {
  const item = clone("#card");
  $("img", item).src = cropUrl(match.id);
  $(".score", item).textContent = match.score.toFixed(3);
  $(".verdict", item).textContent = match.verdict ?? "";
  $(".verdict", item).classList.toggle("same", match.verdict === "same");
  $(".who", item).textContent = match.guess ? `${match.person}?` : match.person ?? match.linked ?? "";
  $(".where", item).textContent = `${where(match)}\n${when(match)}`;
  $(".picture", item).onclick = guarded(async () => {
    await start({ id: match.id, anchor: match.id }, cropUrl(match.id));
    $(".picture")?.focus();
  });
  $(".open", item).onclick = guarded(() => openPerson(match));
  const buttons = [[$(".confirm", item), true], [$(".reject", item), false]];
  const mark = () => buttons.forEach(([button, same]) => { button.ariaPressed = query.judged[match.id] === same; });
  for (const [button, same] of buttons) {
    button.onclick = guarded(async () => {
      await judge(match.id, query.judged[match.id] === same ? null : same);
      mark();
    });
  }
  mark();
  return item;
}

async function judge(id, same) {
  const { judged } = query;
  const others = () => Object.keys(judged).filter((each) => each !== query.anchor && judged[each] !== null);
  const send = (b, value) => api("judgements", { a: query.anchor, b, same: value });
  if (id === query.anchor) {
    for (const other of others()) await send(other, null);
    query.anchor = null;
  } else if (query.anchor) {
    await send(id, same);
  }
  judged[id] = same;
  if (!query.anchor && (query.anchor = others().find((each) => judged[each]))) {
    for (const other of others()) await send(other, judged[other]);
  }
}

function start(subject, url) {
  query = { ...subject, judged: {} };
  URL.revokeObjectURL($("#preview").src);
  $("#preview").src = url;
  $("#box-text").value = "";
  $("#box").hidden = true;
  $("#box-field").hidden = !query.file;
  $("#own-camera-field").hidden = !query.file || !summary.model_cameras.length;
  return search();
}

const upload = guarded(async (file) => {
  if (!file) return;
  if (file.size > summary.max_upload) throw new Error(`The picture is over the limit of ${summary.max_upload / 1e6} MB.`);
  await start({ file }, URL.createObjectURL(file));
});

function drawBox() {
  const [left, top, right, bottom] = $("#box-text").value.split(",").map(Number);
  const { naturalWidth: width, naturalHeight: height } = $("#preview");
  $("#box").hidden = !(right > left && bottom > top);
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  $("#box").style.inset = shares.map((share) => `${100 * share}%`).join(" ");
}

$("#stage").onpointerdown = (down) => {
  if (!query.file) return;
  const stage = $("#stage"), frame = stage.getBoundingClientRect();
  const scale = $("#preview").naturalWidth / frame.width;
  const follow = (event) => {
    const xs = [down, event].map((each) => Math.round((each.clientX - frame.left) * scale));
    const ys = [down, event].map((each) => Math.round((each.clientY - frame.top) * scale));
    const box = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
    $("#box-text").value = Math.min(box[2] - box[0], box[3] - box[1]) > 4 * scale ? box.join(", ") : "";
    drawBox();
  };
  stage.setPointerCapture(down.pointerId);
  stage.onpointermove = follow;
  stage.onpointerup = guarded((event) => {
    follow(event);
    stage.onpointermove = stage.onpointerup = null;
    return boxChanged();
  });
};

function boxChanged() {  // another box may be another person
  Object.assign(query, { judged: {}, anchor: null });
  drawBox();
  return search();
}

$("#box-text").onchange = guarded(boxChanged);
$("#filters").onchange = $("#own-camera").onchange = guarded(search);
$("#filters").onsubmit = (event) => event.preventDefault();
$("#drop").onclick = () => $("#file").click();
$("#file").onchange = ({ target }) => { upload(target.files[0]); target.value = ""; };
document.onpaste = (event) => { upload(event.clipboardData.files[0]); };
document.ondragover = (event) => { event.preventDefault(); document.body.classList.add("dragging"); };
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  upload(event.dataTransfer.files[0]);
};
document.addEventListener("gallery-changed", guarded(({ detail: { forgotten } }) => {
  if (forgotten.includes(query?.id)) query = null;
  if (forgotten.includes(query?.anchor)) Object.assign(query, { judged: {}, anchor: null });
  forgotten.forEach((id) => delete query?.judged[id]);
  return refresh();
}));
guarded(refresh)();
