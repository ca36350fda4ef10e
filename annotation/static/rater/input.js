// Keyboard shortcuts, and the guard against double taps.
import { findVisibleWriteIn, focusQuestion, getFieldsets, isAnswered, setAnswer } from "./questions.js";

const DOUBLE_TAP_MS = 600;
const DOUBLE_TAP_PX = 48;

// The start of a number that further digits may extend, as the 1 of 10, and its question.
let pending = null;
let lastTap = null;

// Returns the index of the focused question, or else the first unanswered one. The question count means the buttons.
function getActiveIndex(fieldsets) {
  const { activeElement } = document;
  let index = fieldsets.findIndex((fieldset) => fieldset.contains(activeElement));
  if (index < 0 && activeElement.tagName !== "BUTTON") index = fieldsets.findIndex((fieldset) => !isAnswered(fieldset));
  return index < 0 ? fieldsets.length : index;
}

// Returns {what is typed: the answer}.
function getShortcuts(fieldset) {
  const { slider, low, high } = fieldset.question;
  if (slider) return new Map(Array.from({ length: high - low + 1 }, (_, index) => [`${low + index}`, `${low + index}`]));
  return new Map([...fieldset.querySelectorAll("[type=radio]")].map((input) => [input.shortcut, input.value]));
}

// Focuses the question's write-in, or else the next question.
function leaveQuestion(form, fieldset) {
  const writeIn = findVisibleWriteIn(fieldset);
  if (writeIn) writeIn.focus();
  else focusQuestion(form, getFieldsets(form).indexOf(fieldset) + 1);
}

// Returns true if `character` is left for a text input.
function typeCharacter(form, fieldset, character, prefix = "") {
  if (!fieldset || fieldset.disabled) return;
  const text = prefix + character;
  const shortcuts = getShortcuts(fieldset);
  const isExtensible = [...shortcuts.keys()].some((shortcut) => shortcut !== text && shortcut.startsWith(text));
  if (shortcuts.has(text) || isExtensible) {
    setAnswer(fieldset, shortcuts.get(text) ?? "");
    // A slider always waits for Enter, so that 5 and 55 are typed alike.
    if (isExtensible || fieldset.question.slider) pending = { fieldset, text };
    else leaveQuestion(form, fieldset);
  } else if (prefix && (fieldset.question.slider || !shortcuts.has(prefix))) {
    pending = { fieldset, text: prefix };
  } else if (prefix) {
    // `prefix` was the whole answer, so `character` belongs to the next question.
    leaveQuestion(form, fieldset);
    return document.activeElement.type === "text" || typeCharacter(form, document.activeElement.closest(".question"), character);
  }
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const form = document.querySelector("main > form:not([hidden])");
  // Enter also confirms a conversion in an input method editor, for which Safari reports only the key code.
  if (!form || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.keyCode === 229 || key === "Shift") return;
  const fieldsets = getFieldsets(form);
  const index = getActiveIndex(fieldsets);
  const fieldset = fieldsets[index];
  const prefix = pending && pending.fieldset === fieldset ? pending.text : "";
  const isShortcut = target.type !== "text" && /^([\d-]|Backspace)$/.test(key);
  // Auto-repeat is ignored, so that holding a key cannot answer a whole trial.
  if (event.repeat && (isShortcut || key === "Enter")) return event.preventDefault();
  pending = lastTap = null;
  if (key === "Enter" && target.matches("input, fieldset")) {
    const isEntryComplete = target.type === "text" || ((prefix || target.type === "range") && index < fieldsets.length - 1);
    if (prefix && findVisibleWriteIn(fieldset)) leaveQuestion(form, fieldset);
    else if (isEntryComplete) focusQuestion(form, index + 1);
    else form.requestSubmit();
  } else if (!isShortcut) {
    return;
  } else if (key !== "Backspace") {
    if (typeCharacter(form, fieldset, key, prefix)) return;
  } else if (prefix) {
    setAnswer(fieldset, "");
  } else if (index > 0) {
    focusQuestion(form, index - 1);
  } else {
    form.querySelector("#back")?.click();
  }
  event.preventDefault();
});

// The second tap of a double tap is discarded if the page has since moved or changed under the finger.
function discardRepeatedTap(event) {
  // A click from the keyboard or a screen reader has no `detail`.
  if (!event.detail) return;
  const { clientX: x, clientY: y, timeStamp: time } = event;
  const isRepeated = lastTap && time - lastTap.time < DOUBLE_TAP_MS && Math.hypot(x - lastTap.x, y - lastTap.y) < DOUBLE_TAP_PX;
  if (isRepeated && document.elementFromPoint(lastTap.x, lastTap.y) !== lastTap.element) {
    event.preventDefault();
    event.stopPropagation();
    lastTap.time = time;
  } else if (event.type === "click") {
    pending = null;
    lastTap = { x, y, time, element: document.elementFromPoint(x, y) };
  }
}

// A mousedown would move the focus.
for (const type of ["mousedown", "click"]) addEventListener(type, discardRepeatedTap, true);
addEventListener("sectionchange", () => {
  if (lastTap) lastTap.element = undefined;
});
