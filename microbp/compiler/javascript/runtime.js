// What the printed programs call, and the loops around them. running.py passes in the arrays.

// IEEE's power, which JavaScript's differs from at a base of ±1.
const power = (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b);

// A block is an affine map, whose W and b hold places in w, with the places of x and δ in v.

function forward(v, w, { W, b, looksUp }, { x }, to) {
  for (let j = 0; j < W.length; j++) {
    const row = W[j];
    let s = b[j] < 0 ? 0 : w[b[j]];
    if (looksUp) s = w[row[v[x[0]]]] ?? NaN;
    else for (let i = 0; i < row.length; i++) s += w[row[i]] * v[x[i]];
    v[to + j] = s;
  }
}

function backward(v, w, { W }, { x, delta }, to) {
  for (let i = 0; i < x.length; i++) {
    let sum = 0;
    for (let j = 0; j < W.length; j++) sum += w[W[j][i]] * v[delta[j]];
    v[to + i] = sum;
  }
}

function learn(v, g, { W, b, looksUp }, { x, delta }) {
  for (let j = 0; j < W.length; j++) {
    const row = W[j], d = v[delta[j]];
    if (b[j] >= 0) g[b[j]] += d;
    if (looksUp) g[row[v[x[0]]] ?? row[0]] += d;
    else for (let i = 0; i < row.length; i++) g[row[i]] += d * v[x[i]];
  }
}

// Runs the program on one row of its data, and gives its scalars.
function pass(program, data, width, row, w, g, draws, drawn) {
  const v = (program.v ??= new Float64Array(program.size));
  for (let i = 0; i < width; i++) v[i] = data[row * width + i];
  for (let i = 0; i < program.draws; i++) v[width + i] = draws[drawn + i];
  for (const piece of program.pieces) piece(v, w, g);
  return v;
}

function evaluate(program, { data, w, outputs, gradients }, { rows, width }) {
  for (let row = 0; row < rows; row++) {
    const v = pass(program, data, width, row, w);
    program.outputs.forEach((slot, i, all) => { outputs[row * all.length + i] = v[slot]; });
    program.gradients.forEach((slot, i) => { gradients[row * width + i] = v[slot]; });
  }
}

// `ends` counts the rows of `places` up to the end of each update. Gives the updates made.
function train({ programs, update, clipping }, arrays, { n, widths, drawn, job }) {
  const { theta, w, places, ends, draws, settings, losses } = arrays;
  const g = new Float64Array(w.length), data = widths.map((_, shape) => arrays[`data${shape}`]);
  let row = 0, total = job.loss;
  for (let k = 0; k < ends.length; k++) {
    let scale = 1 / (ends[k] - row);
    g.fill(0);
    for (let i = 0; i < n; i++) w[i] = theta[i];
    for (; row < ends[k]; row++) {
      const shape = places[2 * row], program = programs[shape];
      const v = pass(program, data[shape], widths[shape], places[2 * row + 1], w, g, draws, row * drawn);
      losses[k] += v[program.outputs[0]];
    }
    if (job.clip_norm < Infinity) {
      const norm = g.subarray(0, n).reduce((length, x) => Math.hypot(length, x), 0);
      scale *= clipping(norm * scale, job.clip_norm);
    }
    update(theta, g, n, scale, settings, job.t + k);
    total += losses[k];
    if ((job.first + k + 1) % job.per_epoch === 0) {
      if (!(job.target < total / job.rows && total < Infinity)) return k + 1;
      total = 0;
    }
  }
  return ends.length;
}

// Calls f with views of NumPy's own arrays, and with Python's numbers as plain objects.
function fromPython(f) {
  return (arrays, numbers) => {
    const options = { dict_converter: Object.fromEntries };
    const lent = Array.from(arrays, (name) => {
      const array = arrays.get(name), buffer = array.getBuffer();
      array.destroy();
      return [name, buffer];
    });
    try {
      return f(Object.fromEntries(lent.map(([name, { data }]) => [name, data])), numbers.toJs(options));
    } finally {
      for (const [, buffer] of lent) buffer.release();
    }
  };
}
