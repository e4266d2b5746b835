// A message's row: its text or its parts, its tool calls, and the call that it answers.

import { closeMenu } from "../menus.js";
import { bindRows } from "./form.js";
import { edited, formState } from "./state.js";
import { setText, textIn } from "./text.js";

const BLANKS = {
  text: () => ({ text: "" }),
  image_url: () => ({ "image_url.url": "" }),
  file: () => ({ "file.file_data": "" }),
  function: () => ({ id: freeCallId(), "function.name": "", "function.arguments": "{}" }),
};

const callIds = () => formState.messages.flatMap((message) => message.calls ?? []).map((call) => call.id);

function freeCallId() {
  const taken = new Set(callIds());
  for (let number = 1; ; number++) if (!taken.has(`call_${number}`)) return `call_${number}`;
}

export const unansweredCall = () => callIds().find((id) => !formState.messages.some((each) => each.tool_call_id === id));

export function bindMessage(row, message) {
  const [text, role, answers, menu] = ["[data-text]", "[data-key=role]", "[data-answers]", ".menu"].map((each) => row.querySelector(each));
  const [partList, callList] = row.querySelectorAll(".rows");
  const parts = (message.parts ??= []);
  const calls = (message.calls ??= []);

  function show() {
    text.hidden = parts.length > 0;
    answers.hidden = message.role !== "tool" && !message.tool_call_id;
    row.querySelector("[data-attach=function]").hidden = message.role !== "assistant";
  }

  const template = ({ type }) => (Object.hasOwn(BLANKS, type) ? `${type}-part` : "unknown-part");
  const addCall = bindRows(callList, calls, { template: () => "function-part", adder: menu.firstElementChild });
  const addPart = bindRows(partList, parts, {
    template,
    adder: menu.firstElementChild,
    // A message that is left with one text is an ordinary message again.
    onRemove() {
      if (parts.length === 1 && parts[0].type === "text") {
        setText(textIn(text), parts.pop().text);
        textIn(partList).destroy();
        partList.replaceChildren();
      }
      show();
    },
  });

  for (const button of row.querySelectorAll("[data-attach]")) {
    button.onclick = () => {
      const type = button.dataset.attach;
      closeMenu(menu);
      if (type !== "function" && message.content) {
        addPart({ type: "text", text: message.content });
        setText(textIn(text), "");
      }
      (type === "function" ? addCall : addPart)({ type, ...BLANKS[type]() });
      show();
    };
  }

  role.addEventListener("input", () => {
    message.tool_call_id = message.role === "tool" ? message.tool_call_id || (unansweredCall() ?? "") : "";
    answers.querySelector("input").value = message.tool_call_id;
    show();
    edited();
  });
  show();
}
