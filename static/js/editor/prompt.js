// The form of a prompt: one text or a list of messages, its preview and its includes.

import { confirmed } from "../dialogs.js";
import { bind, bindRows, clone, discard } from "./form.js";
import { inspect, inspection } from "./inspection.js";
import { edited, formState } from "./state.js";
import { insertText, textIn } from "./text.js";
import { samples, showList, showVariables } from "./variables.js";

const write = document.getElementById("write");
const preview = document.getElementById("preview");
let lastBox = null;

const isPlaceholder = (message) => "placeholder" in message;
const joinedMessages = () => formState.messages.map((each) => each.content).filter(Boolean).join("\n\n");

function drawChat(form) {
  const add = bindRows(form, formState.messages, {
    path: "messages",
    noun: "message",
    template: (message) => (isPlaceholder(message) ? "placeholder-row" : "message-row"),
  });
  form.querySelector("[data-add=message]").onclick = () => {
    add({ role: formState.messages.at(-1)?.role === "user" ? "assistant" : "user", content: "" });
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

async function switchTo(mode) {
  if (mode === formState.mode) return;
  if (mode === "text") {
    const question = "The messages will be joined into one text. Their roles and placeholders are dropped.";
    const losesParts = formState.messages.length > 1 || formState.messages.some((each) => each.name || isPlaceholder(each));
    if (losesParts && !(await confirmed(question, "Join messages"))) return;
    formState.template = joinedMessages();
  } else if (!formState.messages.length || joinedMessages() !== formState.template) {
    formState.messages = [{ role: "system", content: formState.template }];
  }
  formState.mode = mode;
  draw();
  edited();
}

function include(button) {
  button.closest("dialog").close();
  document.querySelector("[aria-controls=write]").click();
  if (!write.querySelector("[data-text]")) write.querySelector("[data-add=message]").click();
  const box = lastBox?.isConnected ? lastBox : write.querySelector("[data-text]");
  insertText(textIn(box), `{{> ${button.dataset.include}}}`);
}

export function startPrompt() {
  draw();
  write.addEventListener("focusin", ({ target }) => (lastBox = target.closest("[data-text]") ?? lastBox));
  document.getElementById("preview-tab").addEventListener("click", () => inspect(0));
  for (const button of document.querySelectorAll("[data-mode]")) button.onclick = () => switchTo(button.dataset.mode);
  document.getElementById("includable").addEventListener("click", ({ target }) => {
    const button = target.closest("[data-include]");
    if (button) include(button);
  });

  inspection.extras = () => (preview.hidden ? {} : { samples: Object.fromEntries(samples) });
  inspection.onFindings = (found) => {
    showVariables(found.variables);
    showList("includes", found.includes, "include-row", (row, { reference, version, url }) => {
      Object.assign(row.firstElementChild, { textContent: reference, href: url });
      row.lastElementChild.textContent = version;
    });
    if (found.preview) preview.innerHTML = found.preview;
  };
}
