// The form of a decision schema.

import { confirmed } from "../dialogs.js";
import { bind, bindRows } from "./form.js";
import { edited, formState } from "./state.js";

/** Tells the server which option a row is, so that editing its name is a rename and nothing else is. */
const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

const LISTS = {
  options: { kind: "choice", blank: () => ({ key: newKey(), value: "" }) },
  scale: { kind: "score", blank: () => ({ key: newKey(), label: "" }) },
  inputs: { blank: () => ({ name: "", type: "string" }) },
};

/** The box appears only for an input that came with a schema. */
function showSchema(row, item) {
  row.querySelector("[data-key=schema]")?.toggleAttribute("hidden", !item.schema);
}

export function startDecision() {
  bind(document.getElementById("instructions"), formState);

  const lists = Object.entries(LISTS).map(([path, { kind, blank }]) => {
    const section = document.getElementById(path);
    const [list, adder] = section.querySelectorAll(".rows, [data-add]");
    const add = bindRows(list, formState[path], { template: () => `${list.dataset.noun}-row`, adder, onDraw: showSchema });
    adder.onclick = () => add(blank());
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
      const holdsText = path && formState[path].some(({ key, ...cells }) => Object.values(cells).some(Boolean));
      if (!holdsText || (await confirmed(`This kind has no ${path}, so what you wrote there leaves the draft.`, "Change the kind"))) {
        formState.kind = radio.value;
        edited();
      }
      showKind();
    };
  }
  showKind();
}
