// Validate each dropped file, preview its contents, and import those that are ready.

import { buildRequestBody, getDroppedFiles, getSelectedFiles, groupIntoSources } from "./upload-sources.js";

const root = document.getElementById("upload");
const getElement = (name, parent = root) => parent.querySelector(`[data-${name}]`);
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const BADGES = { queued: "waiting", running: "working", ready: "ready", done: "imported", failed: "refused" };

let sources = [];
let requestQueue = Promise.resolve();

function addFiles(files) {
  for (const source of groupIntoSources(files)) {
    source.row = getElement("source").content.firstElementChild.cloneNode(true);
    source.form = source.row.querySelector("form");
    source.kind = "unknown";
    getElement("name", source.row).textContent = source.name;
    getElement("remove", source.row).addEventListener("click", () => removeSource(source));
    source.form.addEventListener("change", () => enqueue(source, { preview: true }));
    source.form.addEventListener("submit", (event) => event.preventDefault());
    root.querySelector(".uploads").append(source.row);
    sources.push(source);
    enqueue(source, { preview: true });
  }
}

function removeSource(source) {
  sources = sources.filter((other) => other !== source);
  source.row.remove();
  renderSummary();
}

// Serialises requests. A newer request for `source` supersedes a queued one.
function enqueue(source, { preview }) {
  const requestToken = (source.requestToken = {});
  const isLatestRequest = () => source.requestToken === requestToken && sources.includes(source);
  source.isImporting = !preview;
  setSourceState(source, "queued");
  requestQueue = requestQueue.then(async () => {
    if (!isLatestRequest()) return;
    const result = await uploadSource(source, preview);
    source.isImporting = false;
    if (isLatestRequest()) handleResult(source, result);
    if (!preview && !sources.some((other) => other.isImporting)) handleImportsComplete();
  });
}

function handleImportsComplete() {
  document.body.dispatchEvent(new Event("imported"));
  for (const source of sources) {
    if (source.state === "failed" && source.lacksEpisodes) enqueue(source, { preview: true });
  }
}

function uploadSource(source, preview) {
  if (source.files.some(({ file }) => file.size > root.dataset.limit)) {
    return { state: "failed", message: `The file is larger than the limit of ${root.dataset.limit / 1e9} GB.` };
  }
  setSourceState(source, "running");
  const progressBar = source.row.querySelector("progress");
  const request = new XMLHttpRequest(); // fetch doesn't report upload progress
  const parseEvents = () => (request.status === 200 ? request.responseText.split("\n").slice(0, -1).map(JSON.parse) : []);
  request.open("POST", `${root.dataset.url}?${buildQuery(source, preview)}`);
  request.setRequestHeader("X-CSRFToken", root.dataset.token);
  request.upload.onprogress = ({ loaded, total }) => (progressBar.value = loaded / total);
  request.upload.onload = () => progressBar.removeAttribute("value");
  request.onprogress = () => {
    const count = isNdjsonResponse(request) && parseEvents().at(-1)?.count;
    if (!count) return;
    if (!preview && source.total) progressBar.value = count / source.total;
    getElement("message", source.row).textContent = `${formatCount(count, "episode")} read`;
  };
  return new Promise((resolve) => {
    request.onloadend = () => {
      const result = Object.assign({}, ...(isNdjsonResponse(request) ? parseEvents() : []));
      resolve(result.state ? result : { state: "failed", message: describeRequestFailure(request) });
    };
    request.send(buildRequestBody(source));
  });
}

const isNdjsonResponse = (request) => request.getResponseHeader("Content-Type") === "application/x-ndjson";

function describeRequestFailure({ status }) {
  if (status === 413) return "A proxy in front of the server refuses a file this large. Import it with the dissensus command.";
  return "The upload broke off, or you were signed out. Reload the page and drop the file again: nothing is added twice.";
}

function buildQuery({ form }, preview) {
  const query = new URLSearchParams(preview ? { preview: "" } : {});
  for (const [name, value] of new FormData(form)) {
    for (const line of value.split(/\r?\n/).filter(Boolean)) query.append(name, line);
  }
  return query;
}

