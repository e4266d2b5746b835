// An import does what its preview shows, so a choice that has not been previewed holds it back.
const form = document.querySelector("[data-choices]");
const confirmButton = document.querySelector("[data-confirm-import]");
const chosen = () => String(new URLSearchParams(new FormData(form)));
const previewed = chosen();

form.addEventListener("input", () => {
  const changed = chosen() !== previewed || Boolean(form.querySelector(".error"));
  form.querySelector("button").classList.toggle("primary", changed);
  if (confirmButton) confirmButton.disabled = changed;
});
