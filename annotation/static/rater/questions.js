// Rendering questions, and reading and writing their answers.
import { createElement, texts } from "./page.js";

const MIN_DRAG_PX = 8;

export const getFieldsets = (form) => [...form.querySelectorAll(".question")];
export const findVisibleWriteIn = (fieldset) => fieldset.querySelector(".write-in:not([hidden])");
const createHint = (...children) => createElement("p", { className: "hint" }, ...children);
const createTextInput = (key, ariaLabel, properties) => createElement("input", { type: "text", key, maxLength: 500, ariaLabel, ...properties });

function createOption({ key, kind, colours }, { value, label }, index) {
  const shortcut = String(kind === "scale" ? value : index + 1);
  // An input's name becomes a property of its form, so a bare key such as "id" would hide the form's own.
  const input = createElement("input", { type: "radio", name: `answer:${key}`, key, value, shortcut });
  const swatch = colours[index] && createElement("span", { className: "swatch" });
  if (swatch) swatch.style.background = colours[index];
  const hint = kind === "choice" && createElement("kbd", { ariaHidden: "true" }, shortcut);
  return createElement("label", {}, input, hint, swatch, label);
}

// A range input always has a value, so the answer is in a hidden input. The track handles the pointer itself:
// iOS ignores a tap beside the thumb, and a scroll that starts on the track must not answer.
function createSlider(fieldset) {
  const { key, prompt, low, high } = fieldset.question;
  const range = createElement("input", { type: "range", min: low, max: high, ariaLabel: prompt });
  const track = createElement("div", { className: "track" }, range);
  const selectPosition = ({ clientX }) => {
    const { left, width, height } = range.getBoundingClientRect();
    range.value = low + ((high - low) * (clientX - left - height / 2)) / (width - height);
    if (!fieldset.disabled) setAnswer(fieldset, range.value);
    range.focus({ preventScroll: true });
  };
  let start = null;
  track.onclick = selectPosition;
  track.onpointerdown = (event) => {
    start = event;
    track.setPointerCapture(event.pointerId);
  };
  track.onpointermove = (event) => {
    if (!start) return;
    // A slanted scroll also fires this event, before the browser cancels the pointer.
    start.isDrag ||= Math.abs(event.x - start.x) > Math.max(MIN_DRAG_PX, Math.abs(event.y - start.y));
    if (start.isDrag) selectPosition(event);
  };
  track.onlostpointercapture = () => (start = null);
  const answer = createElement("input", { type: "hidden", key });
  range.oninput = () => (answer.value = range.value);
  return createElement("div", { className: "slider" }, track, answer, createElement("b", { ariaHidden: "true" }));
}

// `answers` has the initial values, by key.
export function createQuestionFieldset(question, answers = {}) {
  const { key, kind, required, colours } = question;
  const fieldset = createElement("fieldset", { className: "question", tabIndex: -1, question });
  const optionalMarker = !required && createElement("span", { className: "optional" }, ` ${texts.optional}`);
  fieldset.append(createElement("legend", {}, question.prompt, optionalMarker));
  if (question.help) fieldset.append(createHint(question.help));
  if (kind === "text") {
    fieldset.append(createTextInput(key, question.prompt));
  } else if (question.slider) {
    fieldset.append(createSlider(fieldset));
  } else {
    const options = question.options.map((option, index) => createOption(question, option, index));
    fieldset.append(createElement("div", { className: `options ${kind}${colours.length ? " swatches" : ""}` }, ...options));
  }
  if (kind === "scale") {
    const ends = ["low", "high"].map((end) => createHint(question[`${end}_label`] && `${question[end]} = ${question[`${end}_label`]}`));
    fieldset.append(createElement("div", { className: "ends" }, ...ends));
  }
  if (question.write_in) fieldset.append(createTextInput(question.text_key, texts.specify, { placeholder: texts.specify, className: "write-in" }));
  if (!required && kind !== "text") {
    const onclick = () => {
      setAnswer(fieldset, "");
      fieldset.focus();
    };
    fieldset.append(createElement("button", { type: "button", className: "quiet clear", onclick }, texts.clear));
  }
  fieldset.append(createElement("p", { className: "missing", role: "alert" }, texts.missing));
  fieldset.oninput = () => updateFieldset(fieldset);
  writeInputs(fieldset, (key) => (Object.hasOwn(answers, key) ? String(answers[key]) : ""));
  updateFieldset(fieldset);
  return fieldset;
}

const getInputs = (element) => [...element.querySelectorAll("input:not([type=range])")];

function writeInputs(fieldset, getValue) {
  for (const input of getInputs(fieldset)) {
    if (input.type === "radio") input.checked = input.value === getValue(input.key);
    else input.value = getValue(input.key) ?? input.value;
  }
}

// An empty `value` clears the answer.
export function setAnswer(fieldset, value) {
  writeInputs(fieldset, (key) => (key === fieldset.question.key ? value : null));
  fieldset.dispatchEvent(new Event("input", { bubbles: true }));
}

export function readAnswers(element) {
  const inputs = getInputs(element).filter((input) => (input.type === "radio" ? input.checked : !input.hidden && input.value.trim()));
  return Object.fromEntries(inputs.map((input) => [input.key, input.value]));
}

export const isAnswered = (fieldset) => Object.keys(readAnswers(fieldset)).length > 0;

function updateFieldset(fieldset) {
  fieldset.querySelector(".missing").hidden = true;
  const writeIn = fieldset.querySelector(".write-in");
  if (writeIn) writeIn.hidden = fieldset.querySelector(":checked")?.value !== fieldset.question.write_in;
  fieldset.classList.toggle("answered", isAnswered(fieldset));
  if (!fieldset.question.slider) return;
  const [range, { value }, label] = fieldset.querySelectorAll("input, b");
  range.value = value;
  range.ariaValueText = label.textContent = value || texts.no_answer;
}

// Focuses the question at `index`, or the submit button if `index` is past the last question.
// The fieldset takes the focus, because a focus ring around an option would suggest that answer.
export function focusQuestion(form, index) {
  const target = getFieldsets(form)[index] ?? form.querySelector(".primary");
  (target.querySelector("[type=text]:not(.write-in), [type=range]") ?? target).focus({ preventScroll: true });
  target.scrollIntoView({ block: "nearest" });
}
