// The review gallery: keyboard navigation, and the dialog that records a decision with its reason.
const gallery = document.getElementById("gallery");
const dialog = document.getElementById("dialog");
const errorMessage = document.getElementById("decision-error");
const form = dialog.querySelector("form");
// The last reason for each action ("remove" or "restore"), which prefills the dialog.
const lastReasons = {};
let selectedCard = null;

function openDecisionDialog(card) {
  selectedCard = card;
  const action = card.querySelector("button").value;
  form.elements.action.value = action;
  form.elements.reason.value = lastReasons[action] ?? "";
  document.getElementById("reason-prompt").textContent = `Why ${action} ${card.ariaLabel}?`;
  errorMessage.hidden = true;
  dialog.showModal();
  form.elements.reason.select();
}

// Resolves to null after a network error, or after the redirect of an expired login.
function postDecision() {
  // The query string selects the filters whose counts the response updates.
  const url = selectedCard.dataset.url + location.search;
  return fetch(url, { method: "POST", body: new FormData(form), redirect: "error" }).catch(() => null);
}

// Replaces each element of the page that has the ID of a top-level element of `html`.
function replaceFragments(html) {
  const fragments = [...new DOMParser().parseFromString(html, "text/html").body.children];
  for (const fragment of fragments) document.getElementById(fragment.id).replaceWith(fragment);
}

async function handleSubmit(event) {
  event.preventDefault();
  const response = await postDecision();
  if (!response?.ok) {
    errorMessage.textContent = response?.status === 400 ? await response.text() : "This was not saved. Reload the page.";
    errorMessage.hidden = false;
    return;
  }
  lastReasons[form.elements.action.value] = form.elements.reason.value;
  const html = await response.text();
  dialog.close();
  replaceFragments(html);
  document.getElementById(selectedCard.id).focus();
}

// Returns the change in card index for an arrow key, and undefined for any other key.
function getIndexOffset(key) {
  const columnCount = getComputedStyle(gallery).gridTemplateColumns.split(" ").length;
  return { arrowleft: -1, arrowright: 1, arrowup: -columnCount, arrowdown: columnCount }[key];
}

function handleKeyDown(event) {
  if (dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  const focusedCard = event.target.closest("article");
  const key = event.key.toLowerCase();
  const indexOffset = getIndexOffset(key);
  if (indexOffset) {
    const cards = [...gallery.children];
    const index = focusedCard ? cards.indexOf(focusedCard) + indexOffset : 0;
    cards[index]?.focus();
  } else if (key === "x" && focusedCard) {
    openDecisionDialog(focusedCard);
  } else if (key === "enter" && focusedCard) {
    focusedCard.querySelector("a")?.click();
  } else if (key === "n") {
    document.getElementById("next")?.click();
  } else if (key === "p") {
    document.getElementById("previous")?.click();
  } else {
    return;
  }
  event.preventDefault();
}

form.addEventListener("submit", handleSubmit);
document.getElementById("cancel").addEventListener("click", () => dialog.close());
gallery.addEventListener("click", (event) => {
  if (event.target.matches("button")) openDecisionDialog(event.target.closest("article"));
});
addEventListener("keydown", handleKeyDown);
gallery.firstElementChild?.focus({ preventScroll: true });
