// Pan and zoom: drag, wheel, pinch and buttons. The camera is a centre and a scale.
class Camera {
  constructor(window_, width, height) {
    Object.assign(this, { window: window_, width, height, fingers: new Map(), dragged: 0 });
    window_.addEventListener("pointerdown", (event) => {
      if (!this.fingers.size) this.dragged = 0;
      this.fingers.set(event.pointerId, event);
    });
    addEventListener("pointermove", (event) => this.drag(event));
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => this.fingers.delete(event.pointerId));
    }
    window_.addEventListener("wheel", (event) => {
      if (parent !== self && !event.ctrlKey && !event.metaKey) return; // let a notebook scroll
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event);
    }, { passive: false });
  }

  get fitting() {
    const { clientWidth, clientHeight } = this.window;
    return Math.min(clientWidth / this.width, clientHeight / this.height, 2.2) || 1;
  }

  // Show the whole graph; or, if that needs a scale under `least`, its start at that scale.
  fit(least = 0) {
    this.scale = Math.max(this.fitting, least);
    this.x = Math.min(this.width, this.window.clientWidth / this.scale) / 2;
    this.y = this.height / 2;
    this.apply();
  }

  apply() {
    const w = this.window.clientWidth / this.scale, h = this.window.clientHeight / this.scale;
    this.x = Math.max(0, Math.min(this.width, this.x));
    this.y = Math.max(0, Math.min(this.height, this.y));
    this.window.firstChild.setAttribute("viewBox", `${this.x - w / 2} ${this.y - h / 2} ${w} ${h}`);
  }

  // The point under the pointer stays where it is.
  zoom(factor, at) {
    const box = this.window.getBoundingClientRect();
    const scale = Math.max(this.fitting / 2, Math.min(5, this.scale * factor));
    if (at) {
      this.x += (at.clientX - box.left - box.width / 2) * (1 / this.scale - 1 / scale);
      this.y += (at.clientY - box.top - box.height / 2) * (1 / this.scale - 1 / scale);
    }
    this.scale = scale;
    this.apply();
  }

  drag(event) {
    const last = this.fingers.get(event.pointerId);
    if (!last) return;
    if (!event.buttons) return void this.fingers.delete(event.pointerId); // let go outside the frame
    this.fingers.set(event.pointerId, event);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const other = [...this.fingers.values()].find((finger) => finger !== event);
    this.dragged += apart(event, last);
    if (other) return this.zoom(apart(event, other) / (apart(last, other) || 1), other);
    this.x -= (event.clientX - last.clientX) / this.scale;
    this.y -= (event.clientY - last.clientY) / this.scale;
    this.apply();
  }

  // Move only if the card is out of sight.
  reveal(card) {
    const { x, y, width, height } = card.getBBox();
    const w = this.window.clientWidth / this.scale, h = this.window.clientHeight / this.scale;
    const centred = (at, room, whole) =>
      room >= whole ? whole / 2 : Math.max(room / 2, Math.min(whole - room / 2, at));
    if (Math.abs(x + width / 2 - this.x) > (w - width) / 2) {
      this.x = centred(x + width / 2 - Math.max(0, w - width) / 4, w, this.width); // inputs too
    }
    if (Math.abs(y + height / 2 - this.y) > (h - height) / 2) {
      this.y = centred(y + height / 2, h, this.height);
    }
    this.apply();
  }
}