function handleResult(source, result) {
  source.kind = result.kind ?? source.kind;
  source.total = result.count;
  source.lacksEpisodes = result.lacks_episodes;
  for (const cellValue of result.words ?? []) addMappingField(cellValue, source);
  const hasPendingEpisodes = sources.some((other) => other.kind === "episodes" && other.state !== "done" && other.state !== "failed");
  const mayImportEpisodes = hasPendingEpisodes || sources.some((other) => other !== source && other.kind === "unknown" && other.state === "queued");
  if (result.lacks_episodes && mayImportEpisodes && !result.words.length) {
    setSourceState(source, "ready", `A table of ${source.kind}. Its rows are checked once the episodes are in.`);
  } else {
    setSourceState(source, result.state, result.message);
  }
  if (source.state === "failed" && ["verdicts", "labels"].includes(source.kind) && !result.words?.length) {
    source.form.querySelector("details").open = true;
  }
}

function addMappingField(cellValue, source) {
  const mappingFields = getElement("words", source.row);
  if ([...mappingFields.children].some((other) => other.dataset.asks === cellValue)) return;
  const mappingField = getElement("word").content.firstElementChild.cloneNode(true);
  mappingField.dataset.asks = cellValue;
  mappingField.querySelector("span").textContent = cellValue ? `“${cellValue}” means` : "An empty cell means";
  const select = mappingField.querySelector("select");
  select.name = "map";
  for (const option of [...select.options].slice(1)) option.value = `${cellValue}=${option.text}`;
  mappingFields.append(mappingField);
}

function setSourceState(source, state, message) {
  const { row, form } = source;
  source.state = state;
  Object.assign(getElement("state", row), { className: `badge ${state}`, textContent: BADGES[state] });
  if (message) getElement("message", row).textContent = message;
  row.querySelector("progress").hidden = state !== "running";
  getElement("remove", row).hidden = state === "done" || source.isImporting;
  form.hidden = state === "done" || source.isImporting || source.kind === "release";
  for (const field of form.querySelectorAll("[data-for]")) field.hidden = !field.dataset.for.includes(source.kind);
  renderSummary();
}

function renderSummary() {
  const countSources = (...states) => sources.filter((source) => states.includes(source.state)).length;
  const [pendingCount, ready, done] = [countSources("queued", "running"), countSources("ready"), countSources("done")];
  const countsByLabel = { "to go": pendingCount, ready, imported: done, refused: countSources("failed") };
  getElement("queue").hidden = !sources.length;
  getElement("summary").textContent = Object.entries(countsByLabel).filter(([, n]) => n).map(([label, n]) => `${n} ${label}`).join(", ");
  getElement("onward").hidden = !done || pendingCount > 0;
  Object.assign(getElement("import"), {
    disabled: pendingCount > 0 || !ready,
    hidden: !pendingCount && !ready,
    textContent: ready && !pendingCount ? `Import ${formatCount(ready, "file")}` : "Import",
  });
}

getElement("import").addEventListener("click", () => {
  const isTable = (source) => ["verdicts", "labels"].includes(source.kind);
  const ready = sources.filter((source) => source.state === "ready");
  for (const source of ready.sort((a, b) => isTable(a) - isTable(b))) enqueue(source, { preview: false });
});

for (const input of root.querySelectorAll("input[type=file]")) {
  const addSelectedFiles = () => {
    addFiles(getSelectedFiles(input));
    input.value = "";
  };
  input.addEventListener("change", addSelectedFiles);
  addSelectedFiles(); // any chosen before this script had loaded
}

const dropzone = root.querySelector(".dropzone");
document.addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  dropzone.classList.add("over");
});
document.addEventListener("dragleave", () => dropzone.classList.remove("over"));
document.addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  dropzone.classList.remove("over");
  addFiles(await getDroppedFiles(event.dataTransfer));
});

// Unloading the page aborts the request, which cancels the running import.
addEventListener("beforeunload", (event) => {
  if (sources.some((source) => source.isImporting)) event.preventDefault();
});
