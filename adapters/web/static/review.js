// What the screens for reviewing add: a comment at its line, the editor's caret, and choosing many proposals.
"use strict";

// The one form for comments moves under the line whose number is clicked.
function commentOnLines(form) {
  const home = form.parentElement;
  const { path, line, text } = form.elements;

  function aim(atPath, atLine) {
    [path.value, line.value] = [atPath, atLine];
    for (const field of [path, line]) field.dispatchEvent(new Event("input", { bubbles: true }));
  }

  addEventListener("click", (event) => {
    const { target } = event;
    if (target.matches("[data-path] .line:not(.removed, .pair > :first-child)") && event.offsetX < target.firstChild.offsetLeft) {
      (target.closest(".pair") ?? target).after(form);
      aim(target.closest("[data-path]").dataset.path, target.dataset.n);
      text.focus();
    } else if (target.closest("#close-comment")) {
      home.append(form);
      aim("", "");
    } else if (target.closest("#discuss")) {
      event.preventDefault();
      text.focus();
    }
  });
  addEventListener("replace", (event) => event.target.contains(form) && home.append(form));
}

// Lines wrap, so the height of the text above the caret is measured, not worked out.
function openAtLine(box) {
  const whole = box.value;
  const above = whole.split("\n").slice(0, box.dataset.line - 1).map((line) => `${line}\n`).join("");
  box.value = above;
  const height = box.scrollHeight;
  box.value = whole;
  box.setSelectionRange(above.length, above.length);
  box.scrollTop = height > box.clientHeight ? height - box.clientHeight / 3 : 0;
}

function chooseMany(form) {
  const every = form.elements.all;
  const boxes = [...form.querySelectorAll(".pick input")];
  const [reject, approve] = form.elements.verdict;

  function count() {
    const chosen = boxes.filter((box) => box.checked);
    const approvable = chosen.filter((box) => !("refused" in box.dataset));
    every.checked = chosen.length > 0 && chosen.length === boxes.length;
    reject.disabled = !chosen.length;
    approve.disabled = !approvable.length;
    const note = approvable.length < chosen.length ? `, of which you can approve ${approvable.length}` : "";
    document.getElementById("chosen").textContent = `${chosen.length} chosen${note}`;
  }

  form.addEventListener("change", (event) => {
    if (event.target === every) for (const box of boxes) box.checked = every.checked;
    count();
  });
  addEventListener("pageshow", count);
}

all("form#comment").forEach(commentOnLines);
all("textarea[data-line]").forEach(openAtLine);
all("form#batch").forEach(chooseMany);
