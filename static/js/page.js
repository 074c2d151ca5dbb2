// Small behaviours that any page can enable with a data attribute.

document.addEventListener("click", (event) => {
  const confirmTrigger = event.target.closest("[data-confirm]");
  if (confirmTrigger && !confirm(confirmTrigger.dataset.confirm)) event.preventDefault();

  const dialogTrigger = event.target.closest("[data-opens]");
  if (dialogTrigger) document.getElementById(dialogTrigger.dataset.opens).showModal();

  const copyButton = event.target.closest("[data-copy]");
  if (copyButton) {
    const field = document.getElementById(copyButton.dataset.copy);
    field.select();
    navigator.clipboard?.writeText(field.value).then(() => (copyButton.textContent = "Copied"));
  }
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit-on-change]")) event.target.form.requestSubmit();
});

// data-key="]" makes that key press the link or button, or focus the field.
document.addEventListener("keydown", (event) => {
  const isEditing = event.target.closest("input, select, textarea, dialog");
  if (isEditing || event.metaKey || (event.ctrlKey && !event.getModifierState("AltGraph"))) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

// After Back or Forward the browser restores what was last typed or chosen, not what the page shows.
addEventListener("pageshow", (event) => {
  if (!event.persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  // Chromium restores the values after this event.
  setTimeout(() => {
    for (const form of document.querySelectorAll("form[method=get]")) form.reset();
    // A form that is being filled in keeps its values, so its preview is requested again.
    for (const source of document.querySelectorAll("[hx-get][hx-trigger*=input]")) source.dispatchEvent(new Event("input"));
  });
});
