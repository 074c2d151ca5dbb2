// Selects the episode to display. The UI updates optimistically: a label goes into the outbox,
// the prefetched episode is shown, and the outbox is flushed in the background.

import { Outbox } from "./outbox.js";
import { AuthenticationError, NetworkError, RequestRejectedError, sendRequest } from "./server.js";
import { LabelForm, areLabelsEqual } from "./form.js";
import { NamespacedStorage } from "./storage.js";

const RETRY_MS = 2000;
const CACHED_HISTORY_LENGTH = 3;
const RUBRIC_REVISED_MESSAGE = "The rubric has been revised. Press r to read it before you submit.";

export class LabelingSession {
  queue = null; // the leased assignments: the current one and the next
  history = []; // labelled or skipped assignments, oldest first
  historyOffset = 0; // offset of the displayed assignment from the end of this.history; 0 for the queue
  reviewedKey = null; // the assignment of a draft that is open for review, outside that order
  recordCache = new Map();
  progress = null;
  connectionError = null; // "offline" or "signed-out"
  errorMessage = "";
  #isSyncing = false;
  #needsResync = false;
  #retryTimer;

  constructor({ url, user, rubric }, onChange) {
    Object.assign(this, { url, user, rubric, onChange });
    this.drafts = new NamespacedStorage(`draft ${user} ${url}`);
    this.outbox = new Outbox(user);
    this.labelForm = new LabelForm(this.drafts, onChange);
    // A reload preserves window.history.state, which stores the rubric version last displayed.
    if (history.state && history.state !== rubric) this.errorMessage = RUBRIC_REVISED_MESSAGE;
    const requestedKey = new URLSearchParams(location.search).get("draft");
    if (this.drafts.keys.includes(requestedKey)) this.reviewedKey = requestedKey;
    history.replaceState(rubric, "", url);
  }

  submit() {
    if (!this.labelForm.key || !this.labelForm.validate()) return;
    const { seconds, ...label } = this.labelForm.label;
    const body = { ...label, seconds, rubric_version: this.rubric, previous: this.labelForm.record.label };
    this.#completeAssignment("label", body, { label, skipped: "", isOptimistic: true });
  }

  skip(key, reason) {
    if (key === this.labelForm.key) this.#completeAssignment("skip", { reason }, { skipped: reason });
  }

  get canGoBack() {
    return this.historyOffset < this.history.length;
  }

  // Moves one episode back (`offset` 1) or forward (-1).
  navigateHistory(offset) {
    this.labelForm.saveDraft();
    this.historyOffset = Math.min(Math.max(this.historyOffset + offset, 0), this.history.length);
    if (this.reviewedKey) this.reviewedKey = this.labelForm.key = null;
    this.#render();
    this.sync();
  }

  reviewDraft(key) {
    this.labelForm.saveDraft();
    Object.assign(this, { reviewedKey: key, historyOffset: 0 });
    this.#render();
    this.sync();
  }

  discardDraft() {
    this.drafts.delete(this.labelForm.key);
    this.labelForm.key = null;
    this.#render();
  }

