// The label page: event bindings and status bar rendering.

import { bindHelpButtons, listenForKeys } from "./keys.js";
import { createDraftNotice, getDrafts, needsAttention, showNotices } from "./notices.js";
import { LabelingSession } from "./session.js";

const LEASE_RENEWAL_INTERVAL_MS = 60_000;
const getElement = (id) => document.getElementById(id);

await customElements.whenDefined("episode-transcript");
const session = new LabelingSession(getElement("labeling").dataset, renderState);
const { labelForm } = session;

function renderState() {
  const { progress, connectionError, errorMessage, historyOffset } = session;
  getElement("saving").textContent = getSaveStatus();
  showDraftNotice();
  for (const id of ["offline", "signed-out"]) getElement(id).hidden = connectionError !== id;
  Object.assign(getElement("refused"), { hidden: !errorMessage, textContent: errorMessage });
  getElement("back").disabled = !session.canGoBack;
  getElement("forward").hidden = !historyOffset && !session.reviewedKey;
  if (!progress) return;
  getElement("welcome").hidden = progress.done > 0;
  getElement("count").textContent = `${progress.done} / ${progress.total}`;
  Object.assign(getElement("progress"), { value: progress.done, max: progress.total || 1 });
  if (getElement("compare")) [getElement("compare").hidden, getElement("not-yet").hidden] = [!progress.compare, progress.compare];
}

function getSaveStatus() {
  const unsentCount = session.outbox.entries.length;
  // Another tab may have deleted the draft of the form on screen.
  const draftCount = new Set([...session.drafts.keys, ...(labelForm.isDirty ? [labelForm.key] : [])]).size;
  const parts = [
    unsentCount && (session.connectionError ? `${unsentCount} not sent yet` : "Saving…"),
    draftCount && `${draftCount} not submitted`,
  ];
  return parts.filter(Boolean).join(", ") || (session.progress?.done ? "All saved" : "");
}

// Shows a notice for drafts that are neither displayed nor queued.
function showDraftNotice() {
  const isOutsideQueue = (draft) => draft.studyUrl === session.url && session.queue && !session.queue.includes(draft.assignment);
  const drafts = getDrafts(session.user).filter(
    (draft) => draft.assignment !== labelForm.key && (needsAttention(draft) || isOutsideQueue(draft)),
  );
  const onReview = (event, draft) => {
    if (draft.studyUrl !== session.url) return;
    event.preventDefault();
    session.reviewDraft(draft.assignment);
  };
  const notices = drafts.length ? [createDraftNotice(session.user, drafts, { onReview, onDiscard: renderState })] : [];
  showNotices(getElement("label-notices"), notices);
}

function openSkipDialog() {
  const key = labelForm.key;
  if (!key || getElement("skip").hidden) return;
  const form = getElement("skipping").querySelector("form");
  form.reset();
  form.onsubmit = ({ submitter }) => {
    getElement("skipping").close();
    if (submitter.value) session.skip(key, getElement("skip-reason").value);
  };
  getElement("skipping").showModal();
}

labelForm.form.addEventListener("submit", (event) => {
  event.preventDefault();
  session.submit();
});
// The second click of a double click would submit the next episode.
getElement("submit").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
getElement("skip").addEventListener("click", openSkipDialog);
getElement("discard").addEventListener("click", () => session.discardDraft());
getElement("back").addEventListener("click", () => session.navigateHistory(1));
getElement("forward").addEventListener("click", () => session.navigateHistory(-1));
listenForKeys({
  ...labelForm.questions.createKeyBindings(),
  ...bindHelpButtons(),
  Enter: () => labelForm.questions.confirmCurrent() || session.submit(),
  b: () => session.navigateHistory(1),
  f: () => session.navigateHistory(-1),
  c: () => getElement("note").focus(),
  d: openSkipDialog,
});

addEventListener("storage", renderState);
addEventListener("online", () => session.sync());
document.addEventListener("visibilitychange", () => document.hidden || session.sync());
setInterval(() => labelForm.stopwatch.isActive && session.sync(), LEASE_RENEWAL_INTERVAL_MS);
session.sync();
