// Ties the controls of a form to the form state. A control writes only when it is edited, so what is
// left alone keeps its exact text.

import { confirmed } from "../dialogs.js";
import { announce } from "../ui.js";
import { edited } from "./state.js";
import { createText, textIn } from "./text.js";

export const clone = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);

/** Gives each control of a row its own name, from a pattern such as "Remove #". */
export function nameControls(row, name) {
  for (const control of [row, ...row.querySelectorAll("[data-name]")]) {
    if (!control.dataset.name) continue;
    control.setAttribute("aria-label", control.dataset.name.replace("#", () => name));
    if (control.matches("button, summary")) control.title = control.getAttribute("aria-label");
  }
}

export function bind(root, object, onEdit = edited) {
  function write(key, value) {
    object[key] = value;
    onEdit();
  }
  for (const control of root.querySelectorAll("[data-key]")) {
    const value = object[control.dataset.key] ?? "";
    if (control.options && ![...control.options].some((option) => option.value === value)) {
      control.add(new Option(value, value));
    }
    control.value = value;
    control.addEventListener("input", () => write(control.dataset.key, control.value));
  }
  for (const box of root.querySelectorAll("[data-text]")) {
    createText(box, object[box.dataset.text] ?? "", (text) => write(box.dataset.text, text));
  }
  const optional = root.querySelector("[data-optional]");
  if (optional) bindOptional(optional, root.querySelector("[data-key=default]"), object, onEdit);
}

/** An empty default is a default, so having one is a choice of its own. */
function bindOptional(checkbox, field, object, onEdit) {
  checkbox.checked = "default" in object;
  field.hidden = !checkbox.checked;
  checkbox.addEventListener("change", () => {
    field.hidden = !checkbox.checked;
    if (checkbox.checked) object.default = field.value;
    else delete object.default;
    onEdit();
  });
}

export function discard(element) {
  for (const box of element.querySelectorAll("[data-text]")) textIn(box).destroy();
  element.remove();
}

/** Gives the rows of a list their paths and names. A list within a row continues that row's. */
function renumber(list) {
  const outer = list.closest("[data-row]")?.dataset;
  [...list.children].forEach((row, index) => {
    const name = `${list.dataset.noun} ${index + 1}${outer ? ` of ${outer.title}` : ""}`;
    const path = `${outer ? `${outer.row}.` : ""}${list.dataset.list}[${index}]`;
    Object.assign(row.dataset, { row: path, title: name });
    nameControls(row, name);
    row.querySelector(":scope > [data-problem]").dataset.problem = path;
    for (const box of row.querySelectorAll("[data-text]")) {
      box.dataset.path = `${path}.${box.dataset.text}`;
      box.dataset.label = `${box.dataset.title ?? "Text"} of ${name}`;
      textIn(box).dispatch({});
    }
    row.querySelectorAll(".rows").forEach(renumber);
  });
}

const WRITTEN = ["content", "description", "default", "schema", "text", "image_url.url", "file.file_data", "file.file_id", "function.name"];
const holdsText = (item) => WRITTEN.some((key) => item[key]) || [...(item.parts ?? []), ...(item.calls ?? [])].some(holdsText);

/** Draws `items` as rows that can be moved and removed, and returns the function that adds one. */
export function bindRows(list, items, { template, adder, onDraw, onRemove }) {
  const { noun } = list.dataset;

  function move(item, row, button) {
    const from = items.indexOf(item);
    const to = from + Number(button.dataset.move);
    if (to < 0 || to >= items.length) return;
    // The neighbour moves, so that the button keeps the focus.
    row[to < from ? "after" : "before"](list.children[to]);
    items.splice(to, 0, ...items.splice(from, 1));
    renumber(list);
    announce(`Now ${noun} ${to + 1} of ${items.length}`);
    edited();
  }

  async function remove(item, row) {
    if (holdsText(item) && !(await confirmed(`The ${noun} and its text will be removed from this draft.`, "Remove"))) return;
    items.splice(items.indexOf(item), 1);
    discard(row);
    onRemove?.();
    renumber(list);
    adder.focus();
    edited();
  }

  function draw(item) {
    const row = list.appendChild(clone(template(item)));
    bind(row, item);
    for (const button of row.querySelectorAll("[data-move]")) button.onclick = () => move(item, row, button);
    row.querySelector("[data-remove]").onclick = () => remove(item, row);
    onDraw?.(row, item);
    return row;
  }

  items.forEach(draw);
  renumber(list);
  return (item) => {
    items.push(item);
    const row = draw(item);
    renumber(list);
    [...row.querySelectorAll("[contenteditable], input")].find((each) => !each.closest("[data-answers]")).focus();
    edited();
  };
}
