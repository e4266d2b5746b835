// The Try tab: runs the draft, and shows each side's reply as it is written.

import { csrfToken } from "../api.js";
import { on } from "../dom.js";
import { sampleText } from "./samples.js";
import { save } from "./state.js";

const byId = (id) => document.getElementById(id);
let current = null;

on("submit", "#try-form", async (form, event) => {
  event.preventDefault();
  current?.abort();
  const controller = (current = new AbortController());
  byId("try-stop").hidden = false;
  // Or the page would jump when the last result goes.
  byId("try").style.minHeight = `${byId("try").offsetHeight}px`;
  const trouble = await run(form, controller.signal).catch(() => "The server did not answer. Try again.");
  if (current !== controller) return;
  if (document.activeElement === byId("try-stop")) form.querySelector("button").focus();
  byId("try-stop").hidden = true;
  byId("try").style.minHeight = "";
  end(controller.signal.aborted ? null : trouble);
});

// The server gives up its calls to the provider when the connection closes.
on("click", "#try-stop", () => current.abort());
addEventListener("pagehide", () => current?.abort());

/** Resolves to what went wrong, if the server could not say so itself. */
async function run(form, signal) {
  const outcome = byId("tried");
  outcome.replaceChildren();
  if (!(await save())) return "The draft could not be saved, so nothing was run.";
  outcome.classList.remove("outdated");
  const body = new URLSearchParams(new FormData(form));
  body.set("provider", byId("provider").value);
  // As for htmx, a refusal then comes as a notice, and not as a page.
  const headers = { "X-CSRFToken": csrfToken(), "HX-Request": "true" };
  const response = await fetch(form.action, { method: "POST", headers, body, signal });
  if (!response.ok) {
    const notice = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("body > .notice");
    return notice ? outcome.append(notice) : `The server answered ${response.status}. Try again.`;
  }
  await readEvents(response, (event) => signal.aborted || show(event)).catch(() => {});
  if (outcome.querySelector("[aria-busy]") || !outcome.hasChildNodes()) return "The connection to the server broke. Try again.";
}

async function readEvents(response, handle) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) handle(JSON.parse(line.slice(6)));
  }
}

/** `html` is from the server's templates. `text` is the model's, and is never parsed. */
function show({ id, html, text }) {
  const place = byId(id);
  if (text) {
    place.querySelector(".reply").append(text);
    place.querySelector("[data-progress]").textContent = "Writing…";
  } else {
    place.innerHTML = html;
    place.removeAttribute("aria-busy");
    htmx.process(place);
    if (id === "tried") place.scrollIntoView({ block: "nearest" });
  }
}

/** The text so far stays. */
function end(trouble) {
  const outcome = byId("tried");
  for (const progress of outcome.querySelectorAll("[data-progress]")) progress.textContent = "Stopped";
  for (const place of outcome.querySelectorAll("[aria-busy]")) place.removeAttribute("aria-busy");
  if (trouble) outcome.append(Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: trouble }));
}

// The fields follow the draft. What was typed comes back with its input, also after an edit that took it away.
const typed = new Map();
const inputs = (holder) => holder.querySelectorAll("[data-input]");

on("htmx:beforeSwap", "#try-fields", (holder) => inputs(holder).forEach(({ name, value }) => typed.set(name, value)));
on("htmx:afterSwap", "#try-fields", (holder) => {
  for (const field of inputs(holder)) {
    const value = typed.get(field.name);
    if (value !== undefined && (!field.options || [...field.options].some((each) => each.value === value))) field.value = value;
  }
});

on("click", "[data-leave-example]", () => {
  byId("kept").replaceChildren();
  byId("keep").querySelector("button").focus();
});

on("click", "[data-use-samples]", ({ form }) => {
  for (const field of inputs(form)) {
    const text = sampleText(field.dataset.input);
    if (text) field.value = field.options ? (text === "true" ? "yes" : "no") : text;
  }
});
