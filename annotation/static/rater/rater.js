// A rater's session, from consent to the completion code.
import "./input.js";
import { enqueueStoredAnswers, flushPromise, requestWithRetry } from "./outbox.js";
import { getElement, setup, showSection } from "./page.js";
import { createQuestionFieldset, readAnswers } from "./questions.js";
import { startTrials } from "./trials.js";

const READING_MS_PER_WORD = 250;
// Chinese and Japanese have no spaces, and about two characters in a word.
const WORD_PATTERN = /[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+/g;

function setEntryDisabled(isDisabled) {
  for (const button of document.querySelectorAll("#consent button, #resume button")) button.disabled = isDisabled;
}

// If the request is refused, the page reloads so that the server renders the reason.
async function postOrReload(path, body) {
  setEntryDisabled(true);
  const { ok, data } = await requestWithRetry("POST", path, body);
  return ok ? data : new Promise(() => location.reload());
}

const fetchSession = () => postOrReload("start/", { consent: true, consent_version: setup.consentVersion });

async function startSession() {
  const session = await fetchSession();
  startTrials(session, () => {
    if (!session.about_questions.length) return finishSession();
    getElement("about-questions").replaceChildren(...session.about_questions.map((question) => createQuestionFieldset(question)));
    showSection("about");
  });
}

async function startNextPerson() {
  // The previous person's unsent answers can be sent only with their cookie.
  if (Object.keys(localStorage).some((key) => key.includes(`:${setup.rater}:answer:`))) {
    enqueueStoredAnswers((await fetchSession()).trials);
    await flushPromise;
  }
  location.replace("?next-person");
}

async function finishSession() {
  showSection("saving");
  await flushPromise;
  const { completion_url: url } = await postOrReload("finish/", { about: readAnswers(getElement("about")) });
  showSection("done");
  if (!url) return;
  getElement("completion-code").textContent = new URL(url).searchParams.get("cc");
  getElement("completion-link").href = url;
  getElement("completion").hidden = false;
  // The platform times the submission until the rater returns, so redirect once they have had time to read.
  const wordCount = getElement("done").innerText.match(WORD_PATTERN).length;
  const redirectTimer = setTimeout(() => location.assign(url), READING_MS_PER_WORD * wordCount);
  getElement("cancel-redirect").onclick = ({ target }) => {
    clearTimeout(redirectTimer);
    getElement("countdown").hidden = target.hidden = true;
  };
}

getElement("agree").onclick = startSession;
getElement("decline").onclick = async () => {
  const { completion_url: url } = await postOrReload("start/", { consent: false });
  showSection("declined");
  if (url) location.assign(url);
};
getElement("reload").onclick = () => location.reload();
getElement("about").onsubmit = (event) => {
  event.preventDefault();
  finishSession();
};
if (setup.confirmResume) {
  getElement("same-person").onclick = startSession;
  getElement("next-person").onclick = startNextPerson;
}
if (setup.started && !setup.confirmResume) startSession();
else setEntryDisabled(false);
