// What the shared components do.

import "./submit-once.js";
import "./menus.js";
import "./unsent.js";
import { csrfToken } from "./api.js";
import { show } from "./dialogs.js";
import { on } from "./dom.js";

export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

// For the parts of a page that another tab may have outdated.
document.addEventListener("visibilitychange", () => document.hidden || document.body.dispatchEvent(new Event("tab:shown")));

// Forms

on("change", "form[data-autosubmit]", (form) => form.requestSubmit());
// After Back, a browser restores what was chosen on the way out, which is not what the page shows.
addEventListener("pageshow", () => document.querySelectorAll("form[data-autosubmit]").forEach((form) => form.reset()));
document.addEventListener("htmx:configRequest", ({ detail }) => {
  detail.headers["X-CSRFToken"] = csrfToken();
});

// A refusal is shown beside the part of the page that asked, and does not take its place.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { target, requestConfig, xhr } = detail;
  document.getElementById("refusal")?.remove();
  const picks = requestConfig.elt.closest("[hx-select], [hx-select-oob]");
  if (xhr.status < 400 || !(picks || target.contains(requestConfig.elt))) return;
  const notice = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelector("body > .notice");
  // A proxy's error page must not end the polling that would see the server come back.
  if (requestConfig.elt.matches("[hx-trigger^=every]")) detail.shouldSwap = false;
  if (!notice) return;
  detail.shouldSwap = false;
  const holder = Object.assign(document.createElement("div"), { id: "refusal", className: "messages" });
  holder.append(notice);
  target.before(holder);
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
for (const tabs of document.querySelectorAll(".masthead .tabs")) {
  const current = tabs.querySelector("[aria-current]");
  if (current) tabs.scrollLeft = current.offsetLeft + current.offsetWidth / 2 - tabs.clientWidth / 2;
}
