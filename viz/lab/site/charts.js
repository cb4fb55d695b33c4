// The error curve and the layers' gradients, as SVG at the size that they are shown.
import { count, shape } from "./dom.js";

const RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹";
const OFF_THE_CHART = 1e5; // times the first loss
const GRADIENTS = [1e-8, 1]; // the axis keeps to these, so that bars can be compared as a run goes on

export function canvasOf(element) {
  const { width, height } = element.getBoundingClientRect();
  return { width, height, em: 0.88 * parseFloat(getComputedStyle(document.documentElement).fontSize) };
}

// From the interval [a, b] to [c, d].
export const linear = (a, b, c, d) => (x) => c + ((d - c) * (x - a)) / (b - a || 1);

const text = (x, y, anchor, words, fill = "") =>
  shape("text", { x, y, "text-anchor": anchor, "dominant-baseline": "central", style: `fill: ${fill}` }, words);
const line = (x1, y1, x2, y2, colour, more = {}) => shape("line", { x1, y1, x2, y2, stroke: `var(--${colour})`, ...more });

function powerOfTen(n) {
  if (n >= -2 && n <= 2) return String(10 ** n);
  return `10${n < 0 ? "⁻" : ""}${[...String(Math.abs(n))].map((digit) => RAISED[digit]).join("")}`;
}

function roundStep(span, most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, span / most)));
  return unit * [1, 2, 5, 10].find((k) => span / (k * unit) <= most);
}

// A logarithmic axis over whole decades, with its grid. Gives the height of a number.
function logAxis(svg, numbers, { left, right, top, bottom, em }) {
  const logs = numbers.filter((x) => x > 0).map(Math.log10);
  const high = Math.ceil(logs.length ? Math.max(...logs) : 0), low = Math.min(Math.floor(Math.min(...logs)), high - 1);
  const y = linear(low, high, bottom, top), step = roundStep(high - low, Math.max(2, (bottom - top) / (2 * em)));
  for (let n = Math.ceil(low / step) * step; n <= high; n += step) {
    svg.append(line(left, y(n), right, y(n), "faint"), text(left - 0.4 * em, y(n), "end", powerOfTen(n)));
  }
  return (x) => Math.max(top - em / 2, Math.min(bottom, y(Math.log10(x))));
}

// `runs` has the run that is shown and perhaps another, each with a name. Gives the epoch at an x.
export function drawCurve(element, runs, epoch, reached) {
  const { width, height, em } = canvasOf(element), named = runs.length > 1;
  const frame = { left: 3.1 * em, right: width - em, top: (named ? 2 : 0.8) * em, bottom: height - 1.6 * em, em };
  const svg = shape("svg", { role: "img", "aria-label": "The mean loss in each epoch" });
  const last = Math.max(5, reached, ...runs.map((run) => run.epochs.at(-1)));
  const x = linear(0, last, frame.left, frame.right), ceiling = OFF_THE_CHART * (runs[0].losses[0] || 1);
  const y = logAxis(svg, runs.flatMap((run) => run.losses.map((loss) => Math.min(loss, ceiling))), frame);
  const step = roundStep(last, Math.max(2, (frame.right - frame.left) / (4.5 * em)));
  for (let n = 0; n <= last; n += step) svg.append(text(x(n), frame.bottom + em, "middle", n ? count(n) : "epoch 0"));
  runs.toReversed().forEach((run) => {
    const own = run === runs[0], stroke = `var(--${own ? "positive" : "mixed"})`;
    const points = run.epochs.flatMap((n, i) => (run.losses[i] === null || run.losses[i - 1] > 10 * ceiling ? [] : [`${x(n)},${y(run.losses[i])}`]));
    const pen = { fill: "none", stroke, "stroke-width": (own ? 0.2 : 0.14) * em, "stroke-linejoin": "round", "stroke-linecap": "round" };
    svg.append(shape("polyline", { points: [points[0], ...points].join(" "), "stroke-dasharray": own ? "" : `${0.3 * em}`, ...pen }));
    if (named) svg.append(text(own ? frame.left : frame.right, 0.8 * em, own ? "start" : "end", `${own ? "━" : "╌"} ${run.name}`, stroke));
  });
  svg.append(line(x(epoch), frame.top, x(epoch), frame.bottom, "ink", { "stroke-width": 0.1 * em }));
  element.replaceChildren(svg);
  return linear(frame.left, frame.right, 0, last);
}

// A bar for each layer, and under it the share of its units that are saturated or dead.
export function drawLayers(element, layers) {
  const { width, height, em } = canvasOf(element), judged = layers.filter(({ flat }) => flat !== null);
  const frame = { left: 3.1 * em, right: width, top: 0.8 * em, bottom: height - (judged.length ? 4 : 1.6) * em, em };
  const svg = shape("svg", { role: "img", "aria-label": `The gradient's size in each layer: ${layers.map(({ size }) => size).join(", ")}` });
  const slot = (frame.right - frame.left) / layers.length;
  const y = logAxis(svg, [...GRADIENTS, ...layers.map(({ size }) => size)], frame), wide = Math.min(0.7 * slot, 3 * em);
  layers.forEach(({ size, flat }, i) => {
    const middle = frame.left + (i + 0.5) * slot, top = size === null ? frame.top : y(size);
    const fill = `var(--${size === null ? "negative" : "size"})`;
    svg.append(shape("rect", { x: middle - wide / 2, y: top, width: wide, height: frame.bottom - top, fill }));
    if (slot > 1.1 * em || i % 2 === 0) svg.append(text(middle, frame.bottom + 0.8 * em, "middle", i + 1));
    if (flat === null) return;
    const gauge = { x: middle - wide / 2, y: frame.bottom + 1.6 * em, height: 0.7 * em };
    svg.append(shape("rect", { ...gauge, width: wide, fill: "var(--faint)" }));
    svg.append(shape("rect", { ...gauge, width: wide * flat, fill: "var(--negative)" }, shape("title", {}, `${Math.round(100 * flat)}%`)));
  });
  const kinds = [...new Set(judged.map(({ dead }) => (dead ? "dead" : "saturated")))];
  if (judged.length) svg.append(text(frame.right, height - 0.8 * em, "end", `■ ${kinds.join(" or ")} units`, "var(--negative)"));
  element.replaceChildren(svg);
}
