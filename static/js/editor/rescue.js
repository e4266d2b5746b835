// On the page of a draft that is gone: offers to keep text that never reached it.

import { api } from "../api.js";
import { dropBackup, findBackup, start } from "./backup.js";

const backup = findBackup();

for (const element of document.querySelectorAll("[data-rescue]")) element.hidden = !backup;

document.querySelector("button[data-rescue]").addEventListener("click", async () => {
  const { ok, data } = await api("POST", `${start.url}/fork`, { sheet: backup.sheet });
  if (ok) {
    dropBackup();
    location.assign(data.url);
  } else {
    document.querySelector(".error").textContent = data?.message ?? "The new draft could not be made. Try again.";
  }
});
