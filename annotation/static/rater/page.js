// The page's settings, texts and sections.
export const getElement = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const setup = JSON.parse(getElement("setup").textContent);
export const texts = JSON.parse(getElement("texts").textContent);
export const formatText = (text, number, count) => text.replaceAll("{number}", number).replaceAll("{count}", count);

// Falsy children are omitted.
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function showSection(id) {
  // Only a reload leaves the notice of a refused answer.
  if (!getElement("refused").hidden) return;
  for (const section of document.querySelectorAll("main > section, main > form")) section.hidden = section.id !== id;
  scrollTo(0, 0);
  getElement(id).querySelector("h1[tabindex]")?.focus();
  dispatchEvent(new Event("sectionchange"));
}

// An empty message hides the banner.
export function showError(message) {
  getElement("error").textContent = message;
  getElement("error").hidden = !message;
}
