// The set-up's fields, the numbers that can be edited, and a mistake beside its field.
import { $, all, make } from "./dom.js";

const WORDS = {
  relu: "ReLU", tanh: "tanh", squared_error: "½ squared error", equal: "All 0.5", large: "Large",
  sigmoid_cross_entropy: "Sigmoid cross-entropy", softmax_cross_entropy: "Softmax cross-entropy",
};
const form = $("setup");

export function addChoices(choices) {
  for (const [field, names] of Object.entries(choices)) {
    const word = (name) => WORDS[name] ?? name[0].toUpperCase() + name.slice(1);
    form.elements[field].append(...names.map((name) => new Option(word(name), name)));
  }
}

// `typing` is the field that the user is in, which is left as it is.
export function showFields(fields, typing) {
  for (const control of all(".fields [name]", form)) {
    if (control.name !== typing) control.value = fields[control.name];
  }
  const { output } = form.elements;
  output.disabled = fields.loss !== "squared_error"; // a cross-entropy takes raw scores
  if (output.disabled) output.value = "linear";
  $("pasted").hidden = fields.task !== "pasted";
  $("unpin").hidden = fields.kind !== "network" || !("x.0" in fields);
  document.body.dataset.kind = fields.kind === "formula" ? "formula" : "network";
  for (const button of all("[data-field]")) button.ariaPressed = fields[button.dataset.field] === button.value;
}

// Each input's `dataset.exact` has all the digits of what it shows.
export function showNumbers(list, numbers) {
  const key = JSON.stringify(numbers.map(({ field, name }) => [field, name]));
  if (list.dataset.key !== key) {
    list.dataset.key = key;
    list.replaceChildren(...numbers.map(({ field, name: [base, sub, sup] }) => {
      const name = make("var", {}, base, make("sup", {}, sup), make("sub", {}, sub));
      return make("label", {}, name, make("input", { name: field }));
    }));
  }
  all("input", list).forEach((input, i) => {
    const exact = (input.dataset.exact = numbers[i].value);
    if (input !== document.activeElement || !input.value) input.value = Number(Number(exact).toPrecision(4));
  });
}

// Gives whether there is a field to show it at.
export function showMistake(mistake) {
  for (const old of all(".mistake", form)) old.remove();
  for (const control of all("[aria-invalid]", form)) control.ariaInvalid = null;
  const control = mistake && all("[name]", form).find(({ name, offsetParent }) => name === mistake.field && offsetParent);
  if (!control) return false;
  const [sentence, ...pointer] = mistake.message.split("\n"); // a formula's has a caret under the place
  const note = make("div", { className: "mistake", role: "alert" }, sentence);
  if (pointer.length) note.append(make("pre", {}, pointer.map((line) => line.slice(2)).join("\n")));
  control.ariaInvalid = true;
  const label = control.closest("label"), next = label.nextElementSibling;
  (next?.offsetTop === label.offsetTop ? next : label).after(note); // below the whole row
  return true;
}
