// The lab's state, and what each control does to it. Python works out all that is shown.
import { ask } from "./engine.js";
import { addressOf, stateIn } from "./address.js";
import { display } from "./display.js";
import { $, all, make } from "./dom.js";
import { addChoices, showFields, showMistake } from "./form.js";

const TICK = 50; // milliseconds between two pictures of a run
const OF_THE_VIEW = /^(kind|notation|formula|epochs|(let|x|t)\..*)$/; // these start no new run
const NEW_WEIGHTS = ["task", "sizes", "activation", "output", "loss", "start", "seed", "biases"];

let catalogue; // the defaults, choices and lessons
let state; // as in the address. Its `fields` leave out the defaults
let answer = null, updateAt = null; // what is on the screen
let playing = false, asking = false, askAgain = false, lastEdited = null;

const fields = () => ({ ...catalogue.defaults, ...state.fields });
const lesson = () => (Object.hasOwn(catalogue.lessons, state.lesson) && state.run < 2 ? catalogue.lessons[state.lesson] : null);
const runsOf = ({ runs }) => [runs[state.run], runs[1 - state.run]];

function notify(text = "", ...buttons) {
  $("notice").replaceChildren(text, ...buttons);
  $("notice").hidden = !text;
}

function remember(asNewPlace) {
  const address = addressOf(state);
  if (address !== location.hash) history[asNewPlace ? "pushState" : "replaceState"](null, "", address);
}

// Asking Python. One question is out at a time, and the next is about the state as it is by then.

async function refresh() {
  if (asking) return void (askAgain = true);
  asking = true;
  try {
    do {
      askAgain = false;
      const soonest = new Promise((resolve) => setTimeout(resolve, TICK));
      await askAndShow();
      if (playing) await soonest;
    } while (askAgain);
  } catch (error) {
    setPlaying(false);
    notify(error.message);
  } finally {
    asking = false;
  }
}

async function askAndShow() {
  const { fields: asked, update } = state;
  const request = { ask: "show", fields: asked, update, playing, weights: $("editor").open && !playing };
  if (lesson()) request.against = { ...lesson().fields, ...runsOf(lesson())[1][1] };
  const reply = await ask(request);
  if (asked !== state.fields) return;
  document.querySelector("main").classList.toggle("stale", Boolean(reply.mistake));
  if (!showMistake(reply.mistake) && reply.mistake) {
    notify(`This link is damaged: ${reply.mistake.message}.`, make("button", { onclick: () => visit(stateIn("")[0]) }, "Start afresh"));
  }
  if (reply.mistake) return setPlaying(false);
  answer = reply;
  paint();
  if (answer.curve && update === state.update) moveOn();
  if (state.stepping && !askAgain && !$("walkthrough").open) await openWalkthrough();
}

// A run speeds up as it goes, so that both its first updates and its last can be watched.
function moveOn() {
  const { update, last, behind, fault } = answer;
  if (!behind) state.update = update;
  if (playing && !behind && (fault || update >= last)) setPlaying(false);
  else if (playing && !behind) state.update += Math.ceil(Math.max(last / 5000, update / 20));
  askAgain ||= playing || behind;
  Object.assign($("scrubber"), { max: answer.reached, value: update });
}

function paint() {
  if (answer) updateAt = display(answer, lesson() ? runsOf(lesson()).map(([name]) => name) : []);
}

// Changes of state

function setPlaying(on) {
  if (on === playing) return;
  playing = on;
  $("train").textContent = on ? "Pause" : "Train";
  askAgain = true; // a paused run shows the update's own row
  if (!on) remember(false);
}

function showState(typing) {
  showFields(fields(), typing);
  for (const button of all("#lessons button")) button.ariaPressed = Boolean(lesson()) && button.value === state.lesson;
  $("lesson").hidden = !lesson();
  $("lesson").firstElementChild.textContent = lesson()?.text ?? "";
  if ($("runs").dataset.lesson !== state.lesson) {
    $("runs").dataset.lesson = state.lesson;
    $("runs").replaceChildren(...(lesson()?.runs ?? []).map(([name], run) => make("button", { onclick: () => startLesson(state.lesson, run) }, name)));
  }
  all("#runs button").forEach((button, run) => { button.ariaPressed = run === state.run; });
  if (!state.stepping) closeWalkthrough();
  refresh();
}

function visit(next, asNewPlace = true) {
  setPlaying(false);
  notify();
  [state, lastEdited] = [next, null];
  remember(asNewPlace);
  showState();
}

function followAddress() {
  const [found, damage] = stateIn(location.hash);
  if (!damage) return visit(found, false);
  [playing, state] = [false, stateIn("")[0]]; // the address stays as it came, to be mended
  showState();
  const open = make("button", { onclick: () => visit(found) }, "Open what is left of it");
  notify(`${damage} The lab has opened as it does without one.`, open);
}

function startLesson(name, run) {
  const { fields: shared, runs } = catalogue.lessons[name], { notation } = state.fields;
  visit({ fields: { ...shared, ...runs[run][1], ...(notation && { notation }) }, lesson: name, run, update: 0 });
  setPlaying(true);
}

