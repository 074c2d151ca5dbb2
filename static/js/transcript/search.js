// Search that iterates over the blocks of a pane: an episode's steps, a policy's paragraphs.

import { scrollWithin } from "./dom.js";

const MAX_HIGHLIGHTS = 200; // per block
const HIGHLIGHT_RADIUS = 30; // blocks either side of the current one that are highlighted
const highlights = { all: new Highlight(), current: new Highlight() };
CSS.highlights.set("tx-match", highlights.all);
CSS.highlights.set("tx-current-match", highlights.current);

export class Search {
  #matchingBlocks = [];
  #matchIndex = 0;
  #ranges = [];
  pattern = null;

  // source: { pane, getBlocks(), getText(block), reveal(block, pattern), onMatches(blocks), restoreFocus() }
  constructor(container, source) {
    this.source = source;
    this.input = container.querySelector("input");
    this.status = container.querySelector("[role=status]");
    // Stop propagation, so that an enclosing form doesn't treat search input as an edit.
    this.input.addEventListener("change", (event) => event.stopPropagation());
    this.input.addEventListener("input", (event) => {
      event.stopPropagation();
      this.run();
    });
    this.input.addEventListener("keydown", (event) => this.#onKey(event));
  }

  focus() {
    this.input.focus({ preventScroll: true });
    this.input.select();
  }

  run() {
    this.pattern = compilePattern(this.input.value);
    const isMatch = (block) => this.source.getText(block).search(this.pattern) >= 0;
    this.#matchingBlocks = this.pattern ? this.source.getBlocks().filter(isMatch) : [];
    this.source.onMatches?.(this.#matchingBlocks);
    this.#showMatch(0);
  }

  highlight() {
    this.clear();
    for (const [matchIndex, block] of this.#matchingBlocks.entries()) {
      const ranges = Math.abs(matchIndex - this.#matchIndex) <= HIGHLIGHT_RADIUS ? findMatchRanges(block, this.pattern) : [];
      for (const range of ranges) highlights[matchIndex === this.#matchIndex ? "current" : "all"].add(range);
      this.#ranges.push(ranges);
    }
  }

  clear() {
    for (const range of this.#ranges.flat()) {
      highlights.all.delete(range);
      highlights.current.delete(range);
    }
    this.#ranges = [];
  }

  #onKey(event) {
    if (event.isComposing) return;
    if (event.key === "Enter") this.#showMatch(this.#matchIndex + (event.shiftKey ? -1 : 1));
    else if (event.key === "Escape") this.source.restoreFocus();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #showMatch(matchIndex) {
    const count = this.#matchingBlocks.length;
    this.#matchIndex = count && (matchIndex + count) % count;
    this.status.textContent = count ? `${this.#matchIndex + 1} of ${count}` : this.pattern ? "No match" : "";
    const block = this.#matchingBlocks[this.#matchIndex];
    this.source.reveal?.(block, this.pattern);
    this.highlight();
    if (!block) return;
    scrollWithin(this.source.pane, block);
    const [firstRange] = this.#ranges[this.#matchIndex];
    if (firstRange) this.#scrollTo(firstRange);
  }

  #scrollTo(target) {
    scrollWithin(this.source.pane, target);
    const table = target.startContainer.parentElement.closest(".tx-table");
    if (table) table.scrollLeft += target.getBoundingClientRect().right - table.getBoundingClientRect().right + 16;
  }
}

// Names are shown with spaces for underscores, so either finds both.
function compilePattern(query) {
  const words = query.split(/[\s_]+/).filter(Boolean);
  const escapeRegExp = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return words.length ? new RegExp(words.map(escapeRegExp).join("[\\s_]+"), "gi") : null;
}

// UI text that isn't episode content is excluded from the search.
const EXCLUDED_SELECTOR = ".tx-number, .tx-who, .tx-context, .tx-meaning, .tx-link, .tx-more, .tx-elapsed, .visually-hidden, .tx-write h4, .tx-write summary";

function getTextNodes(block) {
  const filter = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return NodeFilter.FILTER_ACCEPT;
    const isCollapsed = node.matches("details:not([open]) > :not(summary)");
    return isCollapsed || node.matches(EXCLUDED_SELECTOR) ? NodeFilter.FILTER_REJECT : NodeFilter.FILTER_SKIP;
  };
  const walker = document.createTreeWalker(block, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT, filter);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  return nodes;
}

export const getVisibleText = (block) => getTextNodes(block).map((node) => node.data).join("");

// A match may run across tags, as in "a **gold** member".
function findMatchRanges(block, pattern) {
  const nodes = getTextNodes(block);
  const ranges = [];
  let index = 0;
  let nodeStartOffset = 0;
  const locateOffset = (offset) => {
    while (nodeStartOffset + nodes[index].length <= offset) nodeStartOffset += nodes[index++].length;
    return [nodes[index], offset - nodeStartOffset];
  };
  for (const match of nodes.map((node) => node.data).join("").matchAll(pattern)) {
    const range = new Range();
    range.setStart(...locateOffset(match.index));
    const [node, lastOffset] = locateOffset(match.index + match[0].length - 1);
    range.setEnd(node, lastOffset + 1);
    if (ranges.push(range) === MAX_HIGHLIGHTS) break;
  }
  return ranges;
}
