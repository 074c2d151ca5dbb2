// Measures active time on an episode. An idle period counts up to IDLE_TIMEOUT_MS; time in a hidden tab is excluded.

const IDLE_TIMEOUT_MS = 120_000;

export class Stopwatch {
  #elapsedMs = 0;
  #lastActivityMs = performance.now();

  constructor() {
    for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
      document.addEventListener(type, () => this.#recordActivity(), { capture: true, passive: true });
    }
    document.addEventListener("visibilitychange", () => {
      if (document.hidden) this.#recordActivity();
      else this.#lastActivityMs = performance.now();
    });
  }

  get seconds() {
    return Math.round(this.#elapsedMs / 100) / 10;
  }

  get isActive() {
    return !document.hidden && performance.now() - this.#lastActivityMs < IDLE_TIMEOUT_MS;
  }

  restart(seconds) {
    this.#elapsedMs = seconds * 1000;
    this.#lastActivityMs = performance.now();
  }

  #recordActivity() {
    const now = performance.now();
    this.#elapsedMs += Math.min(now - this.#lastActivityMs, IDLE_TIMEOUT_MS);
    this.#lastActivityMs = now;
  }
}
