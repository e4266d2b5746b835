// Try, Examples and Replay run on the server's copy of the draft, so they wait for it to be saved.

import { events, save } from "./state.js";

const panels = document.getElementById("workbench");

panels.addEventListener("htmx:confirm", async (event) => {
  if (!event.target.matches("[data-after-save]")) return;
  event.preventDefault();
  if (await save()) event.detail.issueRequest(true);
  else say(event.detail.target, "The draft could not be saved, so nothing was run.");
});

panels.addEventListener("htmx:sendError", ({ detail }) => {
  // What only follows a run asks again by itself.
  if (detail.requestConfig.verb !== "get" && detail.target.matches(".outcome")) say(detail.target, "The server did not answer. Try again.");
});

events.addEventListener("edit", () => {
  for (const outcome of panels.querySelectorAll(".outcome")) outcome.classList.add("outdated");
});

function say(place, textContent) {
  const note = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent });
  if (place.matches(".outcome")) place.replaceChildren(note);
  else place.append(note);
}
