// JSON values in localStorage under a key prefix, shared by all tabs. Stores drafts and the outbox.

export class NamespacedStorage {
  constructor(namespace) {
    this.prefix = `dissensus ${namespace} `;
  }

  get(key) {
    return JSON.parse(localStorage.getItem(this.prefix + key));
  }

  set(key, value) {
    localStorage.setItem(this.prefix + key, JSON.stringify(value));
  }

  delete(key) {
    localStorage.removeItem(this.prefix + key);
  }

  get keys() {
    const prefixedKeys = Object.keys(localStorage).filter((storageKey) => storageKey.startsWith(this.prefix));
    return prefixedKeys.map((storageKey) => storageKey.slice(this.prefix.length));
  }

  // The values of a namespace that spans studies, whose keys start with a study's URL and an assignment.
  get entries() {
    return this.keys.flatMap((storageKey) => {
      const [studyUrl, assignment] = storageKey.split(" ");
      const value = this.get(storageKey); // null if another tab has just deleted it
      return value ? [{ ...value, storageKey, studyUrl, assignment }] : [];
    });
  }
}