function edit(name, value) {
  const next = { ...state.fields }, without = (pattern) => Object.keys(next).filter((key) => pattern.test(key)).forEach((key) => delete next[key]);
  const pin = (list) => all("input", list).forEach((input) => { next[input.name] ??= input.dataset.exact; });
  if (NEW_WEIGHTS.includes(name)) without(/^weight\./);
  if (["task", "sizes"].includes(name)) without(/^[xt]\./);
  if (name === "task" && value !== "pasted") next.sizes = catalogue.sizes[value];
  if (/^[xt]\./.test(name)) pin($("inputs"));
  if (name.startsWith("weight.") && state.update) {
    without(/^weight\./);
    pin($("weights"));
  }
  next[name] = value;
  for (const key of Object.keys(next)) if (next[key] === catalogue.defaults[key]) delete next[key];
  state = { ...state, fields: next };
  if (!OF_THE_VIEW.test(name)) Object.assign(state, { update: 0, lesson: "", run: 0 });
  if (name === "kind" || name.startsWith("weight.")) setPlaying(false);
  if (name === "kind") Object.assign(state, { lesson: "", run: 0 });
  notify();
  remember(name !== lastEdited); // so that Back undoes the edits of one field together
  lastEdited = name;
  showState(name);
}

function goTo(update) {
  setPlaying(false);
  state.update = Math.max(0, update);
  refresh();
}

function trainOrPause() {
  if (!playing && answer?.curve && (answer.fault || answer.update >= answer.last)) state.update = 0;
  setPlaying(!playing);
  refresh();
}

// Stepping into an update

async function openWalkthrough() {
  const { html, title, mistake } = await ask({ ask: "step", fields: state.fields, update: state.update });
  if (mistake) {
    state.stepping = false;
    remember(false);
    return void (showMistake(mistake) || notify(mistake.message));
  }
  if (!state.stepping) return;
  const frame = make("iframe", { title: "Backpropagation, step by step", sandbox: "allow-scripts allow-modals", srcdoc: html });
  frame.onload = () => frame.contentWindow.focus();
  $("walkthrough-title").textContent = title;
  $("walkthrough").append(frame);
  $("walkthrough").showModal();
}

function closeWalkthrough() {
  $("walkthrough").querySelector("iframe")?.remove();
  $("walkthrough").close();
}

function setTheme(theme) {
  const { style, dataset } = document.documentElement;
  dataset.theme = style.colorScheme = theme;
  for (const [name, value] of Object.entries(catalogue.themes[theme])) style.setProperty(`--${name}`, value);
  paint();
}

function connectControls() {
  const lessons = Object.entries(catalogue.lessons);
  $("lessons").append(...lessons.map(([value, { title }]) => make("button", { value, onclick: () => startLesson(value, 0) }, title)));
  addChoices(catalogue.choices);
  $("setup").oninput = ({ target }) => edit(target.name, target.value);
  $("setup").onsubmit = (event) => event.preventDefault();
  for (const button of all("[data-field]")) button.onclick = () => edit(button.dataset.field, button.value);
  $("unpin").onclick = () => visit({ ...state, fields: Object.fromEntries(Object.entries(state.fields).filter(([key]) => !/^[xt]\./.test(key))) });
  $("editor").ontoggle = () => goTo(state.update);

  const moveBy = (updates) => () => { goTo(state.update + updates); };
  const keys = { " ": trainOrPause, ArrowLeft: moveBy(-1), ArrowRight: moveBy(1), PageUp: moveBy(-1), PageDown: moveBy(1) };
  [$("train").onclick, $("earlier").onclick, $("later").onclick] = [trainOrPause, keys.ArrowLeft, keys.ArrowRight];
  $("scrubber").oninput = ({ target }) => goTo(Number(target.value));
  $("curve").onclick = ({ clientX }) => updateAt && goTo(updateAt(clientX - $("curve").getBoundingClientRect().left));
  addEventListener("keydown", (event) => {
    const { key, target } = event, typing = target.closest("form, dialog, #picture") || target === $("scrubber") && key !== " ";
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, key) || !answer?.curve) return;
    if (key === " " && target.matches("button:focus-visible")) return;
    event.preventDefault();
    keys[key]();
  });
  // Browsers limit how often a page may write its address, so a drag or a held key writes it once.
  for (const type of ["click", "change", "keyup"]) addEventListener(type, () => playing || !$("notice").hidden || remember(false));

  $("picture").onclick = () => { $("picture").classList.toggle("enlarged"); paint(); };
  $("picture").onkeydown = ({ key }) => { if (key === "Enter") $("picture").click(); };
  $("step").onclick = () => visit({ ...state, stepping: true });
  $("leave").onclick = $("walkthrough").oncancel = () => visit({ ...state, stepping: false });
  const night = matchMedia("(prefers-color-scheme: dark)");
  night.onchange = () => setTheme(night.matches ? "dark" : "light");
  $("theme").onclick = () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  night.onchange();
  addEventListener("resize", paint);
  addEventListener("hashchange", () => (location.hash.startsWith("#key=") ? location.reload() : followAddress()));
}

try {
  catalogue = await ask({ ask: "catalogue" });
  connectControls();
  document.body.classList.remove("starting");
  followAddress();
} catch (error) {
  notify(error.message);
}
