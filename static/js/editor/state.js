// The sheet that the form edits, and its saving: after a pause, one request at a time, and kept in
// the browser until the server has it.

import { api } from "../api.js";
import { dropBackup, findBackup, start, writeBackup } from "./backup.js";

const PAUSE_MS = 500;
const LONGEST_UNSAVED_MS = 5000;
const RETRY_MS = 3000;

const backup = findBackup();

export const sheet = backup?.sheet ?? start.sheet;
export const restored = Boolean(backup);
/** Fires `edit` when the sheet changes, and `state` with `{state, error}` as saving goes on. */
export const events = new EventTarget();

let base = backup?.base ?? { revision: start.revision, digest: start.digest };
// A sheet that was sent and never answered. It may have been saved, so it is sent again first.
let unanswered = backup?.unanswered ?? null;
let dirtySince = backup ? Date.now() : null;
let backedUp = true;
let running = null;
let timer;

function report(state, error) {
  events.dispatchEvent(new CustomEvent("state", { detail: { state, error } }));
}

function backUp() {
  backedUp = Boolean(writeBackup({ sheet, base, unanswered }));
}

function saveIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(save, delay);
}

export function edited() {
  dirtySince ??= Date.now();
  backUp();
  report("unsaved");
  saveIn(Date.now() - dirtySince > LONGEST_UNSAVED_MS && !unanswered ? 0 : PAUSE_MS);
  events.dispatchEvent(new Event("edit"));
}

/** Resolves to whether the server has everything that is on screen. */
export function save() {
  clearTimeout(timer);
  running ??= sendAll().finally(() => (running = null));
  return running;
}

async function sendAll() {
  while (dirtySince) {
    const sent = (unanswered ??= structuredClone(sheet));
    backUp();
    const { ok, status, data } = await api("POST", `${start.url}/save`, { ...base, sheet: sent });
    if (status === 0 || status >= 500 || status === 403 || (ok && !data)) {
      report(status === 403 ? "forbidden" : "offline");
      saveIn(RETRY_MS);
      return false;
    }
    unanswered = null;
    if (ok) base = { revision: data.revision, digest: data.digest };
    if (JSON.stringify(sent) !== JSON.stringify(sheet)) {
      if (ok) dirtySince = Date.now();
      continue;
    }
    if (!ok) {
      dirtySince = Date.now();
      backUp();
      report({ 404: "gone", 409: "collision" }[status] ?? "refused", data ?? { message: `The server answered ${status}.` });
      return false;
    }
    abandon();
    report("saved");
    document.body.dispatchEvent(new CustomEvent("draft:saved", { bubbles: true, detail: data }));
  }
  return true;
}

export const revision = () => base.revision;

/** Saves on top of a revision that this person has now seen. */
export function overwrite({ revision, digest }) {
  base = { revision, digest };
  return save();
}

/** Forgets what is unsaved, because it is safe elsewhere or is not wanted. */
export function abandon() {
  clearTimeout(timer);
  dirtySince = unanswered = null;
  dropBackup();
}

addEventListener("online", save);
document.addEventListener("visibilitychange", save);
addEventListener("beforeunload", (event) => {
  if (dirtySince && !backedUp) event.preventDefault();
});
