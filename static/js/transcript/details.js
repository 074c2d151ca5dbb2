// Lazy rendering of a step's collapsed content.

import { createElement } from "./dom.js";
import { getSearchableText, renderTree } from "./tree.js";

const renderedPatterns = new WeakMap();
const textCache = new WeakMap();

const getPartTemplates = (root) => [...root.querySelectorAll("template[data-part]")];

export function getCollapsedText(step) {
  if (!textCache.has(step)) textCache.set(step, getPartTemplates(step).map((part) => getSearchableText(part.content.textContent)).join("\n"));
  return textCache.get(step);
}

// Renders the content of `details` once per search `pattern`.
export function renderDetails(details, pattern = renderedPatterns.get(details) ?? null) {
  if (renderedPatterns.get(details) === pattern) return;
  renderedPatterns.set(details, pattern);
  details.querySelector(":scope > div")?.remove();
  details.append(details.dataset.quotes ? renderQuote(details) : renderParts(details, pattern));
}

function renderQuote(details) {
  const step = details.closest(".tx-steps").children[details.dataset.quotes - 1];
  return step.querySelector(".tx-prose")?.cloneNode(true) ?? createElement("div");
}

function renderParts(details, pattern) {
  const sections = getPartTemplates(details).flatMap(({ dataset, content }) => [
    createElement("p", "tx-part", dataset.part),
    createElement("div", "", renderTree(content.textContent, pattern)),
  ]);
  return createElement("div", "tx-tree", ...(sections.length ? sections : ["No arguments, and no result was recorded."]));
}
