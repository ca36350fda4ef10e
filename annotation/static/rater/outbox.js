// Requests. An answer is written to localStorage first, and removed once the server has acknowledged it.
import { getElement, setup, showError, showSection, sleep, texts } from "./page.js";

const REQUEST_TIMEOUT_MS = 20000;
const INITIAL_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 3000;

// {trial: its latest unacknowledged request body}
const outbox = new Map();
export let flushPromise = null;

// Retries with exponential backoff until the response is a success or an application error (400, 404 or 409).
export async function requestWithRetry(method, path, body) {
  // The researcher's preview embeds its session.
  if (setup.session) return { ok: true, data: path === "start/" ? setup.session : {} };
  for (let attempt = 0; ; attempt++) {
    try {
      const csrfToken = document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1];
      const signal = AbortSignal.timeout?.(REQUEST_TIMEOUT_MS);
      const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken, "X-Rater": setup.rater };
      const response = await fetch(setup.base + path, { method, headers, signal, body: JSON.stringify(body) });
      if (response.ok || [400, 404, 409].includes(response.status)) {
        const data = await response.json();
        showError("");
        return { ok: response.ok, data };
      }
      // The cookies were deleted or replaced. The resume link restores them.
      if (response.status === 403) await fetch(`${setup.base}?${setup.link}`, { signal });
    } catch {
      // The browser is offline, or the server is restarting.
    }
    if (attempt > 0) showError(navigator.cookieEnabled ? texts.offline : texts.needs_cookies);
    await sleep(Math.min(MAX_BACKOFF_MS, INITIAL_BACKOFF_MS * 2 ** attempt) * (0.5 + Math.random()));
  }
}

// `kind` is "answer" (unacknowledged), "draft" (not submitted) or "exposed".
export const getStorageKey = (kind, trial) => `faceaudit:${setup.base}:${setup.rater}:${kind}:${trial.id}`;

export function readStorage(kind, trial) {
  try {
    return JSON.parse(localStorage.getItem(getStorageKey(kind, trial)));
  } catch {
    return null;
  }
}

// A null value deletes the item.
export function writeStorage(kind, trial, value) {
  if (setup.preview || trial.isPractice) return;
  try {
    if (value) localStorage.setItem(getStorageKey(kind, trial), JSON.stringify(value));
    else localStorage.removeItem(getStorageKey(kind, trial));
  } catch {
    // Storage is disabled or full. Only the beforeunload warning protects the answer.
  }
}

export function enqueueAnswer(trial, update) {
  Object.assign(trial, update);
  outbox.set(trial, update);
  getElement("save-status").textContent = texts.saving;
  flushPromise ??= flushOutbox().finally(() => (flushPromise = null));
}

async function flushOutbox() {
  while (outbox.size) {
    const [trial, update] = outbox.entries().next().value;
    const { ok, data } = await requestWithRetry("PUT", `trials/${trial.id}/`, update);
    // A newer answer may have been enqueued during the request.
    if (outbox.get(trial) === update) outbox.delete(trial);
    if (readStorage("answer", trial)?.revision === update.revision) writeStorage("answer", trial, null);
    if (!ok || data.revision > trial.revision) {
      if (data.error === "invalid") writeStorage("draft", trial, update.answers);
      showSection("refused");
      // Send nothing more until the page is reloaded.
      await new Promise(() => {});
    }
  }
  getElement("save-status").textContent = setup.preview ? "" : texts.saved;
}

export function enqueueStoredAnswers(trials) {
  for (const trial of trials) {
    const update = readStorage("answer", trial);
    if (!update) continue;
    if (trial.revision === null || update.revision > trial.revision) enqueueAnswer(trial, update);
    else writeStorage("answer", trial, null);
  }
}

addEventListener("beforeunload", (event) => {
  if ([...outbox.keys()].some((trial) => !readStorage("answer", trial))) event.preventDefault();
});
