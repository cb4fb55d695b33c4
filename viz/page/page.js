// The walkthrough's player. viz/page/story.py wrote every frame; this shows the current one.
const $ = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const MATHML = "http://www.w3.org/1998/Math/MathML";
const TOLERANCE = 0.01; // a quiz answer may be this far off, as a share of the right one
const BEAT = 1800; // milliseconds a frame, when playing

const plan = JSON.parse($("plan").textContent);
const last = plan.frames.length - 1;
const state = { frame: 0, notation: plan.notation, quiz: false, chosen: null, timer: 0 };
const tried = new Map(); // each quiz question's answer, as typed
let words = null; // the formulas, once they are unpacked
let camera = null;

// The graph

function mountGraph() {
  const copy = $(state.notation).content.cloneNode(true);
  const svg = copy.querySelector("svg");
  const double = (shape, name, width) => {
    const twin = shape.cloneNode();
    twin.removeAttribute("data-part");
    twin.classList.add(name);
    twin.style.strokeWidth = width ?? "";
    return twin;
  };
  for (const line of all('.link [data-part="line"]', svg)) {
    const width = Number(line.getAttribute("stroke-width"));
    line.parentNode.prepend(double(line, "halo", width + 7));
    line.after(double(line, "pulse", width * 0.6));
  }
  for (const card of all(".card", svg)) {
    card.prepend(double(card.querySelector('[data-part="frame"]'), "halo"));
    card.setAttribute("tabindex", 0);
    card.setAttribute("role", "button");
  }
  svg.classList.toggle("dense", !svg.querySelector(".label"));
  $("legend").replaceChildren(copy.querySelector(".legend"));
  $("graph").replaceChildren(svg);
  camera ??= new Camera($("graph"), svg.viewBox.baseVal.width, svg.viewBox.baseVal.height);
  if (camera.scale) camera.apply();
}

// `known` is the latest frame whose numbers may be seen: in a quiz it lags until all are tried.
function paintGraph(known) {
  const leaf = state.chosen && chosenLeaf();
  const frame = plan.frames[state.frame];
  const moved = frame.phase === "update" && known === last;
  for (const card of all("#graph .card")) {
    const key = Number(card.dataset.key);
    for (const [row, changes] of Object.entries(plan.cards[state.notation][key])) {
      const [, text, partial] = changes.findLast(([from]) => from <= known);
      const cell = card.querySelector(`[data-part="${row}"]`);
      cell.textContent = text;
      cell.classList.toggle("pending", text === "?");
      cell.previousSibling.textContent = partial ? "so far" : row;
    }
    card.classList.toggle("lit", leaf ? key === state.chosen.card : frame.cards.includes(key));
    card.classList.toggle("dim", Boolean(leaf) && !leaf.cards.includes(key));
  }
  for (const link of all("#graph .link, #graph .label")) {
    const key = Number(link.dataset.key), on = Boolean(leaf) && leaf.links.includes(key);
    link.classList.toggle("flowed", on || (plan.flows[key] <= known && !moved));
    link.classList.toggle("dim", Boolean(leaf) && !on);
  }
  lightLinks(leaf ? [] : frame.links);
}

function lightLinks(keys) {
  $("graph").firstChild.classList.toggle("busy", keys.length > 0);
  for (const link of all("#graph .link")) {
    link.classList.toggle("lit", keys.includes(Number(link.dataset.key)));
  }
}

// The formulas beside the graph go below it where that shows the graph much larger.
function arrange() {
  const main = document.querySelector("main"), narrow = innerWidth <= 640;
  const scale = (stacked) => (main.classList.toggle("stacked", stacked), camera.fitting);
  const beside = scale(false);
  scale(narrow || innerWidth < innerHeight || (beside < 0.9 && scale(true) > 1.25 * beside));
  camera.fit(narrow || innerHeight < 480 ? 0.72 : 0);
}

// The panel

// MathML does not wrap. Cut each formula before its operators, and by preference at an "=".
function wrap(math) {
  const flat = (node) =>
    node.localName === "mrow" && node.children[1]?.localName === "mo"
      ? [...node.children].flatMap(flat) : [node];
  const sides = [];
  let piece = null;
  for (const node of flat(math.firstChild)) {
    const sign = node.localName === "mo" ? node.textContent : "";
    if (sign) node.setAttribute("form", "infix");
    if (!piece || sign === "=" || sign === "←") sides.push(make("span", { className: "side" }));
    if (!piece || (sign && sign !== "·")) piece = document.createElementNS(MATHML, "math");
    sides.at(-1).append(piece);
    piece.append(node);
  }
  math.replaceWith(...sides);
}

