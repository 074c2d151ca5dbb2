// <episode-transcript>: marked, goTo(step) and the marks-changed event are its public interface.

import { getCollapsedText, renderDetails } from "./details.js";
import { scrollWithin } from "./dom.js";
import { addRelativeTimes } from "./relative-time.js";
import { Outline } from "./outline.js";
import { Panes } from "./panes.js";
import { Search, getVisibleText } from "./search.js";

const LAYOUT_RADIUS = 40; // steps
const TEXT_INPUT_SELECTOR = "textarea, select, [contenteditable], input:not([type=radio], [type=checkbox], [type=button], [type=submit])";

class EpisodeTranscript extends HTMLElement {
  #stepList;
  #allSteps;
  #currentStep;
  #outline;
  #panes;
  #search;
  #abortController;
  #openedBySearch;

  #keyBindings = {
    j: () => this.goTo(this.#currentNumber + 1),
    k: () => this.goTo(this.#currentNumber - 1),
    w: () => this.#goToWrite(1),
    W: () => this.#goToWrite(-1),
    o: () => this.#toggleOpen(),
    x: () => this.#toggleMark(this.#currentStep),
    "/": () => (this.#panes.search ?? this.#search).focus(),
    p: () => this.#togglePane("policy"),
    u: () => this.#togglePane("scenario"),
  };

  connectedCallback() {
    if (!this.#stepList) this.#initialize();
    this.#panes.restore();
    this.#abortController = new AbortController();
    const { signal } = this.#abortController;
    document.addEventListener("keydown", (event) => this.#onKey(event), { signal });
    document.addEventListener("click", (event) => this.#onStepLink(event), { signal });
  }

  disconnectedCallback() {
    this.#abortController.abort();
    this.#search.clear();
    this.#panes.clearHighlights();
  }

  get marked() {
    return this.#steps.filter((step) => step.hasAttribute("data-marked")).map((step) => Number(step.dataset.number));
  }

  set marked(numbers) {
    const markedNumbers = new Set([...numbers].map(String));
    for (const step of this.#steps) {
      const marked = step.toggleAttribute("data-marked", markedNumbers.has(step.dataset.number));
      step.querySelector(".tx-mark")?.setAttribute("aria-pressed", marked);
    }
    this.#outline?.setFlag("marked", [...this.querySelectorAll(".tx-step[data-marked]")]);
  }

  goTo(number) {
    const step = this.#steps[number - 1];
    if (!step || !this.#stepList) return;
    if (!this.#stepList.checkVisibility()) this.#panes.toggle(this.#panes.openPane?.dataset.pane);
    this.#selectAndLayOut(step);
    scrollWithin(this.#stepList, step);
    step.focus({ preventScroll: true });
  }

  get #steps() {
    return (this.#allSteps ??= [...this.querySelectorAll(".tx-step")]);
  }

  get #currentNumber() {
    return Number(this.#currentStep?.dataset.number ?? 0);
  }

  #initialize() {
    // A host may have set `marked` before this script had defined it.
    const initialMarks = Object.hasOwn(this, "marked") ? this.marked : null;
    delete this.marked;
    this.#stepList = this.querySelector(".tx-steps");
    this.#outline = new Outline(this.querySelector(".tx-outline"), this.#steps);
    this.#panes = new Panes(this, () => this.#focusCurrent());
    this.#search = new Search(this.querySelector(".tx-bar .tx-search"), {
      pane: this.#stepList,
      getBlocks: () => this.#steps,
      getText: (step) => `${getVisibleText(step)}\n${getCollapsedText(step)}`,
      onMatches: (steps) => this.#outline.setFlag("found", steps),
      reveal: (step, pattern) => this.#reveal(step, pattern),
      restoreFocus: () => this.#focusCurrent(),
    });
    this.marked = initialMarks ?? this.marked;
    addRelativeTimes(this.#stepList, this.dataset.now);
    if (this.#steps.length) this.#select(this.#steps[0]);
    this.addEventListener("click", (event) => this.#onClick(event));
    this.addEventListener("toggle", ({ target }) => this.#setOpen(target, target.open), true);
    this.#stepList.addEventListener("focusin", ({ target }) => this.#select(target.closest(".tx-step")));
    this.#stepList.addEventListener("scroll", () => this.#selectVisibleStep(), { passive: true });
  }

  #onKey(event) {
    const action = Object.hasOwn(this.#keyBindings, event.key) && this.#keyBindings[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (event.target.closest?.(TEXT_INPUT_SELECTOR) || document.querySelector("dialog[open]") || !this.checkVisibility()) return;
    event.preventDefault();
    this.scrollIntoView({ block: "nearest" });
    action();
  }

  #onStepLink(event) {
    const link = event.target.closest("[data-step]");
    if (!link || (link.closest("episode-transcript") ?? this) !== this || !this.checkVisibility()) return;
    event.preventDefault();
    const details = this.#steps[link.dataset.step - 1]?.querySelector(".tx-data");
    if (details && link.hasAttribute("data-opens")) this.#setOpen(details, true);
    if (!this.contains(link)) this.scrollIntoView({ block: "nearest" });
    this.goTo(Number(link.dataset.step));
  }

  #onClick({ target, detail }) {
    if (target.closest(".tx-mark")) this.#toggleMark(target.closest(".tx-step"));
    if (target.closest(".tx-next-write")) this.#goToWrite(1);
    if (target.closest("[data-toggles]")) this.#togglePane(target.closest("[data-toggles]").dataset.toggles);
    if (target.closest(".tx-more")) this.#updateAnnotations();
    // After a click with the mouse, Enter belongs to the host page again.
    if (detail && target.closest("summary, .tx-mark, .tx-more")) this.#focusCurrent();
  }

  #select(step) {
    if (!step || step === this.#currentStep) return;
    this.#currentStep?.removeAttribute("aria-current");
    this.#currentStep = step;
    step.setAttribute("aria-current", "step");
    this.#outline.select(this.#currentNumber - 1);
  }

  // Off-screen steps have estimated heights. Laying out the neighbours of `step` makes the scroll offset exact.
  #selectAndLayOut(step) {
    this.#select(step);
    const nearbySteps = this.#steps.slice(Math.max(0, this.#currentNumber - LAYOUT_RADIUS), this.#currentNumber + LAYOUT_RADIUS);
    for (const nearbyStep of nearbySteps) nearbyStep.dataset.laidOut = "";
  }

  // Text reflows when a pane opens or closes, so restore the current step's viewport offset.
  #togglePane(name) {
    const getStepTop = () => (this.#stepList.checkVisibility() ? this.#currentStep?.getBoundingClientRect().top : NaN);
    const previousTop = getStepTop();
    this.#panes.toggle(name);
    this.#stepList.scrollTop += getStepTop() - previousTop || 0;
  }

  #focusCurrent() {
    (this.#currentStep ?? this.#stepList).focus({ preventScroll: true });
  }

  // Keys act on the current step, so select a visible one when it scrolls out of the viewport.
  #selectVisibleStep() {
    if (!this.#currentStep) return;
    const listRect = this.#stepList.getBoundingClientRect();
    const stepRect = this.#currentStep.getBoundingClientRect();
    if (stepRect.bottom > listRect.top && stepRect.top < listRect.bottom) return;
    const steps = this.#steps;
    this.#select(
      stepRect.bottom <= listRect.top
        ? steps.find((step) => step.getBoundingClientRect().bottom > listRect.top + 24)
        : steps.findLast((step) => step.getBoundingClientRect().top < listRect.bottom - 24),
    );
  }

  #goToWrite(direction) {
    const writes = this.#steps.filter((step) => step.dataset.kind === "write").map((step) => Number(step.dataset.number));
    if (direction < 0) writes.reverse();
    this.goTo(writes.find((number) => (number - this.#currentNumber) * direction > 0) ?? writes[0]);
  }

  #toggleOpen() {
    const detailsElements = [...(this.#currentStep?.querySelectorAll("details") ?? [])];
    const open = detailsElements.some((details) => !details.open);
    for (const details of detailsElements) this.#setOpen(details, open);
    this.goTo(this.#currentNumber);
  }

  #setOpen(details, open, pattern) {
    details.open = open;
    if (open) renderDetails(details, pattern);
    this.#updateAnnotations();
  }

  #updateAnnotations() {
    addRelativeTimes(this.#stepList, this.dataset.now);
    this.#search.highlight();
  }

  // Expands the match in `step`, and collapses the details that the previous match expanded.
  #reveal(step, pattern) {
    if (this.#openedBySearch) this.#openedBySearch.open = false;
    this.#openedBySearch = null;
    if (!step) return;
    this.#selectAndLayOut(step);
    const details = step.querySelector(".tx-data");
    if (!details || getCollapsedText(step).search(pattern) < 0) return;
    if (!details.open && getVisibleText(step).search(pattern) >= 0) return;
    if (!details.open) this.#openedBySearch = details;
    this.#setOpen(details, true, pattern);
  }

  #toggleMark(step) {
    if (!step?.querySelector(".tx-mark")) return;
    const number = Number(step.dataset.number);
    const others = this.marked.filter((marked) => marked !== number);
    this.marked = step.hasAttribute("data-marked") ? others : [...others, number];
    this.dispatchEvent(new CustomEvent("marks-changed", { bubbles: true, detail: this.marked }));
  }
}

customElements.define("episode-transcript", EpisodeTranscript);
