// Notices about labels that are in this browser and not on the server.

import { NamespacedStorage } from "./storage.js";

export function createNotice(level, ...children) {
  const notice = createElement("p", { className: `notice row ${level}` });
  notice.append(...children);
  return notice;
}

// Returns the user's drafts of all studies, rejected labels first.
export function getDrafts(user) {
  return new NamespacedStorage(`draft ${user}`).entries.sort((a, b) => Boolean(b.error) - Boolean(a.error));
}

// Whether the user could mistake `draft` for a saved label. A draft of a first label resumes without a notice.
export function needsAttention(draft) {
  return Boolean(draft.error || draft.isEdit);
}

// Returns a notice for the first of `drafts`, with a link that opens it and a button that discards it.
export function createDraftNotice(user, drafts, { onDiscard, onReview }) {
  const [draft] = drafts;
  const study = draft.studyUrl.split("/").at(-2);
  const message = draft.error
    ? `Your label in ${study} was not accepted. ${draft.error}`
    : `${draft.isEdit ? "Your change to a label" : "A label that you began"} in ${study} is not submitted.`;
  const remainder = drafts.length > 1 ? ` (${drafts.length - 1} more after this one.)` : "";
  const reviewLink = createElement("a", {
    className: "button small",
    href: `${draft.studyUrl}?draft=${draft.assignment}`,
    textContent: "Review",
    onclick: (event) => onReview?.(event, draft),
  });
  const discardButton = createElement("button", {
    type: "button",
    className: "small",
    textContent: "Discard",
    onclick: () => {
      new NamespacedStorage(`draft ${user}`).delete(draft.storageKey);
      onDiscard();
    },
  });
  const text = createElement("span", { className: "grow", textContent: message + remainder });
  const notice = createNotice(draft.error ? "error" : "warning", text, reviewLink, discardButton);
  notice.dataset.assignment = draft.assignment;
  return notice;
}

// Skips the DOM update if `notices` are unchanged, so that focus is preserved and a screen reader doesn't repeat them.
export function showNotices(container, notices) {
  const isUnchanged =
    notices.length === container.children.length && notices.every((notice, index) => notice.isEqualNode(container.children[index]));
  if (!isUnchanged) container.replaceChildren(...notices);
  container.hidden = !notices.length;
}

function createElement(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}
