// What part of a picture is in sight. It follows the step until the reader pans or zooms.
const SMALLEST_TYPE = 12.5; // in a picture's own units
const GLIDE = 280; // milliseconds

function around(boxes, margin = 0) {
  const x = Math.min(...boxes.map((box) => box.x)) - margin;
  const y = Math.min(...boxes.map((box) => box.y)) - margin;
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + margin - x;
  const height = Math.max(...boxes.map((box) => box.y + box.height)) + margin - y;
  return { x, y, width, height };
}

class Camera {
  // `onmove` is given the box that comes into sight.
  constructor(frame, onmove) {
    Object.assign(this, { frame, onmove });
    this.zoomed = null; // the reader's own scale; "whole" to fit the picture; null to follow
    this.x = this.y = 0;
    this.scale = 1;
  }

  mount(svg) {
    this.svg = svg;
    this.bounds = around([svg.getBBox()], 6);
  }

  // The scale at which a picture's numbers are nearly as large as the panel's.
  get legible() {
    return (0.89 * fontSize(this.frame)) / SMALLEST_TYPE;
  }

  fitting(box = this.bounds) {
    const { clientWidth, clientHeight } = this.frame;
    return Math.min(clientWidth / box.width, clientHeight / box.height, 1.6 * this.legible) || 1;
  }

  // Show the first box, and as many of the others as fit. With no box, show the whole picture.
  follow(boxes, glide = false) {
    const automatic = boxes.length ? Math.max(this.fitting(), this.legible) : this.fitting();
    const first = boxes.length ? around([boxes[0]], 10) : this.bounds;
    const before = this.scale;
    this.scale = this.zoomed === "whole" ? this.fitting()
      : this.zoomed ?? Math.min(automatic, this.fitting(first));
    let wanted = first;
    for (const box of boxes.slice(1)) {
      const wider = around([wanted, around([box], 10)]);
      if (this.fitting(wider) >= this.scale) wanted = wider;
    }
    for (const [axis, size, client] of [["x", "width", "clientWidth"], ["y", "height", "clientHeight"]]) {
      const room = this.frame[client] / this.scale, start = this.bounds[axis], whole = this.bounds[size];
      const middle = wanted[axis] + wanted[size] / 2;
      const inSight = Math.abs(middle - this[axis]) <= Math.abs(room - wanted[size]) / 2;
      const centre = inSight && before === this.scale ? this[axis] : middle;
      this[axis] = room >= whole ? start + whole / 2
        : clamp(start + room / 2, centre, start + whole - room / 2);
    }
    this.apply(glide && !matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  apply(glide = false) {
    if (!this.frame.clientWidth) return;
    const width = this.frame.clientWidth / this.scale, height = this.frame.clientHeight / this.scale;
    const to = [this.x - width / 2, this.y - height / 2, width, height], from = this.box ?? to;
    const start = performance.now();
    const move = () => {
      const left = glide ? Math.max(0, 1 - (performance.now() - start) / GLIDE) ** 2 : 0;
      this.box = to.map((end, i) => end + left * (from[i] - end));
      this.svg.setAttribute("viewBox", this.box.join(" "));
      if (left) this.gliding = requestAnimationFrame(move);
    };
    cancelAnimationFrame(this.gliding);
    move();
    this.onmove({ x: to[0], y: to[1], width, height });
  }

  pan(dx, dy) {
    const { x, y, width, height } = this.bounds;
    this.x = clamp(x, this.x - dx / this.scale, x + width);
    this.y = clamp(y, this.y - dy / this.scale, y + height);
    this.apply();
  }

  // The point under the pointer stays where it is.
  zoom(factor, at) {
    if (!this.svg) return;
    const box = this.frame.getBoundingClientRect();
    const scale = clamp(this.fitting() / 2, this.scale * factor, 4 * this.legible);
    if (at) {
      this.x += (at.clientX - box.left - box.width / 2) * (1 / this.scale - 1 / scale);
      this.y += (at.clientY - box.top - box.height / 2) * (1 / this.scale - 1 / scale);
    }
    this.zoomed = this.scale = scale;
    this.apply();
  }

  // Drag, wheel and pinch. `dragged` tells a drag from a click.
  listen(onzoom) {
    const fingers = new Map();
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.frame.addEventListener("pointerdown", (event) => {
      if (!fingers.size) this.dragged = 0;
      fingers.set(event.pointerId, event);
    });
    addEventListener("pointermove", (event) => {
      const last = fingers.get(event.pointerId);
      if (!last) return;
      if (!event.buttons) return void fingers.delete(event.pointerId); // let go outside the frame
      fingers.set(event.pointerId, event);
      this.dragged += apart(event, last);
      const other = [...fingers.values()].find((finger) => finger !== event);
      if (!other) return this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
      this.zoom(apart(event, other) / (apart(last, other) || 1), other);
      onzoom();
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => fingers.delete(event.pointerId));
    }
    this.frame.addEventListener("wheel", (event) => {
      if (parent !== self && !event.ctrlKey && !event.metaKey) return; // let a notebook scroll
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event);
      onzoom();
    }, { passive: false });
  }
}
