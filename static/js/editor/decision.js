// The form of a decision schema.

import { confirmed } from "../dialogs.js";
import { bind, bindRows } from "./form.js";
import { edited, formState } from "./state.js";

const LISTS = {
  options: { noun: "option", kind: "choice", blank: () => ({ value: "" }) },
  scale: { noun: "level", kind: "score", blank: () => ({ label: "" }) },
  inputs: { noun: "input", blank: () => ({ name: "", type: "string" }) },
};

export function startDecision() {
  bind(document.getElementById("instructions"), formState);

  const lists = Object.entries(LISTS).map(([path, { noun, kind, blank }]) => {
    const section = document.getElementById(path);
    const add = bindRows(section, formState[path], { path, noun, template: () => `${noun}-row` });
    section.querySelector("[data-add]").onclick = () => add(blank());
    return { section, kind };
  });

  const radios = document.querySelectorAll("#editor [name=kind]");

  function showKind() {
    for (const radio of radios) radio.checked = radio.value === formState.kind;
    for (const { section, kind } of lists) section.hidden = Boolean(kind) && kind !== formState.kind;
  }

  for (const radio of radios) {
    radio.onchange = async () => {
      const path = Object.keys(LISTS).find((each) => LISTS[each].kind === formState.kind);
      const holdsText = path && formState[path].some((row) => Object.values(row).some(Boolean));
      if (!holdsText || (await confirmed(`This kind has no ${path}, so what you wrote there leaves the draft.`, "Change the kind"))) {
        formState.kind = radio.value;
        edited();
      }
      showKind();
    };
  }
  showKind();
}
