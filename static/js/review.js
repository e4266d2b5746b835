// A button that suggests a number types it into the field, which has the review judged again.

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-number]");
  if (!button) return;
  const field = document.getElementById("version");
  field.value = button.dataset.number;
  field.focus();
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

// A version is for good, so a stray Enter in the number or on a checkbox presses no button.
document.getElementById("version")?.form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});
