// Short ways to find and make elements.
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (least, x, most) => Math.max(least, Math.min(most, x));
const keysIn = (text = "") => text.split(" ").filter(Boolean).map(Number);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const fontSize = (element) => parseFloat(getComputedStyle(element).fontSize);

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const button = (id, text, onclick) => make("button", { id, onclick }, text);
const section = (...children) => make("section", {}, ...children);
const sentence = (...children) => make("p", { className: "sentence" }, ...children);
const buttonRow = (...children) => make("div", { className: "row" }, ...children);
