// A user's unsent labels and skips, of all studies. An entry stays until the server acknowledges it,
// so a lost response only causes a retry. Any tab may send it: the server ignores a repeat.

import { RequestRejectedError, sendRequest } from "./server.js";
import { NamespacedStorage } from "./storage.js";

export class Outbox {
  #storage;

  constructor(user) {
    this.user = user;
    this.#storage = new NamespacedStorage(`outbox ${user}`);
  }

  // Oldest first, since an edit names the label that it replaces.
  get entries() {
    return this.#storage.entries.sort((a, b) => a.at - b.at);
  }

  has(assignment) {
    return this.entries.some((entry) => entry.assignment === assignment);
  }

  add(studyUrl, assignment, route, body) {
    const id = generateId();
    const createdAt = Math.max(Date.now(), (this.entries.at(-1)?.at ?? 0) + 1);
    const entry = { route, body: route === "label" ? { ...body, submission: id } : body, at: createdAt };
    this.#storage.set(`${studyUrl} ${assignment} ${id}`, entry);
  }

  // Sends every entry, and returns how many the server accepted. A rejected label becomes a draft.
  async flush(onSkipRejected = () => {}) {
    let acceptedCount = 0;
    for (let entry; (entry = this.entries[0]); ) {
      const body = entry.route === "label" ? entry.body : { reason: entry.body.reason };
      try {
        await sendRequest("PUT", `/api/assignments/${entry.assignment}/${entry.route}/`, body);
        acceptedCount += 1;
      } catch (error) {
        if (!(error instanceof RequestRejectedError)) throw error;
        if (entry.route === "label") this.#convertToDraft(entry, error.message);
        else onSkipRejected(error);
      }
      this.#storage.delete(entry.storageKey);
    }
    return acceptedCount;
  }

  #convertToDraft({ storageKey, studyUrl, assignment, body }, error) {
    // Another tab has already handled the entry, or a later edit supersedes it.
    if (this.entries.findLast((entry) => entry.assignment === assignment)?.storageKey !== storageKey) return;
    const drafts = new NamespacedStorage(`draft ${this.user} ${studyUrl}`);
    drafts.set(assignment, { ...(drafts.get(assignment) ?? body), error });
  }
}

// crypto.randomUUID needs HTTPS.
function generateId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
