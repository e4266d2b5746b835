// Asks what has become of the draft, so that a tab which saves nothing still learns of others' work.

import { api } from "../api.js";
import { start } from "./backup.js";
import { isDirty, learn, revision, save } from "./state.js";

const EVERY_MS = 3000;

let asking = false;
let wasClosed = false;

async function look() {
  if (document.hidden || asking) return;
  const seen = revision();
  asking = true;
  const { ok, data } = await api("GET", `${start.urls.status}?revision=${seen}`);
  asking = false;
  // An answer that crossed this tab's own save says nothing of others.
  if (!ok || !data || seen !== revision()) return;
  if (!isDirty()) learn(data);
  else if (wasClosed && data.state === "open") save();
  wasClosed = data.state !== "open";
}

setInterval(look, EVERY_MS);
addEventListener("focus", look);
document.addEventListener("visibilitychange", look);
