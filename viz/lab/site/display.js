// Paints Python's answer.
import { canvasOf, drawCurve, drawLayers } from "./charts.js";
import { $, count } from "./dom.js";
import { showNumbers } from "./form.js";
import { drawOutputs } from "./outputs.js";

const SMALLEST = 0.62, LARGEST = 1.7; // the picture's scale; below the first it scrolls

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

function showPicture(markup) {
  const frame = $("picture"), { scrollLeft, scrollTop } = frame;
  frame.innerHTML = markup;
  const svg = frame.querySelector("svg"), { width, height } = svg.viewBox.baseVal, room = canvasOf(frame);
  const zoom = room.em / 14, fits = Math.min((room.width - 2) / width, (room.height - 2) / height);
  const scale = Math.min(LARGEST * zoom, Math.max(fits, Math.min(SMALLEST * zoom, (room.height - 16) / height)));
  Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px`, maxWidth: "none" });
  frame.scrollTo(scrollLeft, scrollTop);
}
