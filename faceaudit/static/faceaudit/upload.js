// Collects dropped and selected files and uploads them in batches. After a failure, it resumes at the failed batch.
const MAX_FILES_PER_REQUEST = 100;
const MAX_BYTES_PER_REQUEST = 50e6;

const form = document.getElementById("upload");
const dropZone = document.getElementById("drop-zone");
const selectionStatus = document.getElementById("selection-status");
const errorMessage = document.getElementById("upload-error");
const submitButton = document.getElementById("submit-upload");
const clearButton = document.getElementById("clear-selection");
const cancelLink = document.getElementById("cancel-upload");
const progressBar = document.getElementById("upload-progress");
const progressText = document.getElementById("upload-progress-text");

// Each item is { path, file }. The first `uploadedCount` items are on the server.
let selectedItems = [];
let uploadedCount = 0;
// Assigned by the server in its first response.
let uploadId = "";
let isUploading = false;
// The requests continue until the next page has loaded, so this flag keeps a cancelled upload from starting its import.
let isCancelled = false;

function formatMegabytes(bytes) {
  return `${(bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;
}

function sumBytes(items) {
  return items.reduce((sum, { file }) => sum + file.size, 0);
}

function renderSelection() {
  const isEmpty = selectedItems.length === 0;
  const summary = `${selectedItems.length.toLocaleString("en")} selected, ${formatMegabytes(sumBytes(selectedItems))}`;
  selectionStatus.textContent = isEmpty ? "" : summary;
  submitButton.disabled = isUploading || isEmpty;
  clearButton.hidden = isUploading || isEmpty;
}

function showError(error) {
  errorMessage.textContent = error.message;
  errorMessage.hidden = false;
}

function addItems(items) {
  if (isUploading) return;
  selectedItems = selectedItems.concat(items);
  // A new set's name defaults to that of the top directory.
  const nameInput = form.elements.name;
  if (nameInput && items[0]?.path.includes("/")) {
    nameInput.value ||= items[0].path.split("/")[0];
  }
  renderSelection();
}

function addInputFiles(input) {
  addItems([...input.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
  input.value = "";
}

// Returns an item for each file in or below the FileSystemEntry `entry`.
async function listEntryItems(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = entry.createReader();
  const itemLists = [];
  // readEntries returns at most 100 entries per call, and none at the end.
  while (true) {
    const children = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (children.length === 0) return itemLists.flat();
    itemLists.push(...(await Promise.all(children.map(listEntryItems))));
  }
}

// Posts the form with the extra [name, value] `fields`, and resolves to the JSON response.
// It uses XMLHttpRequest because fetch does not report upload progress. `onProgress` receives a fraction.
function postForm(fields, onProgress = () => {}) {
  const body = new FormData(form);
  body.append("upload", uploadId);
  for (const [name, value] of fields) body.append(name, value);
  const request = new XMLHttpRequest();
  request.open("POST", location.href);
  request.responseType = "json";
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      if (request.response?.upload) {
        resolve(request.response);
      } else {
        reject(new Error(request.response?.error ?? "The upload was interrupted. Press Upload to resume."));
      }
    };
    request.send(body);
  });
}

function getNextBatch() {
  const batch = selectedItems.slice(uploadedCount, uploadedCount + MAX_FILES_PER_REQUEST);
  while (batch.length > 1 && sumBytes(batch) > MAX_BYTES_PER_REQUEST) batch.pop();
  return batch;
}

async function uploadPendingItems() {
  const totalBytes = sumBytes(selectedItems);
  while (uploadedCount < selectedItems.length) {
    const batch = getNextBatch();
    const previousBytes = sumBytes(selectedItems.slice(0, uploadedCount));
    const fields = batch.flatMap(({ path, file }) => [["files", file], ["paths", path]]);
    const response = await postForm(fields, (fraction) => {
      const uploadedBytes = previousBytes + fraction * sumBytes(batch);
      progressBar.value = totalBytes > 0 ? uploadedBytes / totalBytes : 0;
      progressText.textContent = `${formatMegabytes(uploadedBytes)} of ${formatMegabytes(totalBytes)}`;
    });
    uploadId = response.upload;
    uploadedCount += batch.length;
  }
}

async function submitUpload(event) {
  event.preventDefault();
  isUploading = true;
  isCancelled = false;
  errorMessage.hidden = true;
  progressBar.hidden = false;
  renderSelection();
  try {
    await uploadPendingItems();
    if (isCancelled) return;
    cancelLink.hidden = true;
    const { url } = await postForm([["start", ""]]);
    // Reset before navigating, or the beforeunload listener would ask for confirmation.
    isUploading = false;
    location.assign(url);
  } catch (error) {
    isUploading = false;
    if (isCancelled) return;
    cancelLink.hidden = false;
    showError(error);
    renderSelection();
  }
}

function handleDrop(event) {
  event.preventDefault();
  dropZone.classList.remove("over");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  Promise.all(entries.map(listEntryItems)).then((itemLists) => addItems(itemLists.flat()), showError);
}

form.addEventListener("submit", submitUpload);
for (const input of form.querySelectorAll("[type=file]")) {
  input.addEventListener("change", () => addInputFiles(input));
  // Files may have been selected before this script loaded.
  addInputFiles(input);
}
clearButton.addEventListener("click", () => location.reload());
cancelLink.addEventListener("click", (event) => {
  event.preventDefault();
  isCancelled = true;
  // Replacing the history entry keeps the Back button from restoring a page with a stalled upload.
  location.replace(cancelLink.href);
});
window.addEventListener("beforeunload", (event) => {
  if (isUploading && !isCancelled) event.preventDefault();
});
// Listen on the window, because the browser would open a file that is dropped outside the drop zone.
window.addEventListener("dragover", (event) => {
  event.preventDefault();
  dropZone.classList.add("over");
});
window.addEventListener("dragleave", () => dropZone.classList.remove("over"));
window.addEventListener("drop", handleDrop);
