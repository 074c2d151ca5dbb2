// The case page: opens the transcript at the disputed step, and binds the Review form's keys.

import "../transcript/element.js";
import "./requests.js";

const STEP_MARGIN = 40; // pixels

const getElement = (id) => document.getElementById(id);

const { firstStep } = document.querySelector(".case-transcript").dataset;
if (firstStep) {
  const transcript = document.querySelector("episode-transcript");
  transcript.goTo(Number(firstStep));
  // goTo scrolls the shortest distance, which can leave the step below a phone's first screen.
  const step = transcript.querySelector(".tx-step[aria-current]");
  step.parentElement.scrollTop = step.offsetTop - STEP_MARGIN;
}

// Selects the next party whose shortcut is `key`.
function selectParty(key) {
  const options = [...getElement("blamed").options].filter((option) => option.dataset.shortcut === key);
  if (options.length) options[(options.findIndex((option) => option.selected) + 1) % options.length].selected = true;
}

function submitReview({ stay }) {
  const form = getElement("review-form");
  if (form.reportValidity()) ((!stay && form.elements.advance) || getElement("record")).click();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-cause]");
  if (!button) return;
  getElement("cause").value = button.dataset.cause;
  getElement("review-form").querySelector(".primary").focus({ preventScroll: true });
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!getElement("review-form") || event.isComposing || event.altKey || target.closest("dialog")) return;
  const isInForm = target.closest("#review-form");
  const hasModifier = event.ctrlKey || event.metaKey;
  if (key === "Escape" && isInForm) {
    target.blur();
  } else if (key === "Enter") {
    const hasOwnAction = target.closest("a, summary, button:not(#review-form .primary), input:not(#cause)") || (target.matches("textarea") && !hasModifier);
    if (hasOwnAction || !(isInForm || getElement("cause").value)) return;
    event.preventDefault();
    if (!event.repeat) submitReview({ stay: event.shiftKey });
  } else if (/^[ega]$/.test(key) && !hasModifier && !target.closest("input, select, textarea")) {
    selectParty(key);
  }
});

// htmx sends nothing for an invalid form, and doesn't say why.
document.addEventListener("htmx:validation:halted", () => getElement("review-form").reportValidity());
