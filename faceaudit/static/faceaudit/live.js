// Polls the current URL and replaces each [data-live] element with the element of the same id in the response.
const MIN_POLL_INTERVAL_MS = 1500;
// The interval grows by this multiple of the last request's duration, so a slow page is polled less often.
const BACKOFF_FACTOR = 5;

async function refreshLiveElements() {
  const startTime = performance.now();
  const liveElements = document.querySelectorAll("[data-live]");
  if (liveElements.length > 0 && !document.hidden) {
    try {
      const response = await fetch(location.href);
      const updatedDocument = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const element of liveElements) {
        const replacement = updatedDocument.getElementById(element.id);
        if (replacement && !replacement.isEqualNode(element)) element.replaceWith(replacement);
      }
    } catch {
      // The server is unreachable. The next poll retries.
    }
  }
  const elapsedMs = performance.now() - startTime;
  setTimeout(refreshLiveElements, MIN_POLL_INTERVAL_MS + BACKOFF_FACTOR * elapsedMs);
}

setTimeout(refreshLiveElements, MIN_POLL_INTERVAL_MS);
