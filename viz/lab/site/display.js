// Paints Python's answer.
import { canvasOf, drawCurve, drawLayers } from "./charts.js";
import { $, count } from "./dom.js";
import { showNumbers } from "./form.js";
import { drawOutputs } from "./outputs.js";

const LEGIBLE = 0.55, LARGEST = 1.7; // the picture's scale. Below the first, it shows only the flow
const WIDE = 2.2; // times its height

// `names` are those of a lesson's runs. Gives the update at an x of the error curve.
export function display(answer, names) {
  const { update, reached, perEpoch } = answer;
  $("caption").textContent = answer.caption ?? "";
  $("fault").textContent = answer.fault ?? "";
  $("fault").hidden = !answer.fault;
  showNumbers($("inputs"), answer.inputs);
  showPicture(answer.picture);
  if (!answer.curve) return null;

  if (answer.weights.length) showNumbers($("weights"), answer.weights);
  $("loss").textContent = answer.loss;
  $("place").textContent = `${counted(update, "update")}, ${counted(Math.floor(update / perEpoch), "epoch")}`;
  drawOutputs(answer.outputs);
  drawLayers($("layers"), answer.layers);
  const runs = [answer.curve, answer.against].filter(Boolean).map((run, i) => ({ ...run, name: names[i] }));
  const epochAt = drawCurve($("curve"), runs, update / perEpoch, reached / perEpoch);
  return (x) => Math.max(0, Math.min(reached, Math.round(epochAt(x) * perEpoch)));
}

const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// A wide picture goes above the charts, and any other beside them.
function showPicture({ svg: markup, measure, notes }) {
  const frame = $("picture"), { scrollLeft, scrollTop } = frame;
  frame.innerHTML = markup;
  $("measure").textContent = measure;
  const tell = (...sentences) => { $("notes").textContent = sentences.join(" "); };
  tell(...notes);
  const svg = frame.querySelector("svg"), { width, height } = svg.viewBox.baseVal;
  $("board").classList.toggle("wide", width > WIDE * height);
  const room = canvasOf(frame), natural = room.em / 14;
  const fits = Math.min((room.width - 2) / width, (room.height - 2) / height, LARGEST * natural);
  const scale = frame.classList.contains("enlarged") ? Math.max(1.3 * natural, 1.5 * fits) : fits;
  const wordless = scale < LEGIBLE * natural && document.body.dataset.kind === "network";
  frame.classList.toggle("wordless", wordless);
  if (wordless) {
    tell("Click for the numbers.", ...notes.slice(1));
    const headings = svg.querySelectorAll(`text[y="${svg.querySelector('[data-part="text"]').getAttribute("y")}"]`);
    const size = Math.min((0.8 * room.em) / scale, headings[0].getAttribute("x") / 2.6); // within the sides
    for (const heading of headings) heading.style.cssText = `display: inline; font-size: ${size}px`;
  }
  Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px`, maxWidth: "none" });
  frame.scrollTo(scrollLeft, scrollTop);
}
