// Suggestions for the term that is being typed in the filter box.

const form = document.querySelector("form.filter");
const input = form.elements.where;
const listbox = form.querySelector("[role=listbox]");
let abortController;

// The term before the caret, without the parentheses or NOT that open its group.
const getCurrentTerm = () =>
  input.value
    .slice(0, input.selectionStart)
    .match(/(?<=^|\s)(?:["“”][^"“”]*["“”]?|[^\s"“”])*/g)
    .at(-1)
    .replace(/^(?:(?:-|NOT)?\()+/, "");
const getSelectedOption = () => listbox.querySelector("[aria-selected=true]");

function renderSuggestions(suggestions) {
  listbox.replaceChildren(...suggestions.map(createOption));
  listbox.hidden = !suggestions.length;
  input.ariaExpanded = !listbox.hidden;
  input.removeAttribute("aria-activedescendant");
}

function createOption([text, description], index) {
  const item = Object.assign(document.createElement("li"), { id: `suggestion-${index}`, role: "option" });
  item.append(Object.assign(document.createElement("span"), { className: "mono", textContent: text }), description);
  item.addEventListener("mousedown", (event) => {
    event.preventDefault();
    acceptSuggestion(item);
  });
  return item;
}

async function fetchSuggestions() {
  abortController?.abort();
  abortController = new AbortController();
  const url = `${form.dataset.suggestions}?${new URLSearchParams({ typed: getCurrentTerm() })}`;
  try {
    renderSuggestions((await (await fetch(url, { signal: abortController.signal })).json()).suggestions);
  } catch {
    // Aborted by a newer request, or offline: the input works without suggestions.
  }
}

function acceptSuggestion(item) {
  const text = item.firstChild.textContent;
  const end = input.selectionStart;
  const needsValue = text.endsWith(":");
  input.setRangeText(needsValue ? text : `${text} `, end - getCurrentTerm().length, end, "end");
  renderSuggestions([]);
  if (needsValue) fetchSuggestions();
}

function moveSelection(offset) {
  const items = [...listbox.children];
  const startIndex = getSelectedOption() ? items.indexOf(getSelectedOption()) : Math.min(-offset, 0);
  const next = items.at((startIndex + offset) % items.length);
  for (const item of items) item.ariaSelected = item === next;
  input.setAttribute("aria-activedescendant", next.id);
}

function closeSuggestions() {
  abortController?.abort();
  renderSuggestions([]);
}

input.addEventListener("input", fetchSuggestions);
input.addEventListener("click", fetchSuggestions);
input.addEventListener("blur", closeSuggestions);
input.addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeSuggestions();
  else if (event.key === "ArrowDown") listbox.hidden ? fetchSuggestions() : moveSelection(1);
  else if (event.key === "ArrowUp" && !listbox.hidden) moveSelection(-1);
  else if (["Enter", "Tab"].includes(event.key) && getSelectedOption()) acceptSuggestion(getSelectedOption());
  else return;
  event.preventDefault();
});
