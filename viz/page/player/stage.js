// A picture beside or above a panel: the screen's, or one printed sheet's.
class Stage {
  constructor(element) {
    this.element = element;
    this.frame = element.querySelector(".graph");
    this.legend = element.querySelector("figcaption");
    this.camera = new Camera(this.frame, (sight) => this.overview?.show(sight, this.frame));
    this.panel = new Panel(element.querySelector(".panel"));
    this.picture = null;
    this.active = { cards: [], links: [] };
  }

  // Show a picture of the data as it stands at the step `known`, with the `active` parts lit.
  draw(data, timeline, known, active) {
    const drawing = timeline ? data.drawings[timeline.drawing] : null;
    this.element.dataset.picture = !drawing ? "none" : drawing.map ? "map" : "full";
    if (drawing !== this.picture?.drawing) {
      this.picture = drawing && new Picture(drawing);
      this.overview = null;
      this.frame.replaceChildren(this.picture?.svg ?? "");
      this.legend.innerHTML = drawing?.legend ?? "";
    }
    this.active = active;
    this.picture?.paint(timeline, known);
    this.picture?.light(active.cards, active.links);
    this.picture?.spotlight(null);
  }

  // The panel goes below the picture on an upright screen, and below a long, low picture.
  arrange(sizes) {
    const { element, camera } = this, { clientWidth: width, clientHeight: height } = element;
    if (!width || !height) return; // off screen; this runs again when there is room
    let stacked = width < 520 || width < height, share = stacked ? 0.42 : 0.57;
    if (this.picture) {
      camera.mount(this.picture.svg);
      this.overview ??= new Overview(this.picture, camera.bounds);
      const { bounds, legible } = camera, needed = (bounds.height * legible + 50) / height;
      const low = needed < 0.56 && bounds.width * legible > 0.6 * width && height > 400;
      if (low && !this.picture.drawing.map) [stacked, share] = [true, Math.max(needed, 0.3)];
      const across = (bounds.width * legible + 2) / width; // a little more room may show it whole
      if (!stacked && across < 0.69) share = Math.max(share, across);
    }
    element.classList.toggle("stacked", stacked);
    element.style.setProperty("--share", `${100 * share}%`);
    const board = element.dataset.picture !== "full" && width > 900 && !element.querySelector("#score");
    this.panel.fit(sizes ?? (board ? BOARD_SIZES : SIZES));
  }

  follow(glide) {
    const { picture, active, camera, panel } = this;
    if (!picture || !this.frame.clientWidth) return;
    if (picture.drawing.map) return camera.follow([]);
    // Of many lit cards, those whose lines are in sight come first.
    const inSight = panel.cards.filter((key) => active.cards.includes(key));
    const boxes = picture.boxes([...inSight, ...active.cards, ...panel.cards]);
    camera.follow([...boxes, ...picture.boxes(active.links, "label"), ...picture.boxes(active.near ?? [])], glide);
  }
}
