// The formulas of a step: wrapped, fitted to their room, and turned a screenful at a time.
const MATHML = "http://www.w3.org/1998/Math/MathML";
const SIZES = [1.15, 1.05, 0.97, 0.9]; // to try, in em. The last is 16 px on a 1280×720 screen
const BOARD_SIZES = [1.6, 1.45, 1.3, ...SIZES]; // where the formulas have the stage to themselves

// MathML does not wrap, so cut a side of an equation before its operators.
function wrap(math) {
  const flat = (node) => {
    const has = (selector) => [...node.children].some((child) => child.matches(selector));
    const infix = node.localName === "mrow" && has("mo") && !has("[stretchy], [form], mtable");
    return infix ? [...node.children].flatMap(flat) : [node];
  };
  const pieces = [];
  for (const node of flat(math.firstChild)) {
    const sign = node.localName === "mo" ? node.textContent : "";
    if (sign) node.setAttribute("form", "infix");
    if (!pieces.length || (sign && sign !== "·")) pieces.push(document.createElementNS(MATHML, "math"));
    pieces.at(-1).append(node);
  }
  math.replaceWith(...pieces);
}

class Panel {
  constructor(element) {
    this.element = element;
  }

  write(heading, html = "") {
    const { element } = this;
    element.innerHTML = `<h2><span>${heading}</span></h2>${html}`;
    all(".side > math", element).forEach(wrap);
    element.scrollTop = 0;
    return element;
  }

  get hasMore() {
    const { scrollTop, clientHeight, scrollHeight } = this.element;
    return scrollTop + clientHeight < scrollHeight - 0.6 * fontSize(this.element) - 2;
  }

  // Take the largest size at which everything shows, or else the smallest.
  fit(sizes) {
    const { element } = this, scrolled = element.scrollTop;
    for (const size of sizes) {
      element.style.setProperty("--size", size);
      this.narrow();
      element.scrollTop = 0;
      if (!this.hasMore) break;
    }
    element.scrollTop = scrolled;
  }

  // Shrink each line that has a piece, such as a matrix, too wide to wrap.
  narrow() {
    const lines = all("section p", this.element);
    for (const line of lines) line.style.fontSize = "";
    const shares = lines.map((line) => line.clientWidth / line.scrollWidth);
    lines.forEach((line, i) => {
      if (shares[i] < 1) line.style.fontSize = `max(9px, ${0.97 * shares[i]}em)`;
    });
  }

  // Scroll by a screenful, so that the first line that was cut off shows whole. False at the end.
  turn(direction) {
    const { element } = this, { top, bottom, height } = element.getBoundingClientRect();
    if (direction > 0 ? !this.hasMore : element.scrollTop < 1) return false;
    const margin = 2 * fontSize(element); // the "More" button covers this much
    const boxes = (selector) => all(selector, element).map((part) => part.getBoundingClientRect());
    const cut = [...boxes("section"), ...boxes("p"), ...boxes(".side")]
      .find((box) => box.bottom > bottom - margin && box.top > top + height / 4);
    const most = height - margin;
    element.scrollTop += direction > 0 ? Math.min(most, (cut?.top ?? Infinity) - top - 6) : -most;
    return true;
  }

  // The cards that the sections in sight are about.
  get cards() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return all("section[data-cards]", this.element).flatMap((part) => {
      const box = part.getBoundingClientRect();
      return box.top >= top - 1 && box.top < bottom ? keysIn(part.dataset.cards) : [];
    });
  }
}
