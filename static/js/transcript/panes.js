// The policy and the scenario, beside the steps.

import { Search, getVisibleText } from "./search.js";

// Shared across episodes, to preserve the open pane and the policy's scroll position.
const savedState = { openPane: null, policy: "", scrollTop: 0 };

export class Panes {
  #searches = new Map();

  constructor(transcript, restoreFocus) {
    this.transcript = transcript;
    this.restoreFocus = restoreFocus;
  }

  get openPane() {
    return this.transcript.querySelector(".tx-pane:not([hidden])");
  }

  // The search of the open pane, if that pane has focus.
  get search() {
    return this.openPane?.contains(document.activeElement) ? this.#searches.get(this.openPane) : null;
  }

  restore() {
    this.#show(savedState.openPane);
  }

  toggle(name) {
    if (!this.#findPane(name)) return;
    savedState.openPane = this.openPane?.dataset.pane === name ? null : name;
    this.#show(savedState.openPane);
    if (this.openPane) this.openPane.querySelector(".tx-document").focus({ preventScroll: true });
    else this.restoreFocus();
  }

  clearHighlights() {
    for (const search of this.#searches.values()) search.clear();
  }

  #findPane(name) {
    return this.transcript.querySelector(`[data-pane="${name}"]`);
  }

  #show(name) {
    for (const button of this.transcript.querySelectorAll("[data-toggles]")) {
      const isSelected = button.dataset.toggles === name;
      button.ariaExpanded = isSelected;
      this.#findPane(button.dataset.toggles).hidden = !isSelected;
    }
    const pane = this.openPane;
    this.transcript.toggleAttribute("data-pane-open", Boolean(pane));
    if (!pane) return;
    const content = pane.querySelector(".tx-document");
    if (!this.#searches.has(pane)) this.#initializePane(pane, content);
    if (name === "policy" && savedState.policy === content.textContent) content.scrollTop = savedState.scrollTop;
  }

  #initializePane(pane, content) {
    content.querySelector("template")?.replaceWith(content.querySelector("template").content);
    const blockSelector = ":scope > :not(ul, ol, table), :scope > :is(ul, ol) > li, :scope > table tr";
    const search = new Search(pane.querySelector(".tx-search"), {
      pane: content,
      getBlocks: () => [...content.querySelectorAll(blockSelector)],
      getText: getVisibleText,
      restoreFocus: () => content.focus({ preventScroll: true }),
    });
    this.#searches.set(pane, search);
    if (pane.dataset.pane !== "policy") return;
    const policy = content.textContent;
    content.addEventListener("scroll", () => Object.assign(savedState, { policy, scrollTop: content.scrollTop }));
  }
}
