import { startDecision } from "./decision.js";
import { bind } from "./form.js";
import { inspect } from "./inspection.js";
import "./panels.js";
import { startPrompt } from "./prompt.js";
import "./saving.js";
import { formState } from "./state.js";
import "./try.js";
import "./watching.js";

if (formState.type === "decision") startDecision();
else startPrompt();

for (const box of document.querySelectorAll("[data-box]")) {
  const key = box.dataset.box;
  box.open = Boolean(formState[key].trim());
  // These appear only for content that came through the API with them.
  box.hidden = !box.open && (key === "otherFields" || formState.type === "decision");
  bind(box, formState);
}

inspect(0);
