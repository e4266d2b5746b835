// Says how saving is going, and offers the ways out when it cannot go on.

import { api } from "../api.js";
import { start } from "./backup.js";
import { abandon, events, overwrite, restored, revision, save, sheet } from "./state.js";

const indicator = document.getElementById("save-state");
const dialog = document.getElementById("collision");
const WORDS = { saved: "Saved", unsaved: "Saving…" };

let trouble = null;
let theirs = null;

function show(state, error) {
  if (state === "unsaved" && trouble) return;
  const isNew = state !== trouble;
  trouble = state in WORDS ? null : state;
  indicator.dataset.state = trouble ? "trouble" : state;
  indicator.textContent = WORDS[state] ?? "Not saved";
  for (const notice of document.querySelectorAll("[data-when]")) {
    const when = notice.dataset.when;
    notice.hidden = when === "restored" ? !restored || Boolean(trouble) : when !== state;
  }
  for (const slot of document.querySelectorAll("[data-message]")) slot.textContent = error?.message ?? "";
  if (state !== "collision") return dialog.close();
  theirs = error.detail;
  dialog.querySelector("[data-texts]").innerHTML = theirs.html;
  if (isNew) {
    dialog.showModal();
    // Someone who is still typing must not choose by accident.
    dialog.querySelector("[data-texts]").focus();
  }
}

const choices = {
  mine: () => overwrite(theirs),
  theirs() {
    abandon();
    location.reload();
  },
  async both() {
    const { ok, data } = await api("POST", `${start.url}/fork`, { sheet });
    if (!ok) return show("refused", data ?? { message: "The new draft could not be made. Try again." });
    abandon();
    location.assign(data.url);
  },
};

events.addEventListener("state", ({ detail }) => show(detail.state, detail.error));

document.addEventListener("click", async (event) => {
  const choice = event.target.closest("[data-keep]");
  if (choice) {
    choice.disabled = true;
    await choices[choice.dataset.keep]();
    choice.disabled = false;
  }
  const link = event.target.closest("a[data-after-save]");
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (await save()) location.assign(link.href);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});

document.getElementById("discard").addEventListener("submit", async (event) => {
  event.preventDefault();
  await save();
  abandon();
  event.target.elements.revision.value = revision();
  event.target.submit();
});

if (restored) {
  show("unsaved");
  save();
}
