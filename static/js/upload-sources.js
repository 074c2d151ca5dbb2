// Groups dropped or selected files into sources: a file, or a directory that is imported as a unit.

export function getSelectedFiles(input) {
  return [...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));
}

export async function getDroppedFiles(transfer) {
  // The browser invalidates the items after the event, so read them before any await.
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const fileLists = items.map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? listFilesRecursively(entry) : [{ path: file.name, file }];
  });
  return (await Promise.all(fileLists)).flat();
}

async function listFilesRecursively(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return files;
    files.push(...(await Promise.all(batch.map(listFilesRecursively))).flat());
  }
}

export function groupIntoSources(files) {
  const visibleFiles = files.filter(({ path }) => !path.includes("/."));
  const sourceDirectories = findSourceDirectories(visibleFiles.map(({ path }) => path));
  const sources = new Map();
  for (const { path, file } of visibleFiles.sort((a, b) => a.path.localeCompare(b.path))) {
    const name = sourceDirectories.find((directory) => path.startsWith(`${directory}/`)) ?? path;
    if (!sources.has(name)) sources.set(name, { name, files: [] });
    sources.get(name).files.push({ path: path.slice(name.lastIndexOf("/") + 1), file });
  }
  return [...sources.values()];
}

// A tau2-bench run in its directory layout, or an unpacked release.
function findSourceDirectories(paths) {
  const findDirectoriesWith = (name) =>
    paths.filter((path) => path.endsWith(`/${name}`)).map((path) => path.slice(0, -name.length - 1));
  const hasSimulations = (directory) => paths.some((path) => path.startsWith(`${directory}/simulations/`));
  const hasChecksums = (directory) => paths.includes(`${directory}/SHA256SUMS`);
  return [...findDirectoriesWith("results.json").filter(hasSimulations), ...findDirectoriesWith("release.json").filter(hasChecksums)];
}

export function buildRequestBody({ files }) {
  const manifest = JSON.stringify(files.map(({ path, file }) => [path, file.size]));
  return new Blob([manifest, "\n", ...files.map(({ file }) => file)], { type: "application/octet-stream" });
}
