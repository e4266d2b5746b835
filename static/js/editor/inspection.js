// Asks the server what the form state holds, and puts each problem beside its field.

import { api } from "../api.js";
import { start } from "./backup.js";
import { events, formState } from "./state.js";
import { pack } from "./storage.js";
import { markText, textIn } from "./text.js";

const PAUSE_MS = 180;

/** Set by the form: what else to send, and what to do with the findings. */
export const inspection = { extras: () => ({}), onFindings() {} };

let asked = 0;
let timer;
// A form that was only just opened is not scolded for being empty.
let touched = false;

export function inspect(delay = PAUSE_MS) {
  const turn = ++asked;
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const { ok, data } = await api("POST", start.urls.inspect, pack({ formState, ...inspection.extras() }));
    if (!ok || !data || turn !== asked) return;
    for (const box of document.querySelectorAll("#editor [data-text]")) {
      const path = box.dataset.path ?? box.dataset.text;
      const faults = data.problems.filter((problem) => problem.line && problem.path === path);
      markText(textIn(box), data.marks[path] ?? [], faults);
    }
    inspection.onFindings(data);
    if (touched || !start.fresh) {
      showProblems(data.problems);
      showWarnings(data.warnings);
    }
  }, delay);
}

const covers = (place, path) => place === "" || path === place || /^[.[]/.test(path.slice(place.length)) && path.startsWith(place);

/** A decision's form lists inputs by position, and a prompt's by name. Problems come in both ways. */
function placeOf(path) {
  if (formState.type !== "decision") return path.replace(/^inputs\[(\d+)\]/, (_, index) => `inputs.${formState.inputs[index].name}`);
  const index = formState.inputs.findIndex(({ name }) => covers(`inputs.${name}`, path));
  return index < 0 ? path : `inputs[${index}]${path.slice(`inputs.${formState.inputs[index].name}`.length)}`;
}

function showProblems(problems) {
  const slots = [...document.querySelectorAll("#editor [data-problem]")];
  slots.sort((a, b) => b.dataset.problem.length - a.dataset.problem.length);
  const texts = new Map(slots.map((slot) => [slot, []]));
  const faulty = new Set();
  for (const problem of problems) {
    const path = placeOf(problem.path);
    const slot = slots.find((each) => covers(each.dataset.problem, path));
    const rest = path.slice(slot.dataset.problem.length).replace(/^\./, "");
    const control = [...slot.parentElement.querySelectorAll("[data-key], [data-text]")].find(
      ({ dataset }) => (dataset.key ?? dataset.text) === rest,
    );
    const named = control ? (control.dataset.subject ?? `The ${control.dataset.title?.toLowerCase() ?? rest}`) : rest;
    const subject = problem.line && !control?.matches(".line-box") ? `Line ${problem.line}` : named || slot.dataset.subject || "This";
    // A message that does not start with a capital reads on from the name of its field.
    texts.get(slot).push(/^\p{Lu}/u.test(problem.message) ? problem.message : `${subject} ${problem.message}.`);
    faulty.add(control);
  }
  for (const [slot, lines] of texts) slot.textContent = [...new Set(lines)].join("\n");
  for (const control of document.querySelectorAll("#editor [data-key]")) {
    control.setAttribute("aria-invalid", faulty.has(control));
  }
  document.getElementById("other-problems").hidden = !texts.get(slots.at(-1)).length;
}

function showWarnings(warnings) {
  const notice = document.getElementById("warnings");
  const items = warnings.map(({ path, message }) => {
    const item = document.createElement("li");
    item.append(Object.assign(document.createElement("strong"), { textContent: inWords(path) }), ` ${message}.`);
    return item;
  });
  notice.querySelector("ul").replaceChildren(...items);
  notice.hidden = items.length === 0;
}

const NOUNS = { messages: "message", options: "option", scale: "level", tools: "tool", content: "part", tool_calls: "tool call" };
const WHOLES = { template: "the text", inputs: "the list of inputs", instructions: "the question" };

/** Names a place as the form does: `options[1].value` is "The value of option 2". */
function inWords(path) {
  const [, list, index, name, part] = path.match(/^(\w+)(?:\[(\d+)\]|\.([^.]*))?(?:\.(.*))?$/s);
  const whole = index ? `${NOUNS[list]} ${Number(index) + 1}` : name === undefined ? WHOLES[list] : `the input ${name}`;
  const [, inner, at] = part?.match(/^(content|tool_calls)\[(\d+)\]/) ?? [];
  const within = inner ? `${NOUNS[inner]} ${Number(at) + 1}` : part && part !== "content" && `the ${part}`;
  const words = within ? `${within} of ${whole}` : whole;
  return words[0].toUpperCase() + words.slice(1);
}

events.addEventListener("edit", () => {
  touched = true;
  inspect();
});
// What was typed while the server was away has not been looked at yet.
let away = false;
events.addEventListener("state", ({ detail: { state } }) => {
  if (away && state === "saved") inspect();
  if (state !== "unsaved") away = state !== "saved";
});
