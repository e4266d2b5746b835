// While an evaluation runs, its cases fill in. Once someone is reading them they stay as they are,
// and a link offers the newer ones.

import { on } from "./dom.js";

let reading = false;

for (const type of ["pointerdown", "focusin"]) on(type, "#cases", () => (reading = true));

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const shown = document.getElementById("cases");
  if (detail.fragment.querySelector("#cases").dataset.state === shown.dataset.state) detail.shouldSwap = false;
  else if (reading || scrollY > 0) {
    detail.shouldSwap = false;
    document.getElementById("newer").hidden = false;
  } else document.getElementById("newer").hidden = true;
});
