// Keeps what is typed into any form that is posted, until the server has taken it. A draft lives in its tab's
// session storage, so it outlasts Cancel, Back, a reload and a new sign-in, but not the tab or signing out.
"use strict";

(() => {
  const { actor, address: page } = document.body.dataset;
  if (!actor) return;
  // The skill or the proposal that this page is about. Each of its pages tells of its drafts.
  const subject = page.split("?")[0].split("/", 3).join("/");
  const store = `drafts ${actor}`;
  const drafts = JSON.parse(sessionStorage[store] ?? "{}");
  const keep = () => (sessionStorage[store] = JSON.stringify(drafts));

  const TYPED = "textarea:not([readonly]), select, input:is(:not([type]), [type=text], [type=number])";
  const isKept = (field) => field.matches(TYPED) && field.name && field.form?.method === "post";
  const formOf = (form) => form.getAttribute("action") ?? page;
  const keyOf = (field) => `${formOf(field.form)} ${field.name}`;
  const isProse = (field) => !field.matches("select, [type=number]");
  const givenIn = (field) => field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value;
  const fields = [...document.querySelectorAll(TYPED)].filter(isKept);

  // The text that each field started from. After a refusal, the server sends the typed text in its place.
  const bases = new Map();
  let isLeaving = false;

  function note(field) {
    const base = bases.get(field) ?? givenIn(field);
    if (field.value === base) delete drafts[keyOf(field)];
    else drafts[keyOf(field)] = { form: formOf(field.form), page, subject, base, text: field.value, isProse: isProse(field) };
    keep();
  }

  function announce(which, discard) {
    const notice = document.getElementById("draft").content.firstElementChild.cloneNode(true);
    notice.querySelector(`[data-case]:not([data-case=${which}])`).remove();
    notice.querySelector("button").addEventListener("click", () => {
      discard();
      keep();
      notice.remove();
    });
    document.getElementById("draft").before(notice);
    return notice;
  }

  function dropWhatWasSaved() {
    const isSaved = document.querySelector(".notice.done[role=status]");
    for (const [key, draft] of Object.entries(drafts)) {
      // A choice or a number is kept only beside the words that it belongs to.
      const hasProse = Object.values(drafts).some((other) => other.form === draft.form && other.isProse);
      if (!hasProse || (isSaved && draft.form === sessionStorage.sent)) delete drafts[key];
    }
    delete sessionStorage.sent;
    keep();
  }

  // A draft goes back only over the text that it was typed over: otherwise saving would undo a later change.
  function restore() {
    const restored = [];
    const handedBack = [...document.querySelectorAll("textarea[readonly]")].map((box) => box.value);
    for (const [key, draft] of Object.entries(drafts)) {
      const field = fields.find((it) => keyOf(it) === key);
      const given = field && givenIn(field);
      if (given === draft.text) {
        bases.set(field, draft.base);
      } else if (given === draft.base) {
        field.value = draft.text;
        field.closest("details")?.setAttribute("open", "");
        restored.push(field);
      } else if (draft.isProse && draft.subject === subject && !handedBack.includes(draft.text)) {
        const notice = announce("apart", () => delete drafts[key]);
        notice.querySelector("textarea").value = draft.text;
        if (!field && draft.page !== page) Object.assign(notice.querySelector("a"), { href: draft.page, hidden: false });
      }
    }
    if (!restored.length) return;
    announce("restored", () => {
      for (const field of restored) {
        field.value = givenIn(field);
        note(field);
      }
    });
  }

  dropWhatWasSaved();
  restore();

  addEventListener("input", (event) => isKept(event.target) && note(event.target));
  addEventListener("submit", (event) => {
    isLeaving = true;
    sessionStorage.sent = formOf(event.target);
    if (event.target.id === "sign-out") sessionStorage.clear();
  });
  // Closing the tab would lose the draft. Following one of our own links does not.
  addEventListener("click", (event) => (isLeaving = event.target.closest("a")?.origin === location.origin));
  addEventListener("beforeunload", (event) => {
    if (!isLeaving && fields.some((field) => field.matches("textarea") && keyOf(field) in drafts)) event.preventDefault();
    isLeaving = false;
  });
  // A page that Back brings out of the browser's cache would overwrite the drafts made since.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
})();
