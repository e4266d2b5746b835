// The form of a prompt: one text or a list of messages, its preview and its includes.

import { confirmed } from "../dialogs.js";
import { bind, bindRows, clone, discard } from "./form.js";
import { inspect, inspection } from "./inspection.js";
import { hasLogic, showLogic, startLogic } from "./logic.js";
import { bindMessage, unansweredCall } from "./message.js";
import { sampleFields } from "./samples.js";
import { edited, formState } from "./state.js";
import { insertText, setText, textIn } from "./text.js";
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
  // Faults in logic are named by their lines.
  form.toggleAttribute("data-numbered", hasLogic());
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
  showLogic();
}

/** Takes in texts that the server has rewritten, and keeps the cursor about where it was. */
function replace({ otherFields, ...fields }) {
  const path = lastBox?.isConnected && lastBox.dataset.path;
  const { anchor, head } = lastBox?.isConnected ? textIn(lastBox).state.selection.main : {};
  Object.assign(formState, fields);
  setText(textIn(document.querySelector("[data-text=otherFields]")), otherFields);
  draw();
  lastBox = [...write.querySelectorAll("[data-text]")].find((box) => box.dataset.path === path);
  const view = lastBox && textIn(lastBox);
  if (view && Math.max(anchor, head) <= view.state.doc.length) view.dispatch({ selection: { anchor, head } });
  edited();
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

/** The text that had the cursor last, or else the first. */
function currentText() {
  const first = () => write.querySelector("[data-text]:not([hidden])");
  document.querySelector("[aria-controls=write]").click();
  if (!first()) write.querySelector("[data-add=message]").click();
  return textIn(lastBox?.isConnected && !lastBox.hidden ? lastBox : first());
}

function include(button) {
  button.closest("dialog").close();
  insertText(currentText(), `{{> ${button.dataset.include}}}`);
}

export function startPrompt() {
  draw();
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
