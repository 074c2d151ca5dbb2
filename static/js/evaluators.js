// A preset button checks the judge's input checkboxes, and is pressed while they match it.

const presets = document.querySelectorAll("[data-sees]");
const checkboxes = [...document.querySelectorAll("input[name=sees]")];

function updatePresetButtons() {
  const checkedValues = checkboxes.filter((checkbox) => checkbox.checked).map((checkbox) => checkbox.value).join(" ");
  for (const preset of presets) preset.setAttribute("aria-pressed", preset.dataset.sees === checkedValues);
}

for (const preset of presets) {
  preset.addEventListener("click", () => {
    for (const checkbox of checkboxes) checkbox.checked = preset.dataset.sees.split(" ").includes(checkbox.value);
    updatePresetButtons();
  });
}
for (const checkbox of checkboxes) checkbox.addEventListener("change", updatePresetButtons);
updatePresetButtons();

// A filter change invalidates the cost estimate, so Start is disabled until the next estimate loads.
for (const form of document.querySelectorAll("[data-forecast]")) {
  form.addEventListener("input", () => {
    for (const button of document.querySelectorAll(`${form.getAttribute("hx-target")} button`)) button.disabled = true;
  });
}