function chosenLeaf() {
  return words[state.notation].leaves[state.chosen.card].leaves[state.chosen.leaf];
}

function showPaths() {
  const { count, leaves } = words[state.notation].leaves[state.chosen.card];
  const leaf = chosenLeaf();
  $("panel").innerHTML = `<h2>Paths from ${leaf.name}</h2>${leaf.html}`;
  const heading = $("panel").firstChild;
  heading.append(make("button", { id: "close", textContent: "Close", onclick: () => go(state.frame) }));
  if (count > 1) {
    const chips = make("div", { id: "chips" });
    leaves.forEach(({ name }, i) => {
      const onclick = () => { state.chosen.leaf = i; render(); };
      chips.append(make("button", { innerHTML: name, ariaPressed: i === state.chosen.leaf, onclick }));
    });
    const note = `the ${leaves.length} largest gradients of ${count.toLocaleString("en")}`;
    if (count > leaves.length) chips.append(make("small", { textContent: note }));
    heading.after(chips);
  }
  for (const path of all("[data-links]")) {
    path.onpointerenter = path.onfocus = () => lightLinks(path.dataset.links.split(" ").filter(Boolean).map(Number));
    path.onpointerleave = path.onblur = () => lightLinks([]);
  }
}

// A number or a fraction, with either kind of minus and of decimal mark.
function parse(text) {
  const tidy = text.replaceAll("−", "-").replaceAll(",", ".").replace(/∞|inf(inity)?/i, "Infinity");
  const [above, below = 1] = tidy.split("/");
  return Number(above) / Number(below);
}

function correct(typed, value) {
  if (value === "nan") return typed.toLowerCase() === "nan";
  const guess = parse(typed), right = parse(value);
  return guess === right || (isFinite(right) && Math.abs(guess - right) <= TOLERANCE * Math.abs(right));
}

// Ask for the first number not yet tried, and hide what follows, which would give it away.
function quiz() {
  const backward = plan.frames[state.frame].phase === "backward"; // its forward line is a reminder
  const numbers = all(backward ? "p:not(.forward) .ask" : ".ask", $("panel"));
  for (const [i, number] of numbers.entries()) {
    const question = `${state.notation} ${state.frame} ${i}`, line = number.closest("p");
    const typed = tried.get(question);
    const repeats = line.className === "total" && number.dataset.value === numbers[i - 1]?.dataset.value;
    if (typed === "" || repeats) continue;
    if (typed !== undefined) {
      const right = correct(typed, number.dataset.value);
      number.classList.add(right ? "right" : "wrong");
      line.append(make("small", { className: "verdict", textContent: right ? "✓ Right" : `✗ You wrote ${typed}` }));
      continue;
    }
    for (const part of all("section, p, math, small", $("panel"))) {
      if (number.compareDocumentPosition(part) === Node.DOCUMENT_POSITION_FOLLOWING) part.remove();
    }
    number.textContent = "?";
    number.classList.add("open");
    const input = make("input", { id: "guess", autocomplete: "off", placeholder: "Your answer", ariaLabel: "Your answer" });
    const answer = (text) => {
      const scrolled = $("panel").scrollTop;
      tried.set(question, text);
      render();
      $("panel").scrollTop = scrolled;
      $("guess")?.focus();
    };
    const check = () => (input.value.trim() ? answer(input.value.trim()) : input.focus());
    input.onkeydown = (event) => { if (event.key === "Enter") check(); };
    const row = make("div", { className: "answer" });
    row.append(input, make("button", { id: "check", textContent: "Check", onclick: check }),
      make("button", { id: "reveal", textContent: "Show", onclick: () => answer("") }));
    line.after(row);
    return true;
  }
  return false;
}

