// A call's arguments or result as tables and lists, a page at a time.

import { createElement } from "./dom.js";
import { isTimestamp } from "./relative-time.js";

const PAGE_SIZE = 40;
const MAX_TEXT_LENGTH = 6000;
const MAX_COLUMNS = 12;
const WIDE_TABLE_COLUMNS = 6; // columns
const MAX_DEPTH = 8;

const isNested = (value) => typeof value === "object" && value !== null;
const isRecord = (value) => isNested(value) && !Array.isArray(value);
const formatKey = (key) => key.replaceAll("_", " ");

// Renders JSON `text`. With `pattern`, truncated strings and lists start at their matches.
export function renderTree(text, pattern) {
  return renderValue(parseJson(text), pattern, 0);
}

// Returns `text`, plus its decoded form if it contains JSON escapes.
export function getSearchableText(text) {
  return text.includes("\\") ? `${text}\n${flattenToText(parseJson(text))}` : text;
}

function flattenToText(value, depth = 0) {
  if (!isNested(value) || depth > MAX_DEPTH) return isNested(value) ? "" : String(value);
  return Object.entries(value).map(([key, item]) => `${key} ${flattenToText(item, depth + 1)}`).join("\n");
}

function parseJson(text) {
  if (!/^\s*[[{]/.test(text)) return text;
  // A long id would lose digits as a number.
  const preserveDigits = (key, value, context) => (typeof value === "number" && context?.source) || value;
  try {
    return JSON.parse(text, /\d{16}/.test(text) ? preserveDigits : undefined);
  } catch {
    return text;
  }
}

function renderValue(value, pattern, depth) {
  if (!isNested(value)) return renderScalar(value, pattern);
  const entries = Object.entries(value);
  if (!entries.length) return createElement("span", "muted", "empty");
  if (depth > MAX_DEPTH) return createExpandButton("Show what is inside", () => renderValue(value, pattern, 0));
  const renderChild = (item) => renderValue(item, pattern, depth + 1);
  if (isTabular(value, entries)) return renderTable(entries, pattern, renderChild);
  if (isRecord(value)) {
    const isCompact = depth > 0 && entries.length <= 8 && entries.every(([, item]) => isShort(item));
    const renderField = ([key, item]) => createElement("div", "", createElement("dt", "", formatKey(key)), " ", createElement("dd", "", renderChild(item)));
    return renderPaginated(createElement("dl", isCompact ? "tx-pairs" : "tx-fields"), entries, pattern, renderField);
  }
  const list = createElement("ol", value.every(isShort) ? "tx-chips" : "tx-items");
  return renderPaginated(list, entries, pattern, ([, item]) => createElement("li", "", renderChild(item)));
}

const isShort = (value) => !isNested(value) && String(value).length <= 40;

function renderScalar(value, pattern) {
  if (value === null) return createElement("span", "muted", "null");
  const text = String(value);
  if (text === "") return createElement("span", "muted", "empty");
  if (text.length <= MAX_TEXT_LENGTH) return createElement(isTimestamp(text) ? "time" : "bdi", "", text);
  const match = pattern ? text.search(pattern) : 0;
  const start = match < MAX_TEXT_LENGTH - 200 ? 0 : match - 200;
  const rest = text.slice(start + MAX_TEXT_LENGTH);
  const part = createElement("span", "", createElement("bdi", "", text.slice(start, start + MAX_TEXT_LENGTH)));
  if (start) part.prepend(createExpandButton(`Show the ${start.toLocaleString("en")} characters before`, () => renderScalar(text.slice(0, start))));
  if (rest) part.append(createExpandButton(`Show more (${rest.length.toLocaleString("en")} characters left)`, () => renderScalar(rest)));
  return part;
}

// Whether `value` is an array or id-keyed map of records that contain no nested lists of records.
function isTabular(value, entries) {
  const isFlat = (cell) => !isNested(cell) || !Object.values(cell).some(isNested);
  const isTableRow = ([key, row]) =>
    isRecord(row) && (Array.isArray(value) || Object.values(row).includes(key)) && Object.values(row).every(isFlat);
  if (!entries.every(isTableRow)) return false;
  const columnCount = getColumns(entries).length;
  return columnCount > 0 && columnCount <= MAX_COLUMNS;
}

const getColumns = (entries) => [...new Set(entries.flatMap(([, row]) => Object.keys(row)))];

function renderTable(entries, pattern, renderChild) {
  const allColumns = getColumns(entries);
  const [[, firstRow]] = entries;
  const isConstant = (key) => isShort(firstRow[key]) && entries.every(([, row]) => row[key] === firstRow[key]);
  // In a wide table, constant columns are rendered once, above the table.
  const constantColumns = allColumns.length > WIDE_TABLE_COLUMNS && entries.length > 1 && !allColumns.every(isConstant) ? allColumns.filter(isConstant) : [];
  const columns = allColumns.filter((key) => !constantColumns.includes(key));
  const head = createElement("thead", "", createElement("tr", "", ...columns.map((key) => createElement("th", "", formatKey(key)))));
  const renderCell = (row, key) => createElement("td", "", Object.hasOwn(row, key) ? renderChild(row[key]) : "");
  const renderRow = ([, row]) => createElement("tr", "", ...columns.map((key) => renderCell(row, key)));
  const body = createElement("tbody");
  const container = createElement("div", "tx-table", createElement("table", "", head, body));
  if (constantColumns.length) container.prepend(renderChild(Object.fromEntries(constantColumns.map((key) => [key, firstRow[key]]))));
  container.tabIndex = 0;
  return renderPaginated(body, entries, pattern, renderRow, container);
}

function renderPaginated(list, entries, pattern, render, container = list) {
  if (entries.length <= PAGE_SIZE) {
    list.append(...entries.map(render));
    return container;
  }
  const matchingEntries = pattern ? entries.filter(([key, item]) => `${key} ${flattenToText(item)}`.search(pattern) >= 0) : [];
  let visibleEntries = matchingEntries.length ? matchingEntries : entries;
  const button = createElement("button", "small tx-more");
  const addPage = () => {
    if (list.children.length === visibleEntries.length) {
      visibleEntries = entries;
      list.replaceChildren();
    }
    list.append(...visibleEntries.slice(list.children.length, list.children.length + PAGE_SIZE).map(render));
    const count = `${list.children.length} of ${visibleEntries.length.toLocaleString("en")}`;
    const next = list.children.length < visibleEntries.length ? "Show more" : "Show all";
    button.textContent = `${next} (${count} ${visibleEntries === entries ? "shown" : "matches shown"})`;
    button.hidden = list.children.length === entries.length;
  };
  button.addEventListener("click", addPage);
  addPage();
  return createElement("div", "", container, button);
}

function createExpandButton(label, render) {
  const button = createElement("button", "small tx-more", label);
  button.addEventListener("click", () => {
    const step = button.closest(".tx-step");
    button.replaceWith(render());
    step.focus({ preventScroll: true });
  });
  return button;
}
