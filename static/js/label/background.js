// On every page except the label page: sends the user's unsent labels, and reports the unsaved ones.

import { createDraftNotice, createNotice, getDrafts, needsAttention, showNotices } from "./notices.js";
import { Outbox } from "./outbox.js";
import { AuthenticationError, NetworkError } from "./server.js";

const RETRY_MS = 10_000;
const { user } = document.getElementById("label-outbox").dataset;
const outbox = new Outbox(user);
let sentCount = 0;
let isFlushing = false;
let hasFailed = false;

async function flushOutbox() {
  if (isFlushing) return;
  isFlushing = true;
  try {
    sentCount += await outbox.flush();
    hasFailed = false;
  } catch (error) {
    if (!(error instanceof AuthenticationError || error instanceof NetworkError)) throw error;
    hasFailed = true;
  } finally {
    isFlushing = false;
    renderNotices();
  }
}

function renderNotices() {
  const container = document.getElementById("label-notices");
  if (!container) return;
  const formatCount = (count) => `${count} label${count === 1 ? "" : "s"}`;
  const unsentCount = outbox.entries.length;
  const drafts = getDrafts(user).filter(needsAttention);
  const notices = [
    sentCount && createNotice("success", `Sent ${formatCount(sentCount)} that this browser had kept.`),
    hasFailed && unsentCount && createNotice("warning", `${formatCount(unsentCount)} not sent yet. This browser keeps retrying.`),
    drafts.length && createDraftNotice(user, drafts, { onDiscard: renderNotices }),
  ];
  showNotices(container, notices.filter(Boolean));
}

for (const type of ["online", "pageshow"]) addEventListener(type, flushOutbox);
addEventListener("storage", renderNotices);
setInterval(flushOutbox, RETRY_MS);
flushOutbox();
