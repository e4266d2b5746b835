// On the page of a draft that is gone: shows text that never reached it, and offers to keep it.

import { api } from "../api.js";
import { confirmed } from "../dialogs.js";
import { backup, dropBackup, start } from "./backup.js";
import { isUnsaved, pack } from "./storage.js";

const section = document.getElementById("rescue");

/** All that was typed, for reading and copying. */
function plainText(formState) {
  const row = ({ key, notText, silent, parts = [], calls = [], ...cells }) =>
    [Object.values(cells).filter(Boolean).join(": "), ...parts.map(row), ...calls.map(row)].join("\n");
  const prompt = formState.mode === "chat" ? formState.messages.map(row) : [formState.template];
  const rows = [...formState.options, ...formState.scale, ...formState.inputs].map(row);
  const boxes = [formState.config, formState.tools, formState.outputSchema, formState.otherFields];
  return [...prompt, formState.instructions, ...rows, ...boxes].filter(Boolean).join("\n\n");
}

section.querySelector("[data-save]").addEventListener("click", async () => {
  const { ok, data } = await api("POST", start.urls.fork, pack({ formState: backup.formState }));
  if (ok && data) {
    dropBackup();
    location.assign(data.url);
  } else {
    section.querySelector(".error").textContent = data?.message ?? "The new draft could not be made. Try again.";
  }
});

section.querySelector("[data-forget]").addEventListener("click", async () => {
  if (!(await confirmed("This text is saved nowhere else. It will be gone for good.", "Forget it"))) return;
  dropBackup();
  location.reload();
});

if (backup && (await isUnsaved(backup, start.urls.arrived))) {
  section.hidden = false;
  section.querySelector("pre").textContent = plainText(backup.formState);
}
