// Every page works without this file. It adds the theme switch, the keys and live updates.
"use strict";

const root = document.documentElement;
const all = (selector) => [...document.querySelectorAll(selector)];
root.classList.add("js");
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = localStorage.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function step(by) {
  const stops = all("[data-stop]");
  const from = stops.indexOf(document.activeElement);
  stops[Math.max(0, Math.min(stops.length - 1, from + by))]?.focus();
}

let previousKey = "";
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const keys = previousKey === "g" ? `g ${event.key}` : event.key;
  previousKey = keys;
  if (keys === "j" || keys === "k") return step(keys === "j" ? 1 : -1);
  const target = all("[data-key]").find((element) => element.dataset.key === keys);
  // A key that is held down, or pressed behind the list of keys, must not decide anything.
  if (!target || event.repeat || (keys !== "?" && document.querySelector("#keys:popover-open"))) return;
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) switchTheme();
});

let unsaved = false;
let sent = false;
addEventListener("input", (event) => (unsaved ||= event.target.matches("textarea")));
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", () => (sent = false));
addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = event.target.method === "post";
  unsaved = false;
  setTimeout(() => (sent = false), 3000);
});

// Replaces the parts marked data-live. A diff is never one: it must not change under a reader's eyes.
async function refresh() {
  const answer = await fetch(document.body.dataset.address, { headers: { "X-Live": "1" } });
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!answer.ok) return;
  const focused = document.activeElement.id;
  for (const part of all("[data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (newer && !newer.isEqualNode(part)) part.replaceWith(newer);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  const changed = document.getElementById("changed");
  if (changed) changed.hidden = changed.dataset.seen === fresh.getElementById("changed")?.dataset.seen;
  document.title = fresh.title;
  document.body.dataset.version = fresh.body.dataset.version;
}

async function watch() {
  if (!document.hidden) {
    const offline = document.getElementById("offline");
    try {
      const answer = await fetch("/version");
      offline.hidden = answer.ok;
      if (answer.ok && (await answer.text()) !== document.body.dataset.version) await refresh();
    } catch {
      offline.hidden = false;
    }
  }
  setTimeout(watch, 1000);
}

addEventListener("DOMContentLoaded", () => document.body.dataset.version && setTimeout(watch, 1000));