  async sync() {
    if (this.#isSyncing) return void (this.#needsResync = true);
    this.#isSyncing = true;
    clearTimeout(this.#retryTimer);
    try {
      do {
        this.#needsResync = false;
        await this.#syncWithServer();
      } while (this.#needsResync);
      this.connectionError = null;
    } catch (error) {
      this.#handleError(error);
    } finally {
      this.#isSyncing = false;
      this.onChange();
    }
  }

  #completeAssignment(route, body, outcome) {
    const key = this.labelForm.key;
    this.outbox.add(this.url, key, route, body);
    this.drafts.delete(key);
    this.recordCache.set(key, { ...this.labelForm.record, ...outcome });
    if (!this.history.includes(key)) this.history.push(key);
    this.historyOffset = 0;
    this.errorMessage = "";
    this.reviewedKey = this.labelForm.key = null;
    this.#render();
    this.sync();
  }

  async #syncWithServer() {
    await this.outbox.flush((error) => (this.errorMessage = `Your skip was not accepted. ${error.message}`));
    const unsentKeys = new Set(this.outbox.entries.map((entry) => entry.assignment));
    const sentKeys = new Set(this.history).difference(unsentKeys);
    const { queue, last, user, rubric, ...progress } = await sendRequest("POST", `${this.url}queue/`);
    if (user !== this.user || String(rubric) !== this.rubric) return location.reload();
    // The server requeues a sent assignment only if it rejected the label or skip.
    for (const key of queue.filter((key) => sentKeys.has(key) && !this.outbox.has(key))) {
      this.history.splice(this.history.indexOf(key), 1);
      this.recordCache.delete(key);
      this.historyOffset = 0;
    }
    if (last && !this.history.length) this.history.push(last);
    Object.assign(this, { queue, progress });
    this.#evictRejected();
    for (const key of [this.#getTargetKey(), ...queue]) {
      if (key && !this.recordCache.has(key)) await this.#fetchRecord(key);
      this.#render();
    }
    await this.#refreshSavedLabel();
    const pendingKeys = this.outbox.entries.map((entry) => entry.assignment);
    const retainedKeys = [this.labelForm.key, this.#getTargetKey(), ...queue, ...pendingKeys, ...this.history.slice(-CACHED_HISTORY_LENGTH)];
    for (const key of this.recordCache.keys()) if (!retainedKeys.includes(key)) this.recordCache.delete(key);
  }

  async #fetchRecord(key) {
    const record = await sendRequest("GET", `${this.url}${key}/`);
    this.recordCache.set(key, record);
    if (key === this.history[0] && record.before && !this.history.includes(record.before)) this.history.unshift(record.before);
  }

  // Another tab or device may have changed the label on screen. An edit in progress keeps the label
  // that it started from, so that the server detects the conflict.
  async #refreshSavedLabel() {
    const { key, record } = this.labelForm;
    const canRefresh = () => this.labelForm.key === key && this.labelForm.record === record && !this.labelForm.isDirty && !this.outbox.has(key);
    if (!key || !(this.historyOffset || this.reviewedKey) || !canRefresh()) return;
    const saved = await sendRequest("GET", `${this.url}${key}/`);
    if (!canRefresh() || areLabelsEqual(saved.label, record.label)) return;
    this.recordCache.set(key, saved);
    this.#render();
  }

  // A record holds a submitted label as if it were saved, which is wrong once the server rejects it.
  #evictRejected() {
    for (const [key, { isOptimistic }] of this.recordCache) {
      if (isOptimistic && this.drafts.get(key)?.error) this.recordCache.delete(key);
    }
  }

  #getTargetKey() {
    if (this.reviewedKey) return this.reviewedKey;
    if (this.historyOffset) return this.history.at(-this.historyOffset);
    // Never replace an episode whose form the user has edited.
    if (this.labelForm.isTouched && this.labelForm.key && !this.history.includes(this.labelForm.key)) return this.labelForm.key;
    return this.queue?.find((key) => !this.history.includes(key));
  }

  #render() {
    this.#evictRejected();
    const key = this.#getTargetKey();
    if (!this.recordCache.has(key)) this.labelForm.showPlaceholder(!key && this.queue?.length === 0 ? "finished" : "waiting");
    else if (key !== this.labelForm.key || this.recordCache.get(key) !== this.labelForm.record) this.labelForm.show(key, this.recordCache.get(key));
    this.onChange();
  }

  #handleError(error) {
    if (error instanceof RequestRejectedError) return void (this.errorMessage = error.message);
    if (!(error instanceof AuthenticationError || error instanceof NetworkError)) throw error;
    this.connectionError = error instanceof AuthenticationError ? "signed-out" : "offline";
    this.#retryTimer = setTimeout(() => this.sync(), RETRY_MS);
  }
}
