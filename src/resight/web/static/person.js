// The dialog with one person's timeline, where they are named or forgotten.

import { $, api, clone, cropUrl, reporting, when, where } from "./api.js";

const dialog = $("#person");
const ticked = () => {
  const ids = [...dialog.querySelectorAll(":checked")].map((input) => input.value);
  if (!ids.length) throw new Error("Tick at least one sighting.");
  return ids;
};

export async function openPerson(entry) {
  const entries = await api(`entries/${entry.id}/timeline`);
  const name = entries.find((each) => each.person)?.person ?? "";
  const count = `${entries.length} sighting${entries.length === 1 ? "" : "s"}`;
  $("#person-title").textContent = `${name || entry.linked || "Unnamed person"}: ${count}`;
  $("#name").value = name;
  $("#person-error").hidden = true;
  $("#timeline").replaceChildren(...entries.map((each) => {
    const item = clone("#sighting");
    $("input", item).value = each.id;
    $("img", item).src = cropUrl(each.id);
    $("b", item).textContent = when(each);
    $(".muted", item).textContent = where(each);
    return item;
  }));
  dialog.showModal();
}

async function change(path, body, forgotten = []) {
  const buttons = [...$("#naming").querySelectorAll("button")];
  buttons.forEach((button) => { button.disabled = true; });
  try {
    await api(path, body);
  } finally {
    buttons.forEach((button) => { button.disabled = false; });
  }
  dialog.close();
  document.dispatchEvent(new CustomEvent("gallery-changed", { detail: { forgotten } }));
}

$("#naming").onsubmit = reporting("#person-error", (event) => {
  event.preventDefault();
  return change("names", { ids: ticked(), person: $("#name").value });
});

$("#forget").onclick = reporting("#person-error", async () => {
  const ids = ticked();
  if (confirm(`Erase ${ids.length} sighting(s) from the gallery? This cannot be undone.`)) {
    await change("forget", { ids }, ids);
  }
});
