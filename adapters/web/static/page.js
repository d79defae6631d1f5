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

// From the stop that has the focus or, once that is scrolled away, from the top of the window.
function step(by) {
  const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
  const focused = document.activeElement.closest("[data-stop]");
  const box = focused?.getBoundingClientRect();
  const below = stops.filter((stop) => stop.getBoundingClientRect().top < 0).length;
  const to = box && box.bottom > 0 && box.top < innerHeight ? stops.indexOf(focused) + by : below + Math.min(by, 0);
  const stop = stops[Math.max(0, Math.min(stops.length - 1, to))];
  stop?.focus({ preventScroll: true });
  stop?.scrollIntoView({ block: stop.matches(".sheet") ? "start" : "nearest" });
}

// Presses the button that Enter would: that of the form with the focus, or else of the page's editor.
function save(event) {
  const form = event.target.form ?? document.querySelector("textarea[autofocus]")?.form;
  if (form?.method !== "post") return;
  event.preventDefault();
  [...form.elements].find((element) => element.type === "submit")?.click();
}

let previousKey = "";
addEventListener("keydown", (event) => {
  if ((event.ctrlKey || event.metaKey) && ["s", "Enter"].includes(event.key)) return save(event);
  if (event.ctrlKey || event.metaKey || event.altKey || event.key === "Shift") return;
  if (event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "Enter" && event.target.matches(".sheet")) return event.target.querySelector("[data-load]")?.click();
  const keys = previousKey === "g" ? `g ${event.key}` : event.key;
  previousKey = keys;
  if (keys === "j" || keys === "k") return step(keys === "j" ? 1 : -1);
  const target = all("[data-key]").find((element) => element.dataset.key === keys);
  // A key that is held down, or pressed behind the list of keys, must not decide anything.
  if (!target || event.repeat || (keys !== "?" && document.querySelector("#keys:popover-open"))) return;
  event.preventDefault();
  target.closest("details")?.setAttribute("open", "");
  if (target.matches("input, textarea")) target.focus();
  else target.click();
});

addEventListener("click", (event) => {
  if (event.target.closest("#theme")) switchTheme();
  const link = event.target.closest("[data-load]");
  if (!link) return;
  event.preventDefault();
  load(link).catch(() => (document.getElementById("offline").hidden = false));
});

let sent = false;
addEventListener("pageshow", () => (sent = false));
addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = event.target.method === "post";
  setTimeout(() => (sent = false), 3000);
});

// A page as it stands now. If it is no longer about the same content, the reader is told.
async function fetchPage(address) {
  const answer = await fetch(address, { headers: { "X-Live": "1" } });
  if (!answer.ok) throw new Error(answer.statusText);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  const changed = document.getElementById("changed");
  const isSame = changed?.dataset.seen === fresh.getElementById("changed")?.dataset.seen;
  if (changed && !sent) changed.hidden = isSame;
  return { fresh, isSame };
}

// Puts the whole of a file in the place of its excerpt.
async function load(link) {
  const file = link.closest(".sheet");
  const { fresh, isSame } = await fetchPage(link.href);
  if (!isSame) return;
  file.dispatchEvent(new Event("replace", { bubbles: true }));
  file.replaceWith(fresh.getElementById(file.id));
  document.getElementById(file.id).focus({ preventScroll: true });
}

// Replaces the parts marked data-live. A diff is never one: it must not change under a reader's eyes.
async function refresh() {
  const { fresh, isSame } = await fetchPage(document.body.dataset.address);
  const focused = document.activeElement.id;
  for (const part of all(isSame ? "[data-live]" : ".top [data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (newer && !newer.isEqualNode(part)) part.replaceWith(newer);
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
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
