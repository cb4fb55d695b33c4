// Reading a typed number, and comparing it with the numbers that Python put in the question.
const TOLERANCE = 0.01; // of the answer; for a new weight, of its change
const DECIMAL = String.raw`[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?`;
const NUMBER = new RegExp(`^(${DECIMAL})(?:/(${DECIMAL}))?$`);

// A decimal, a power of ten or a fraction, as people type them. Null if it is none of those.
function read(typed) {
  const text = typed
    .replace(/[⁺⁻⁰¹²³⁴-⁹]+/, "^$&").normalize("NFKC").toLowerCase()
    .replace(/(\d)\s+(?=\d)/g, "$1?").replace(/[\s()[\]{}]|^\s*[=≈]/g, "")
    .replace(/[−‐-―]/g, "-").replace(/[,。]/g, ".").replace("⁄", "/")
    .replace(/^([+-]?)10\^/, "$11e").replace(/[×x*·⋅]10(\^|\*\*)/, "e");
  if (text === "nan") return NaN;
  if (/^[+-]?(∞|inf|infinity)$/.test(text)) return text[0] === "-" ? -Infinity : Infinity;
  const [, above, below = "1"] = NUMBER.exec(text) ?? [];
  return above === undefined || Number(below) === 0 ? null : Number(above) / Number(below);
}

// `base` is the old weight where the answer is a new one, and 0 otherwise.
function agrees(guess, value, base) {
  if (!Number.isFinite(value)) return Object.is(guess, value);
  return Math.abs(guess - value) <= TOLERANCE * Math.abs(value - base);
}

// Whether the guess is the value, rounded to too few decimals.
function rounds(guess, value) {
  if (!Number.isFinite(guess) || Number.isInteger(guess)) return false;
  const digits = guess.toExponential().replace(/e.*|\D/g, "").length;
  return Number(value.toPrecision(digits)) === guess;
}

// The outcome is "right", "wrong", or "again" for what costs no try.
function judge(typed, question) {
  const guess = read(typed), value = Number(question.value), base = Number(question.base ?? 0);
  const again = (remark) => ({ outcome: "again", remark });
  if (guess === null) return again("Type one number, such as −0.25, 2.5e-3 or 1/4.");
  if (agrees(guess, value, base) || question.also.map(Number).includes(guess)) return { outcome: "right" };
  if (question.base !== undefined) {
    if (guess === base) return { outcome: "wrong", remark: "That is the old weight. Give enough digits to show its change." };
    if (agrees(guess, value - base, 0)) return again("That is the change. What is the new weight?");
  }
  const slips = question.slips.filter(([number]) => agrees(guess - base, Number(number), 0));
  if (!slips.length && rounds(guess, value)) return again("Give more digits.");
  return { outcome: "wrong", slips: slips.map(([, id]) => id) };
}
