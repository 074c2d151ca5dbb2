// Row selection in the episode list, for setting a cause on many episodes.

import "./requests.js";

const getElement = (id) => document.getElementById(id);
const listCheckboxes = () => [...document.querySelectorAll("input[name=episode]")];
let lastClicked = null;

function updateBulkBar() {
  const checkboxes = listCheckboxes();
  const checkedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
  const allMatching = getElement("bulk-form").elements.all;
  if (allMatching && checkedCount < checkboxes.length) allMatching.checked = false;
  const selectedCount = allMatching?.checked ? Number(allMatching.value) : checkedCount;
  getElement("selected-count").textContent = `${selectedCount.toLocaleString("en")} selected`;
  getElement("bulk-bar").hidden = !checkedCount;
  getElement("select-page").checked = checkedCount === checkboxes.length;
  getElement("select-page").indeterminate = checkedCount > 0 && checkedCount < checkboxes.length;
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches("#bulk-form input[type=checkbox]")) return;
  const checkboxes = listCheckboxes();
  let affected = [];
  if (target.name === "episode") {
    const indices = [target, shiftKey && lastClicked ? lastClicked : target].map((checkbox) => checkboxes.indexOf(checkbox));
    affected = checkboxes.slice(Math.min(...indices), Math.max(...indices) + 1);
    lastClicked = target;
  } else if (target.id === "select-page" || target.checked) {
    affected = checkboxes;
  }
  for (const checkbox of affected) checkbox.checked = target.checked;
  updateBulkBar();
});
