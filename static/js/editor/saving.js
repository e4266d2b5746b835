// Says how saving is going, and offers the ways out when it cannot go on.

import { api } from "../api.js";
import { olderBackups, start } from "./backup.js";
import { abandon, events, formState, isBackedUp, overwrite, restored, revision, save } from "./state.js";
import { pack } from "./storage.js";

const indicator = document.getElementById("save-state");
const dialog = document.getElementById("collision");
const WORDS = { saved: "Saved", unsaved: "Saving…" };
// Nothing in this tab is unsaved, but the draft has moved on.
const PASSED = { outdated: "Out of date", closed: "Closed" };

let trouble = null;
let theirs = null;

/** A screen reader reads a live region out again even when it is given the same words. */
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function show(state, error) {
  if (state === "unsaved" && trouble && !(trouble in PASSED)) return;
  const isNew = state !== trouble;
  trouble = state in WORDS ? null : state;
  indicator.dataset.state = trouble ? "trouble" : state;
  say(indicator, WORDS[state] ?? PASSED[state] ?? "Not saved");
  const holds = {
    [state]: true,
    restored: restored && !trouble,
    older: olderBackups.length > 0 && state === "saved",
    unkept: trouble && !(trouble in PASSED) && !isBackedUp(),
    discarded: error?.detail?.state === "discarded",
  };
  for (const part of document.querySelectorAll("[data-when]")) part.hidden = !holds[part.dataset.when];
  for (const slot of document.querySelectorAll("[data-message]")) say(slot, error?.message ?? "");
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
    const sent = JSON.stringify(pack({ formState }));
    const { ok, data } = await api("POST", start.urls.fork, sent);
    if (!ok || !data) {
      const slots = document.querySelectorAll("[data-fork-error]");
      return slots.forEach((slot) => say(slot, data?.message ?? "The new draft could not be made. Try again."));
    }
    // What was typed meanwhile is not in the new draft, so it stays in the browser.
    if (sent === JSON.stringify(pack({ formState }))) abandon();
    location.assign(data.url);
  },
  reload: () => location.reload(),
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
    if ((await save()) || "anyway" in link.dataset) location.assign(link.href);
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});

// A discarded draft can be brought back, so it first gets all that was typed. What cannot be saved
// stays in the browser.
const discard = document.getElementById("discard");
discard.addEventListener("submit", async (event) => {
  event.preventDefault();
  await save();
  discard.elements.revision.value = revision();
  discard.submit();
});

if (restored) {
  show("unsaved");
  save();
}
