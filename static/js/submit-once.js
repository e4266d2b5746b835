// Numbers each page, so that the server can tell a repeat of a form from a new one.

import { csrfToken } from "./api.js";
import { on } from "./dom.js";

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
let pageId = newId();
// Whoever goes back to a form and sends it again means to.
addEventListener("pageshow", ({ persisted }) => persisted && (pageId = newId()));

// A key that is held down must not press the next page's button.
on("keydown", "button, input", (_, event) => event.repeat && event.key === "Enter" && event.preventDefault());

on("formdata", "form[method=post]", (_, { formData }) => {
  // From the cookie, because signing in again in another tab outdates the token in the page.
  if (csrfToken()) formData.set("csrfmiddlewaretoken", csrfToken());
  formData.set("page_id", pageId);
});
