// The sequence of trials: displaying each, and saving its answers.
import { cancelPresentation, preloadImage, presentFace } from "./face.js";
import { enqueueAnswer, enqueueStoredAnswers, getStorageKey, readStorage, writeStorage } from "./outbox.js";
import { createQuestionFieldset, focusQuestion, getFieldsets, isAnswered, readAnswers } from "./questions.js";
import { formatText, getElement, showSection, texts } from "./page.js";

const PRELOAD_COUNT = 4;
const PRACTICE_INDEX = -1;
const ESTIMATED_MS_PER_QUESTION = 2500;

const form = getElement("rating");
const practiceTrial = { isPractice: true, image_url: getElement("face").dataset.practice, answers: {} };

let session;
let trials = [];
let onComplete;
let clockOffsetMs;
let trialIndex = PRACTICE_INDEX;
// The start of the response time, from performance.now(). Null until the questions are enabled.
let timerStart = null;
// The reason for skipping the current trial, while its attention check awaits an answer.
let pendingSkip = null;

const getCurrentTrial = () => trials[trialIndex] ?? practiceTrial;
const isUnanswered = (trial) => trial.revision === null;
const getQuestions = ({ question_key }) => session.questions.filter(({ key }) => !question_key || key === question_key);
const findMissingIndex = () => getFieldsets(form).findIndex((fieldset) => fieldset.question.required && !isAnswered(fieldset));

// Calls `completionCallback` once every trial is answered.
export function startTrials(data, completionCallback) {
  session = data;
  trials = data.trials;
  onComplete = completionCallback;
  clockOffsetMs = data.server_time_ms - Date.now();
  practiceTrial.question_key = trials[0]?.question_key;
  enqueueStoredAnswers(trials);
  if (trials.some((trial) => !isUnanswered(trial) || readStorage("draft", trial))) return showNextStep();
  [practiceTrial, ...trials.slice(0, PRELOAD_COUNT)].forEach(preloadImage);
  showSection("instructions");
}

function showNextStep() {
  const index = trials.findIndex(isUnanswered);
  if (index >= 0) advanceToTrial(index);
  else onComplete();
}

// Introduces the block, if the trial at `index` starts one of several.
function advanceToTrial(index) {
  const trial = trials[index];
  const blockKeys = [...new Set(trials.map(({ question_key }) => question_key))];
  if (blockKeys.length < 2 || trial.question_key === trials[index - 1]?.question_key) return showTrial(index);
  getElement("block-heading").textContent = formatText(texts.block_number, blockKeys.indexOf(trial.question_key) + 1, blockKeys.length);
  getElement("block-prompt").textContent = getQuestions(trial)[0].prompt;
  getElement("start-block").onclick = () => showTrial(index);
  showSection("block");
}

function estimateMinutesRemaining() {
  const durations = trials.map((trial) => trial.ms).filter(Boolean).sort((a, b) => a - b);
  const msPerTrial = durations.length >= 2 ? durations[(durations.length - 1) >> 1] : ESTIMATED_MS_PER_QUESTION * getQuestions(practiceTrial).length;
  return Math.max(1, Math.round(((msPerTrial + session.exposure_ms) * trials.filter(isUnanswered).length) / 60000));
}

function setFaceState(state) {
  const isReady = state === "ready";
  form.className = state;
  for (const control of [...getFieldsets(form), getElement("next"), form.querySelector("[value=no_face]")]) control.disabled = !isReady;
  getElement("stage").querySelector("button").disabled = state === "exposing";
  timerStart = isReady ? performance.now() : null;
  if (isReady && !form.hidden) focusQuestion(form, 0);
}

// With `skip`, displays only the trial's attention check.
function showTrial(index, skip = null) {
  trialIndex = index;
  pendingSkip = skip;
  const trial = getCurrentTrial();
  const questions = skip ? [] : getQuestions(trial);
  if (trial.question) questions.splice(trial.question.position, 0, trial.question);
  const answers = readStorage("draft", trial) ?? trial.answers;
  getElement("questions").replaceChildren(...questions.map((question) => createQuestionFieldset(question, answers)));
  const block = trials.filter(({ question_key }) => question_key === trial.question_key);
  const isLastStep = index === trials.length - 1 && !session.about_questions.length;
  getElement("trial-heading").textContent = trial.isPractice ? texts.practice : formatText(texts.face_number, block.indexOf(trial) + 1, block.length);
  getElement("time-remaining").textContent = formatText(texts.minutes_left, estimateMinutesRemaining());
  Object.assign(getElement("progress"), { max: trials.length, value: Math.max(index, 0) });
  getElement("practice-note").hidden = !trial.isPractice;
  getElement("skipped-note").hidden = !trial.skip || skip;
  getElement("before-skip-note").hidden = !skip;
  getElement("skip-buttons").hidden = trial.isPractice || skip;
  getElement("back").disabled = !skip && block.indexOf(trial) <= 0;
  getElement("next").textContent = texts[trial.isPractice ? "start" : isLastStep ? "finish" : "next"];
  showSection("rating");
  if (skip) {
    cancelPresentation();
    getElement("face").replaceChildren();
    return setFaceState("ready");
  }
  presentFace(trial, session.exposure_ms, setFaceState);
  trials.forEach((otherTrial, otherIndex) => {
    if (otherIndex >= index - 1 && otherIndex <= index + PRELOAD_COUNT) preloadImage(otherTrial);
    else delete otherTrial.image;
  });
}

