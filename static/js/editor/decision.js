// The form of a decision schema.

import { bind, bindRows } from "./form.js";
import { edited, sheet } from "./state.js";

const LISTS = {
  options: { noun: "option", kind: "choice", blank: () => ({ value: "" }) },
  scale: { noun: "level", kind: "score", blank: () => ({ label: "" }) },
  inputs: { noun: "input", blank: () => ({ name: "", type: "string" }) },
};

export function startDecision() {
  bind(document.getElementById("instructions"), sheet);

  const lists = Object.entries(LISTS).map(([path, { noun, kind, blank }]) => {
    const section = document.getElementById(path);
    const add = bindRows(section, sheet[path], { path, noun, template: () => `${noun}-row` });
    section.querySelector("[data-add]").onclick = () => add(blank());
    return { section, kind };
  });

  function showKind() {
    for (const { section, kind } of lists) section.hidden = Boolean(kind) && kind !== sheet.kind;
  }

  for (const radio of document.querySelectorAll("#editor [name=kind]")) {
    radio.checked = radio.value === sheet.kind;
    radio.onchange = () => {
      sheet.kind = radio.value;
      showKind();
      edited();
    };
  }
  showKind();
}
