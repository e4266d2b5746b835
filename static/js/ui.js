// What the shared components do. Listeners sit on the document, so swapped-in markup works too.

import { csrfToken } from "./api.js";

function on(type, selector, handle, capture = false) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listener, capture);
}

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

// Menus

const openMenus = () => document.querySelectorAll("details.menu[open]");

/** Menus are fixed to the window, so that a scrolling table does not cut them off. */
function place(menu) {
  const items = menu.querySelector(".menu-items");
  const button = menu.querySelector("summary").getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = items;
  const left = button.left < innerWidth / 2 ? button.left : button.right - width;
  const fitsBelow = button.bottom + height + 12 < innerHeight || button.top < height;
  items.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
  items.style.top = `${fitsBelow ? button.bottom + 4 : button.top - height - 4}px`;
}

on("click", "details.menu > summary", (summary, event) => {
  event.preventDefault();
  summary.parentElement.open = !summary.parentElement.open;
  place(summary.parentElement);
});
for (const type of ["scroll", "resize"]) addEventListener(type, () => openMenus().forEach(place), true);
for (const type of ["click", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const menu of openMenus()) if (!menu.contains(target)) menu.open = false;
  });
}
on("keydown", "details.menu[open]", (menu, event) => {
  const stops = [...menu.querySelectorAll("summary, a, button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  else if (event.key === "Escape") closeMenu(menu);
  else return;
  event.preventDefault();
});

function closeMenu(menu) {
  menu.open = false;
  menu.querySelector("summary").focus();
}

// Dialogs

function show(dialog) {
  const menu = document.activeElement.closest("details.menu");
  if (menu) closeMenu(menu);
  dialog.showModal();
  const first = dialog.querySelector("input:not([type=hidden]), select, textarea");
  (dialog.querySelector("[aria-invalid=true], [autofocus]") ?? first)?.focus();
}

on("click", "[data-dialog]", (button) => {
  const dialog = document.getElementById(button.dataset.dialog);
  for (const { name, value } of button.attributes) {
    if (!name.startsWith("data-set-")) continue;
    const key = name.slice("data-set-".length);
    for (const input of dialog.querySelectorAll(`[name="${key}"]`)) {
      if (input.type === "radio") input.checked = input.value === value;
      else input.value = value;
    }
    for (const slot of dialog.querySelectorAll(`[data-show="${key}"]`)) slot.textContent = value;
  }
  show(dialog);
});
on("click", "dialog [data-close]", (button) => button.closest("dialog").close());

export function confirmed(question, label = "Confirm") {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("[data-question]").textContent = question;
  dialog.querySelector("[value=yes]").textContent = label;
  dialog.returnValue = "";
  show(dialog);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

// Forms

const agreed = new WeakSet();

async function askFirst(form, event) {
  if (agreed.delete(form)) return;
  event.preventDefault();
  event.stopPropagation();
  if (await confirmed(form.dataset.confirm, form.dataset.confirmLabel)) {
    agreed.add(form);
    form.requestSubmit(event.submitter);
  }
}

on("submit", "form[data-confirm]", askFirst, true);
on("change", "form[data-autosubmit]", (form) => form.requestSubmit());
on("formdata", "form[data-csrf]", (_, event) => event.formData.set("csrfmiddlewaretoken", csrfToken()));
document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrfToken();
});

// Copying

async function copy(text, button) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Browsers keep the clipboard API from pages that are served without TLS.
  const area = Object.assign(document.createElement("textarea"), { value: text, className: "sr-only" });
  button.after(area);
  area.select();
  document.execCommand("copy");
  area.remove();
  button.focus();
}

on("click", "[data-copy]", async (button) => {
  const source = button.closest("[data-copy-scope]")?.querySelector("[data-copy-source]");
  await copy(button.dataset.copy || source.textContent, button);
  announce("Copied");
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
});

// Tabs within a page

function select(chosen) {
  for (const tab of chosen.parentElement.querySelectorAll("[role=tab]")) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

on("click", "[data-tabs] [role=tab]", select);
on("keydown", "[data-tabs] [role=tab]", (tab, event) => {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step) return;
  const tabs = [...tab.parentElement.querySelectorAll("[role=tab]")];
  const next = tabs.at((tabs.indexOf(tab) + step) % tabs.length);
  next.focus();
  next.click();
});

// The frame

function markTheme() {
  for (const button of document.querySelectorAll("[data-theme-choice]")) {
    button.setAttribute("aria-pressed", button.dataset.themeChoice === (document.documentElement.dataset.theme ?? ""));
  }
}

on("click", "[data-theme-choice]", ({ dataset }) => {
  document.documentElement.dataset.theme = dataset.themeChoice;
  document.cookie = `theme=${dataset.themeChoice}; path=/; max-age=31536000; samesite=lax`;
  markTheme();
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("site-search");
  if (event.key !== "/" || !search || event.target.closest("input, textarea, select, [contenteditable]")) return;
  event.preventDefault();
  search.focus();
});

function prepare(root) {
  for (const list of root.querySelectorAll("[data-tabs] [role=tablist]")) {
    select(list.querySelector("[aria-selected=true]") ?? list.querySelector("[role=tab]"));
  }
  // The keyboard can scroll only what it can reach.
  for (const table of root.querySelectorAll(".table-wrap")) table.tabIndex = 0;
  for (const dialog of root.querySelectorAll("dialog[data-open]")) {
    dialog.removeAttribute("data-open");
    show(dialog);
  }
}

prepare(document);
document.addEventListener("htmx:afterSettle", () => prepare(document));
markTheme();
document.querySelector("main form [aria-invalid=true]")?.focus();
for (const link of document.querySelectorAll("a[data-return]")) {
  link.search = new URLSearchParams({ next: location.pathname + location.search });
}
for (const tabs of document.querySelectorAll(".masthead .tabs")) {
  const current = tabs.querySelector("[aria-current]");
  if (current) tabs.scrollLeft = current.offsetLeft + current.offsetWidth / 2 - tabs.clientWidth / 2;
}
