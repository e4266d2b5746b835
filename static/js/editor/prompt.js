// The form of a prompt: one text or a list of messages, its preview and its includes.

import { confirmed } from "../dialogs.js";
import { bind, bindRows, clone, discard } from "./form.js";
import { inspect, inspection } from "./inspection.js";
import { showLogic, startLogic } from "./logic.js";
import { bindMessage, unansweredCall } from "./message.js";
import { sampleFields } from "./samples.js";
import { edited, formState } from "./state.js";
import { copySelection, insertText, keepTagsWhole, setText, textIn } from "./text.js";
import { showList, showVariables } from "./variables.js";

const write = document.getElementById("write");
const preview = document.getElementById("preview");
let lastBox = null;

const isPlaceholder = (message) => "placeholder" in message;
const textsOf = (message) => [message.content, ...(message.parts ?? []).map((part) => part.text)];
const joinedMessages = () => formState.messages.flatMap(textsOf).filter(Boolean).join("\n\n");
const isMoreThanText = (message) => message.name || message.parts?.length || message.calls?.length || isPlaceholder(message);

function drawChat(form) {
  const adder = form.querySelector("[data-add=message]");
  const add = bindRows(form.querySelector(".rows"), formState.messages, {
    template: (message) => (isPlaceholder(message) ? "placeholder-row" : "message-row"),
    adder,
    onDraw: (row, message) => isPlaceholder(message) || bindMessage(row, message),
  });
  adder.onclick = () => {
    const call = unansweredCall();
    const role = ["user", "tool"].includes(formState.messages.at(-1)?.role) ? "assistant" : "user";
    add(call ? { role: "tool", content: "", tool_call_id: call } : { role, content: "" });
  };
  form.querySelector("[data-add=placeholder]").onclick = () => add({ placeholder: "history" });
}

function draw() {
  [...write.children].forEach(discard);
  const form = write.appendChild(clone(`${formState.mode}-form`));
  if (formState.mode === "chat") drawChat(form);
  else bind(form, formState);
  for (const button of document.querySelectorAll("[data-mode]")) {
    button.setAttribute("aria-pressed", button.dataset.mode === formState.mode);
  }
}

/** Takes in the fields that the server has rewritten. Texts that stay as they were keep their undo history. */
function replace({ otherFields, ...fields }) {
  Object.assign(formState, fields);
  if (otherFields !== undefined) setText(textIn(document.querySelector("[data-text=otherFields]")), otherFields);
  if ("template" in fields || "messages" in fields) redraw();
  showLogic();
  edited();
}

function redraw() {
  const old = lastBox?.isConnected && { path: lastBox.dataset.path, state: textIn(lastBox).state };
  draw();
  lastBox = old && [...write.querySelectorAll("[data-text]")].find((box) => box.dataset.path === old.path);
  if (lastBox) copySelection(old.state, textIn(lastBox));
}

async function switchTo(mode) {
  if (mode === formState.mode) return;
  if (mode === "text") {
    const question = "The messages will be joined into one text. Roles, placeholders, images, files and tool calls are dropped.";
    const losesParts = formState.messages.length > 1 || formState.messages.some(isMoreThanText);
    if (losesParts && !(await confirmed(question, "Join messages"))) return;
    formState.template = joinedMessages();
  } else if (!formState.messages.length || joinedMessages() !== formState.template) {
    formState.messages = [{ role: "system", content: formState.template }];
  }
  formState.mode = mode;
  draw();
  edited();
}

/** The text that had the cursor last, or else the first, ready for a tag to be written into it. */
function currentText() {
  const first = () => write.querySelector("[data-text]:not([hidden])");
  document.querySelector("[aria-controls=write]").click();
  if (!first()) write.querySelector("[data-add=message]").click();
  const view = textIn(lastBox?.isConnected && !lastBox.hidden ? lastBox : first());
  keepTagsWhole(view);
  return view;
}

function include(button) {
  button.closest("dialog").close();
  insertText(currentText(), `{{> ${button.dataset.include}}}`);
}

export function startPrompt() {
  draw();
  showLogic();
  startLogic(replace, currentText);
  write.addEventListener("focusin", ({ target }) => (lastBox = target.closest("[data-text]") ?? lastBox));
  document.getElementById("preview-tab").addEventListener("click", () => inspect(0));
  for (const button of document.querySelectorAll("[data-mode]")) button.onclick = () => switchTo(button.dataset.mode);
  document.getElementById("includable").addEventListener("click", ({ target }) => {
    const button = target.closest("[data-include]");
    if (button) include(button);
  });

  inspection.extras = () => (preview.hidden ? {} : sampleFields());
  inspection.onFindings = (found) => {
    showVariables(found.variables, !found.problems.some((problem) => problem.line));
    document.getElementById("unrendered").hidden = !found.unrendered;
    document.querySelector("#unrendered [data-tags]").innerHTML = found.unrendered;
    showList("includes", found.includes, "include-row", (row, { reference, version, url }) => {
      Object.assign(row.firstElementChild, { textContent: reference, href: url });
      row.lastElementChild.textContent = version;
    });
    if (found.preview) preview.innerHTML = found.preview;
  };
}
