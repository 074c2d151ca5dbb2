// The pack editor: line numbers, and a draft that persists in localStorage until it is saved.

const form = document.getElementById("editor");
const textarea = form.elements.text;
const gutter = form.querySelector(".gutter");
const result = document.getElementById("result");
const restoredNotice = document.getElementById("restored");
const draftKey = `pack draft ${form.dataset.draft}`;

function renderLineNumbers() {
  const lineCount = textarea.value.split("\n").length;
  while (gutter.childElementCount > lineCount) gutter.lastChild.remove();
  for (let line = gutter.childElementCount + 1; line <= lineCount; line++) {
    gutter.appendChild(document.createElement("div")).textContent = line;
  }
}

function handleInput() {
  renderLineNumbers();
  if (textarea.value === textarea.defaultValue) localStorage.removeItem(draftKey);
  else localStorage.setItem(draftKey, textarea.value);
}

function goToLine(number) {
  const lines = textarea.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  textarea.focus();
  textarea.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  textarea.scrollTop = (number - 1) * gutter.firstChild.offsetHeight - textarea.clientHeight / 3;
}

function highlightErrorLines() {
  const buttons = result.querySelectorAll("[data-line]");
  const errorLines = new Set([...buttons].map((button) => button.dataset.line));
  for (const line of gutter.children) line.classList.toggle("wrong", errorLines.has(line.textContent));
}

function showRequestError() {
  const notice = document.createElement("p");
  notice.className = "notice error";
  notice.textContent =
    "The server didn't take this; you may be signed out. Your text is kept, even if you reload.";
  result.replaceChildren(notice);
}

textarea.addEventListener("input", handleInput);
textarea.addEventListener("scroll", () => (gutter.scrollTop = textarea.scrollTop));
restoredNotice.querySelector("button").addEventListener("click", () => {
  textarea.value = textarea.defaultValue;
  restoredNotice.hidden = true;
  handleInput();
});
form.addEventListener("click", ({ target }) => {
  if (target.dataset.line) goToLine(Number(target.dataset.line));
});
form.addEventListener("htmx:afterSwap", highlightErrorLines);
form.addEventListener("htmx:sendError", showRequestError);
form.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr } = event.detail;
  if (xhr.status !== 200 || new URL(xhr.responseURL).pathname !== location.pathname) {
    event.preventDefault();
    showRequestError();
  } else if (xhr.getResponseHeader("HX-Redirect")) {
    localStorage.removeItem(draftKey);
  }
});

renderLineNumbers();
const draft = textarea.readOnly ? null : localStorage.getItem(draftKey);
if (textarea.value !== textarea.defaultValue) {
  handleInput(); // typed before this script had loaded
} else if (draft !== null && draft !== textarea.defaultValue) {
  textarea.value = draft;
  restoredNotice.hidden = false;
  renderLineNumbers();
}
