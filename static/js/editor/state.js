// The form state and its saving: after a pause, one request at a time, and kept in
// the browser until the server has it.

import { api } from "../api.js";
import { backup, dropBackup, ownKey, start, tab, writeBackup } from "./backup.js";
import { pack } from "./storage.js";

const PAUSE_MS = 500;
const LONGEST_UNSAVED_MS = 5000;
const RETRY_MS = 3000;

export const formState = backup?.formState ?? start.formState;
export const restored = Boolean(backup);
/** Fires `edit` when the form state changes, and `state` with `{state, error}` as saving goes on. */
export const events = new EventTarget();

let base = backup?.base ?? { revision: start.revision, digest: start.digest };
// A form state that was sent and never answered. It may have been saved, so it is sent again first.
let unanswered = backup?.unanswered ?? null;
let dirtySince = backup ? Date.now() : null;
let backedUp = true;
let running = null;
let timer;

function report(state, error) {
  events.dispatchEvent(new CustomEvent("state", { detail: { state, error } }));
}

function backUp() {
  backedUp = Boolean(writeBackup({ formState, base, unanswered }));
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
    const sent = (unanswered ??= structuredClone(formState));
    backUp();
    const { ok, status, data } = await api("POST", start.urls.save, pack({ ...base, tab, formState: sent }));
    const forbidden = status === 401 || status === 403;
    if (forbidden || [0, 408, 429].includes(status) || status >= 500 || (ok && !data)) {
      report(forbidden ? "forbidden" : "offline");
      saveIn(RETRY_MS);
      return false;
    }
    unanswered = null;
    if (ok) base = { revision: data.revision, digest: data.digest };
    if (JSON.stringify(sent) !== JSON.stringify(formState)) {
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
export const isDirty = () => Boolean(dirtySince);
export const isBackedUp = () => backedUp;

/** Takes in what the server says of the draft, while this tab has nothing unsaved. */
export function learn(found) {
  if (found.state !== "open") return report("closed", { message: found.message, detail: found });
  if (found.digest && found.digest !== base.digest) return report("outdated", found);
  // Only the number has changed, or this very text is back.
  base = { ...base, revision: found.revision };
  if (found.version) document.getElementById("draft-number").textContent = found.version;
  report("saved");
}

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
// A second tab takes over the text that it finds, and may drop it. This tab still needs it kept.
addEventListener("storage", ({ key }) => {
  if (dirtySince && (key === ownKey || key === null)) backUp();
});
document.addEventListener("visibilitychange", save);
addEventListener("beforeunload", (event) => {
  if (dirtySince && !backedUp) event.preventDefault();
});