function render() {
  const { phase } = plan.frames[state.frame];
  if (state.chosen) showPaths();
  else if (words) $("panel").innerHTML = words[state.notation].frames[state.frame];
  all("section math").forEach(wrap);
  $("panel").scrollTop = 0;
  if (state.chosen) paintGraph(plan.frames.findLastIndex((frame) => frame.phase !== "update"));
  else paintGraph(Math.max(0, state.frame - (state.quiz && quiz())));

  const first = plan.frames.findIndex((frame) => frame.phase === phase);
  const count = plan.frames.filter((frame) => frame.phase === phase).length;
  const name = phase[0].toUpperCase() + phase.slice(1);
  $("place").textContent = state.frame ? `${name} ${state.frame - first + 1}\u00a0of\u00a0${count}` : name;
  $("scrubber").value = state.frame;
  $("scrubber").ariaValueText = $("place").textContent;
  $("back").disabled = state.frame === 0;
  $("next").disabled = state.frame === last;
  $("quiz").ariaPressed = state.quiz;
  for (const button of all("#phases button")) button.ariaPressed = button.dataset.phase === phase;
  for (const button of all("#notations button")) button.ariaPressed = button.dataset.notation === state.notation;
}

// The controls

function go(frame, playing = false) {
  state.frame = Math.max(0, Math.min(last, frame));
  state.chosen = null;
  if (!playing || state.frame === last) pause();
  render();
  const card = document.querySelector("#graph .card.lit");
  if (card) camera.reveal(card);
}

function pause() {
  clearInterval(state.timer);
  state.timer = 0;
  $("play").ariaPressed = false;
}

function play() {
  if (state.timer) return pause();
  state.timer = setInterval(() => $("guess") || go(state.frame + 1, true), BEAT);
  $("play").ariaPressed = true;
  go(state.frame === last ? 0 : state.frame + 1, true);
}

// A card with leaves shows their paths. Any other goes to its step.
function choose(card) {
  const key = Number(card.dataset.key);
  if (state.chosen?.card === key) return go(state.frame);
  if (!words?.[state.notation].leaves[key].count) {
    const phase = plan.frames[state.frame].phase === "forward" ? "forward" : "backward";
    return go(plan.frames.findIndex((frame) => frame.phase === phase && frame.cards.includes(key)));
  }
  pause();
  state.chosen = { card: key, leaf: 0 };
  render();
}

const KEYS = {
  ArrowRight: () => go(state.frame + 1), PageDown: () => go(state.frame + 1),
  ArrowLeft: () => go(state.frame - 1), PageUp: () => go(state.frame - 1),
  Home: () => go(0), End: () => go(last), Escape: () => go(state.frame), " ": play,
  "+": () => camera.zoom(1.3), "-": () => camera.zoom(1 / 1.3), "0": () => camera.fit(),
};

addEventListener("keydown", (event) => {
  const { key, target } = event, card = target.closest?.(".card");
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.id === "guess" && (target.value || !key.startsWith("Arrow"))) return;
  if (key === " " && target.localName === "button") return;
  if (key === "Enter" && card) return choose(card);
  if (!Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
});

$("graph").onclick = ({ target }) => {
  if (camera.dragged > 5) return;
  if (target.closest(".card")) choose(target.closest(".card"));
  else if (state.chosen) go(state.frame);
};
$("back").onclick = KEYS.ArrowLeft;
$("next").onclick = KEYS.ArrowRight;
$("play").onclick = play;
$("in").onclick = KEYS["+"];
$("out").onclick = KEYS["-"];
$("fit").onclick = KEYS["0"];
$("scrubber").max = last;
$("scrubber").oninput = ({ target }) => go(Number(target.value));
$("quiz").onclick = () => { state.quiz = !state.quiz; tried.clear(); go(state.frame); };
for (const button of all("#phases button")) {
  const first = plan.frames.findIndex((frame) => frame.phase === button.dataset.phase);
  button.hidden = first < 0;
  button.onclick = () => go(first);
}
for (const button of all("#notations button")) {
  button.onclick = () => { state.notation = button.dataset.notation; mountGraph(); render(); };
}

const root = document.documentElement, night = matchMedia("(prefers-color-scheme: dark)");
night.onchange = () => { root.dataset.theme = night.matches ? "dark" : "light"; };
$("theme").onclick = () => { root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark"; };
night.onchange();

mountGraph();
arrange();
render();
addEventListener("resize", arrange);

const packed = Uint8Array.from(atob($("words").textContent), (c) => c.charCodeAt(0));
const unpacked = new Response(packed).body.pipeThrough(new DecompressionStream("gzip"));
new Response(unpacked).json().then((found) => { words = found; render(); });
