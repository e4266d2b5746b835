// Logic in a prompt: the switch that turns it on, and the dialogs that write a condition or a loop.

import { api } from "../api.js";
import { show } from "../dialogs.js";
import { start } from "./backup.js";
import { formState } from "./state.js";
import { pack } from "./storage.js";
import { insertText, selectedText } from "./text.js";

const NAME = String.raw`[\p{L}_][\p{L}\p{M}\p{N}_]*`;

const toggle = document.getElementById("logic");
const question = document.getElementById("switching");

export const hasLogic = () => formState.syntax === "jinja";

/** Resolves to what the person wants for tags whose meaning would change: "run", "text" or nothing. */
function ask(to, html) {
  for (const part of question.querySelectorAll("[data-to]")) part.hidden = part.dataset.to !== to;
  question.querySelector("[data-tags]").innerHTML = html;
  question.returnValue = "";
  show(question);
  question.querySelector(`[data-to=${to}] [autofocus]`).focus();
  return new Promise((resolve) => question.addEventListener("close", () => resolve(question.returnValue), { once: true }));
}

/** The server rewrites the texts, so that they keep their meaning. Resolves to the fields that change. */
async function rewritten(to, tags) {
  const sent = JSON.stringify(pack({ formState, to, tags }));
  const { ok, data } = await api("POST", start.urls.syntax, sent);
  document.getElementById("unswitched").hidden = ok && Boolean(data);
  document.querySelector("#unswitched p").textContent = data?.message ?? "The server did not answer, so logic is as it was. Try again.";
  if (!ok || !data) return null;
  // What was typed meanwhile is not in the answer.
  if (sent !== JSON.stringify(pack({ formState, to, tags }))) return rewritten(to, tags);
  if (data.fields) return data.fields;
  const choice = await ask(to, data.question);
  return choice ? rewritten(to, choice) : null;
}

function condition({ variable, test, text, number, otherwise }, selected) {
  const name = variable.trim();
  const tests = { holds: name, lacks: `not ${name}`, equals: `${name} == ${JSON.stringify(text)}`, exceeds: `${name} > ${Number(number)}` };
  const other = otherwise ? "{% else %}Text for the other case." : "";
  return [`{% if ${tests[test]} %}`, selected || "Text for this case.", `${other}{% endif %}`];
}

/** One of `orders` is an `order`. A plural that is not plainly a word with an s gives `item`. */
function itemName(list) {
  const singular = list.match(/([^.]{2,}[^.aeisu]|[^.]{2,}[^.ihsx]e)s$/u)?.[1];
  // Jinja keeps the name `loop` for itself.
  if (singular && singular !== "loop") return singular;
  return list === "item" ? "each" : "item";
}

function loop({ list, details }, selected, startsLine) {
  const name = list.trim();
  const item = itemName(name);
  const names = details.split(/[\s,]+/).filter(Boolean);
  const values = (names.length ? names.map((detail) => `${item}.${detail}`) : [item]).map((each) => `{{ ${each} }}`);
  const line = `${selected.replace(/\n$/, "") || "-"} ${values.join(", ")}`;
  return [`${startsLine ? "" : "\n"}{% for ${item} in ${name} -%}\n${line}\n{% endfor %}`];
}

/** `replace` takes fields of the form state and draws them. `currentText` gives the text to write into. */
export function startLogic(replace, currentText) {
  async function switchTo(to, tags = "") {
    const fields = await rewritten(to, tags);
    if (fields) replace(fields);
  }
  toggle.onclick = () => switchTo(hasLogic() ? "plain" : "jinja");
  document.getElementById("run-tags").onclick = async () => {
    await switchTo("jinja", "run");
    toggle.focus();
  };

  for (const [id, write] of Object.entries({ condition, loop })) {
    const form = document.querySelector(`#${id} form`);
    form.onsubmit = (event) => {
      event.preventDefault();
      form.closest("dialog").close();
      const view = currentText();
      const { from } = view.state.selection.main;
      insertText(view, ...write(Object.fromEntries(new FormData(form)), selectedText(view), view.state.doc.lineAt(from).from === from));
      form.reset();
      showTest();
    };
  }
  document.getElementById("condition-test").onchange = showTest;
  for (const input of document.querySelectorAll("[data-identifier]")) {
    Object.assign(input, { pattern: String.raw`\s*${NAME}(\.${NAME})*\s*`, title: "Letters, digits and underscores, with no spaces" });
  }
  const details = document.getElementById("loop-details");
  Object.assign(details, { pattern: String.raw`\s*(${NAME}\s*,\s*)*(${NAME}\s*)?`, title: "Names with no spaces, separated by commas" });
}

function showTest() {
  const { value } = document.getElementById("condition-test");
  for (const field of document.querySelectorAll("[data-test]")) field.hidden = field.dataset.test !== value;
}

export function showLogic() {
  toggle.setAttribute("aria-checked", hasLogic());
  document.getElementById("logic-tools").hidden = !hasLogic();
}