// Independent of key order, and of whether the points of a scale are numbers or strings.
const serializeAnswers = (answers) => JSON.stringify(Object.entries(answers).map(String).sort());

function saveAnswer(answers, skip) {
  const trial = getCurrentTrial();
  const hasChanged = isUnanswered(trial) || skip !== trial.skip || serializeAnswers(answers) !== serializeAnswers(trial.answers);
  if (!trial.isPractice && hasChanged) {
    let ms = trial.ms ?? 0;
    if (timerStart !== null) {
      ms += Math.round(performance.now() - timerStart);
      timerStart = performance.now();
    }
    // The server's time orders answers from two tabs or devices, whose counters would be equal.
    const update = { answers, skip, ms, revision: Math.max(trial.revision + 1, Date.now() + clockOffsetMs) };
    writeStorage("answer", trial, update);
    enqueueAnswer(trial, update);
  }
  writeStorage("draft", trial, null);
}

function submitTrial(answers, skip = null) {
  cancelPresentation();
  saveAnswer(answers, skip);
  if (trialIndex + 1 < trials.length) advanceToTrial(trialIndex + 1);
  else showNextStep();
}

// Returns the answer to the attention check, which a skip keeps, and whether any other question is answered.
function splitAnswers() {
  const { attention, ...others } = readAnswers(form);
  return [attention ? { attention } : {}, Object.keys(others).length > 0];
}

getElement("show-instructions").onclick = () => {
  cancelPresentation();
  showSection("instructions");
};
getElement("continue").onclick = () => {
  if (!getFieldsets(form).length) return showTrial(PRACTICE_INDEX);
  showSection("rating");
  if (form.className === "ready") focusQuestion(form, 0);
  else presentFace(getCurrentTrial(), session.exposure_ms, setFaceState);
};
getElement("back").onclick = () => showTrial(pendingSkip ? trialIndex : trialIndex - 1);
getElement("skip-buttons").onclick = ({ target: { value: skip } }) => {
  const [check, hasAnswers] = splitAnswers();
  if (!skip || (hasAnswers && !confirm(texts.confirm_skip))) return;
  if (getCurrentTrial().question && !check.attention) showTrial(trialIndex, skip);
  else submitTrial(check, skip);
};
form.oninput = () => {
  const trial = getCurrentTrial();
  if (pendingSkip) return;
  // A correction is saved immediately, because the rater may never submit this trial again.
  if (!trial.isPractice && !isUnanswered(trial) && findMissingIndex() < 0) saveAnswer(readAnswers(form), null);
  else writeStorage("draft", trial, readAnswers(form));
};
form.onsubmit = (event) => {
  event.preventDefault();
  if (form.className !== "ready") return;
  const { skip, question } = getCurrentTrial();
  const [check, hasAnswers] = splitAnswers();
  if (!pendingSkip && skip && !hasAnswers && (!question || check.attention)) return submitTrial(check, skip);
  const missingIndex = findMissingIndex();
  if (missingIndex < 0) return submitTrial(readAnswers(form), pendingSkip);
  getFieldsets(form)[missingIndex].querySelector(".missing").hidden = false;
  focusQuestion(form, missingIndex);
};
getElement("questions").onclick = ({ detail, target }) => {
  // Only a pointer advances the focus here. Arrow keys also dispatch clicks, whose `detail` is 0.
  const fieldset = target.closest(".question");
  if (!detail || target.type !== "radio") return;
  // The click precedes the input event, which reveals the write-in.
  if (target.value !== fieldset.question.write_in) focusQuestion(form, getFieldsets(form).indexOf(fieldset) + 1);
};
// Fires when another tab answers a trial.
addEventListener("storage", ({ key, newValue }) => {
  const trial = trials.find((candidate) => getStorageKey("answer", candidate) === key);
  if (!trial || !newValue) return;
  enqueueAnswer(trial, JSON.parse(newValue));
  if (trial !== getCurrentTrial() || form.hidden) return;
  const unansweredIndex = trials.findIndex(isUnanswered);
  showTrial(unansweredIndex >= 0 ? unansweredIndex : trialIndex);
});
