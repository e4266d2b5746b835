// The list of a prompt's variables: their samples, their declarations, and those kept as plain text.

import { confirmed } from "../dialogs.js";
import { bind, clone, nameControls } from "./form.js";
import { hasLogic } from "./logic.js";
import { drawSample } from "./samples.js";
import { edited, formState } from "./state.js";

const rows = new Map();

function without(list, item) {
  if (list.includes(item)) list.splice(list.indexOf(item), 1);
}

function createRow(name) {
  const row = clone("variable-row");
  const declaration = formState.inputs.find((input) => input.name === name) ?? { name };
  nameControls(row, name);
  row.querySelector("[data-variable]").textContent = name;
  row.querySelector("[data-problem]").dataset.problem = `inputs.${name}`;

  bind(row, declaration, () => {
    const saysNothing = !declaration.type && !declaration.description && !declaration.schema && !("default" in declaration);
    without(formState.inputs, declaration);
    if (!saysNothing) formState.inputs.push(declaration);
    edited();
  });

  const expand = row.querySelector("[data-expand]");
  expand.onclick = () => {
    const panel = row.querySelector(".declaration");
    panel.hidden = !panel.hidden;
    expand.setAttribute("aria-expanded", !panel.hidden);
  };
  const mayDrop = async () =>
    !(declaration.description || declaration.default || declaration.schema) ||
    confirmed(`The settings of ${name} will be removed from this draft.`, "Remove");
  row.querySelector("[data-undeclare]").onclick = async () => {
    if (!(await mayDrop())) return;
    without(formState.inputs, declaration);
    edited();
  };
  row.querySelector("[data-literal]").onclick = async () => {
    if (!(await mayDrop())) return;
    without(formState.inputs, declaration);
    if (!formState.literal.includes(name)) formState.literal.push(name);
    edited();
  };
  return row;
}

function update(row, variable) {
  const { origin } = variable;
  const need = "default" in variable ? "Optional" : "Required";
  const words = { text: need, placeholder: "List of messages", include: `${need}, from an include`, unused: "Not in the text" };
  row.querySelector("[data-status]").textContent = words[origin];
  const sample = row.querySelector("[data-sample]");
  sample.hidden = origin === "unused";
  // Fields that are drawn again lose the focus, so they are left alone while they still fit.
  if (!sample.hidden && sample.drawnFor !== JSON.stringify(variable)) {
    sample.drawnFor = JSON.stringify(variable);
    drawSample(sample, variable);
  }
  row.querySelector("[data-literal]").hidden = origin !== "text" || hasLogic();
  row.querySelector("[data-undeclare]").hidden = origin !== "unused";
}

let listed = [];

/** While a tag is half typed the findings are not `settled`, and the variables stay as they were. */
export function showVariables(found, settled) {
  if (settled || listed.length === 0) listed = found;
  const wanted = new Map(listed.map((variable) => [variable.name, variable]));
  for (const { name } of formState.inputs) if (!wanted.has(name)) wanted.set(name, { origin: "unused" });
  for (const [name, row] of rows) {
    if (wanted.has(name)) continue;
    row.remove();
    rows.delete(name);
  }
  const list = document.getElementById("variables");
  [...wanted].forEach(([name, variable], index) => {
    if (!rows.has(name)) rows.set(name, createRow(name));
    update(rows.get(name), variable);
    // A row that is moved loses the focus, so one that is in place is left alone.
    if (list.children[index] !== rows.get(name)) list.insertBefore(rows.get(name), list.children[index]);
  });
  document.getElementById("no-variables").hidden = wanted.size > 0;
  document.getElementById("about-samples").hidden = wanted.size === 0;

  showList("literals", formState.literal, "literal-row", (row, name) => {
    row.firstElementChild.textContent = `{{${name}}}`;
    row.lastElementChild.onclick = () => {
      without(formState.literal, name);
      edited();
    };
  });
}

export function showList(id, items, template, fill) {
  const list = document.getElementById(id);
  list.closest("section").hidden = items.length === 0;
  list.replaceChildren();
  for (const item of items) fill(list.appendChild(clone(template)), item);
}
