// One line per step, beside the steps.

import { createElement, scrollWithin } from "./dom.js";

const SYMBOLS = { committed: "✓", failed: "✕", unanswered: "?" };

export class Outline {
  #current;

  constructor(nav, steps) {
    this.nav = nav;
    this.lines = steps.map(createLine);
    nav.replaceChildren(...this.lines);
  }

  // One tab stop for the whole outline; j and k move within it.
  select(index) {
    const isFirstSelection = !this.#current; // measuring then would lay the page out twice
    this.#current?.removeAttribute("aria-current");
    this.#current?.setAttribute("tabindex", -1);
    this.#current = this.lines[index];
    this.#current.setAttribute("aria-current", "step");
    this.#current.tabIndex = 0;
    if (!isFirstSelection) scrollWithin(this.nav, this.#current);
  }

  setFlag(name, steps) {
    const numbers = new Set(steps.map((step) => step.dataset.number));
    for (const line of this.lines) line.toggleAttribute(`data-${name}`, numbers.has(line.dataset.step));
  }
}

function createLine(step) {
  const { number, kind } = step.dataset;
  const tool = step.querySelector(".tx-tool")?.textContent.replaceAll("_", " ");
  const summary = tool || step.querySelector(".tx-body").textContent.trim().slice(0, 60);
  const state = step.querySelector(".tx-write")?.dataset.state ?? step.querySelector(".badge")?.textContent;
  const button = createElement("button", "", createElement("span", "tx-number", number), " ", createElement("b", "", kind.replace("-", " ")), " ", createElement("span", "tx-gist", summary));
  if (state) {
    button.dataset.state = state;
    button.append(createElement("span", "tx-symbol", SYMBOLS[state]));
    button.lastChild.role = "img";
    button.lastChild.ariaLabel = state;
  }
  Object.assign(button.dataset, { step: number, kind });
  button.toggleAttribute("data-noted", Boolean(step.querySelector(".tx-note")));
  button.title = summary;
  button.tabIndex = -1;
  return button;
}
