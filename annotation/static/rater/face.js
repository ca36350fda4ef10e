// Loading and displaying faces.
import { readStorage, writeStorage } from "./outbox.js";
import { createElement, getElement, sleep, texts } from "./page.js";

const IMAGE_RETRY_MS = 1500;
const FIXATION_MS = 500;

let presentationCount = 0;

const waitForFrame = () => new Promise(requestAnimationFrame);
const showMessage = (text, className = "") => getElement("face").replaceChildren(createElement("p", { className }, text));

// Returns the trial's img element, which starts loading on the first call and retries until it is evicted.
export function preloadImage(trial) {
  if (trial.image) return trial.image;
  const image = createElement("img", { alt: texts.image, draggable: false });
  image.onerror = async () => {
    await sleep(IMAGE_RETRY_MS);
    if (trial.image === image) image.src = `${trial.image_url}?retry=${Date.now()}`;
  };
  image.src = trial.image_url;
  return (trial.image = image);
}

export const cancelPresentation = () => ++presentationCount;

// Displays the trial's face, for `exposureMs` and only once if that is set.
// Calls `onState` with "loading", "exposing" and "ready", as far as they apply.
export async function presentFace(trial, exposureMs, onState) {
  const presentation = cancelPresentation();
  const isCancelled = () => presentation !== presentationCount;
  const wasExposed = trial.wasExposed || readStorage("exposed", trial) || (trial.revision && trial.skip !== "not_loaded");
  if (exposureMs && wasExposed) {
    showMessage(texts.face_hidden);
    return onState("ready");
  }
  const image = preloadImage(trial);
  if (!image.complete || !image.naturalWidth) {
    showMessage(texts.loading);
    onState("loading");
    await new Promise((resolve) => image.addEventListener("load", resolve));
    if (isCancelled()) return;
  }
  if (!exposureMs) {
    getElement("face").replaceChildren(image);
    return onState("ready");
  }
  showMessage("+", "fixation");
  onState("exposing");
  await Promise.allSettled([image.decode(), sleep(FIXATION_MS)]);
  // A hidden tab gets no frames, so the exposure waits until the tab is visible.
  const onset = await waitForFrame();
  if (isCancelled()) return;
  trial.wasExposed = true;
  writeStorage("exposed", trial, true);
  getElement("face").replaceChildren(image);
  // Stops at the frame that is nearest to `exposureMs`.
  for (let time = onset, frameMs = 0; time - onset + frameMs / 2 < exposureMs; time += frameMs) frameMs = (await waitForFrame()) - time;
  if (isCancelled()) return;
  showMessage(texts.face_hidden);
  onState("ready");
}
