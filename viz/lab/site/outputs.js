// What the network makes of its inputs: decision regions, a surface, a curve, or output against target.
import { canvasOf, linear } from "./charts.js";
import { $, colour, make } from "./dom.js";

const CLASSES = ["negative", "positive", "input-rim", "loss-rim", "weight-rim", "mixed"];
const TITLES = {
  regions: "Decision regions", surface: "Output, and targets as dots",
  curve: "Output, and targets as dots", against: "Output against target",
};
const classColour = (k) => colour(CLASSES[k % CLASSES.length]);
const range = (numbers) => [Math.min(...numbers), Math.max(...numbers)];

export function drawOutputs(chart) {
  $("outputs-title").textContent = TITLES[chart.kind];
  const canvas = $("outputs"), room = canvasOf(canvas.parentNode), pen = canvas.getContext("2d");
  [canvas.width, canvas.height] = [room.width, room.height].map((side) => side * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `${room.em}px ${getComputedStyle(canvas).fontFamily}`;
  ({ regions, surface, curve: plane, against: plane })[chart.kind](pen, room, chart);
}

function dot(pen, x, y, radius, fill, square = false) {
  pen.beginPath();
  if (square) pen.rect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
  else pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: colour("paper"), lineWidth: radius / 3 });
  pen.stroke();
  pen.fill();
}

function label(pen, words, x, y, textAlign) {
  Object.assign(pen, { fillStyle: colour("muted"), textAlign, textBaseline: "middle" });
  pen.fillText(words, x, y);
}

const dotSize = (em, points) => em * Math.min(0.5, Math.max(0.1, 2.6 / Math.sqrt(points.length)));

// A region is paler where its class leads by less.
function regions(pen, { width, height, em }, { box: [low, high], side, classes, leads, points }) {
  const size = Math.min(width - 1.4 * em, height - 1.6 * em), left = (width - size + 1.4 * em) / 2, top = 0.3 * em;
  const map = make("canvas", { width: side, height: side }).getContext("2d"), fills = CLASSES.map(colour);
  classes.forEach((k, i) => {
    Object.assign(map, { fillStyle: fills[k % fills.length], globalAlpha: 0.55 * (leads[i] / 100) ** 0.6 });
    map.fillRect(i % side, side - 1 - Math.floor(i / side), 1, 1);
  });
  pen.drawImage(map.canvas, 0.5, 0.5, side - 1, side - 1, left, top, size, size);
  pen.strokeStyle = colour("idle");
  pen.strokeRect(left, top, size, size);
  const x = linear(low[0], high[0], left, left + size), y = linear(low[1], high[1], top + size, top);
  for (const [a, b, k] of points) dot(pen, x(a), y(b), dotSize(em, points), fills[k % fills.length], k % 2 === 1);
  label(pen, "x₁", left + size / 2, top + size + 0.7 * em, "center");
  label(pen, "x₂", left - 0.3 * em, top + size / 2, "right");
}

// Seen from above a corner, and painted from the back to the front.
function surface(pen, { width, height, em }, { box: [low, high], side, heights, points }) {
  const [bottom, top] = range(points.map((point) => point[2])), level = linear(bottom, top, 0, 1);
  const clamped = (z) => Math.max(-0.3, Math.min(1.3, level(z ?? 0))), across = Math.min(width, 1.5 * height) / 1.4;
  const at = (u, v, z) => [
    width / 2 + across * (0.87 * (u - 0.5) - 0.5 * (v - 0.5)),
    height * (0.5 - 0.22 * (u - 0.5) - 0.38 * (v - 0.5) - 0.36 * (clamped(z) - 0.5)),
  ];
  const things = [], depth = (u, v) => 0.5 * u + 0.87 * v, n = side - 1;
  const [valley, hill, paper, ink] = ["negative", "positive", "paper", "ink"].map(colour);
  for (let j = 0; j < n; j++) {
    for (let i = 0; i < n; i++) {
      const corners = [[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]], z = ([a, b]) => heights[b * side + a];
      const tone = corners.reduce((sum, corner) => sum + clamped(z(corner)), 0) / 2 - 1;
      things.push([depth((i + 1) / n, (j + 1) / n), () => {
        pen.beginPath();
        for (const corner of corners) pen.lineTo(...at(corner[0] / n, corner[1] / n, z(corner)));
        pen.closePath();
        for (const [fillStyle, globalAlpha] of [[paper, 1], [tone < 0 ? valley : hill, Math.min(1, 0.12 + Math.abs(tone))]]) {
          Object.assign(pen, { fillStyle, globalAlpha }).fill();
        }
        Object.assign(pen, { strokeStyle: ink, lineWidth: 0.5, globalAlpha: 0.25 }).stroke();
        pen.globalAlpha = 1;
      }]);
    }
  }
  const u = linear(low[0], high[0], 0, 1), v = linear(low[1], high[1], 0, 1);
  for (const [a, b, z] of points) {
    things.push([depth(u(a), v(b)) - 1e-3, () => dot(pen, ...at(u(a), v(b), z), 0.7 * dotSize(em, points), ink)]);
  }
  for (const [, paint] of things.sort((a, b) => b[0] - a[0])) paint();
  label(pen, "x₁", ...at(0.65, -0.08, bottom), "center");
  label(pen, "x₂", ...at(-0.08, 0.65, bottom), "center");
}

// With a `line`, the points are the rows. Without one, they should come to lie on the diagonal.
function plane(pen, { width, height, em }, { line, points }) {
  const [a, b] = range(points.map(([x]) => x)), [c, d] = line ? range(points.map(([, y]) => y)) : [a, b];
  const left = 3.2 * em, bottom = height - 1.6 * em, margin = 0.15 * (d - c || 1);
  const x = linear(a, b, left + 0.5 * em, width - em), y = linear(c - margin, d + margin, bottom, 0.3 * em);
  const short = (number) => Number(number.toPrecision(3));
  for (const end of [a, b]) label(pen, short(end), x(end), bottom + em, end === a ? "left" : "right");
  for (const end of [c, d]) label(pen, short(end), left - 0.3 * em, y(end), "right");
  label(pen, line ? "x" : "target", x((a + b) / 2), bottom + em, "center");
  pen.rect(left, 0.3 * em, width - left - 1, bottom - 0.3 * em);
  Object.assign(pen, { strokeStyle: colour("idle"), lineWidth: 1 }).stroke();
  pen.clip();
  pen.beginPath();
  for (const [p, q] of line ?? [[a, a], [b, b]]) if (q !== null) pen.lineTo(x(p), y(q));
  Object.assign(pen, { strokeStyle: colour(line ? "positive" : "idle"), lineWidth: 0.18 * em }).stroke();
  const fill = line ? colour("ink") : classColour(1);
  for (const [p, q] of points) if (q !== null) dot(pen, x(p), y(q), 0.7 * dotSize(em, points), fill);
}
