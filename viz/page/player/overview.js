// A small map of a picture that is only partly in sight, so that an audience keeps its bearings.
const SVG = "http://www.w3.org/2000/svg";
const CORNERS = [["right", "top"], ["right", "bottom"], ["left", "top"], ["left", "bottom"]];

class Overview {
  constructor(picture, bounds) {
    const rectangle = (box) => Overview.place(document.createElementNS(SVG, "rect"), box);
    this.picture = picture;
    this.bounds = bounds;
    this.cards = picture.cards.filter((card) => card.hasAttribute("role"));
    this.boxes = this.cards.map((card) => card.querySelector('[data-part="frame"]').getBBox());
    this.sight = rectangle(bounds);
    this.sight.classList.add("sight");
    this.svg = document.createElementNS(SVG, "svg");
    this.svg.classList.add("overview");
    this.svg.setAttribute("aria-hidden", true);
    this.svg.setAttribute("viewBox", `${bounds.x} ${bounds.y} ${bounds.width} ${bounds.height}`);
    this.svg.append(...this.boxes.map(rectangle), this.sight);
    picture.svg.after(this.svg);
  }

  static place(element, box) {
    for (const name of ["x", "y", "width", "height"]) element.setAttribute(name, box[name]);
    return element;
  }

  // It stands in the corner where it covers least, and a lit card counts for most.
  show(sight, frame) {
    const shared = (a, b) => Math.max(0, Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x))
      * Math.max(0, Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y));
    const { bounds, svg } = this, lit = this.cards.map((card) => card.classList.contains("lit"));
    const size = Math.min((0.2 * sight.width) / bounds.width, (0.26 * sight.height) / bounds.height);
    const width = size * bounds.width, height = size * bounds.height, scale = frame.clientWidth / sight.width;
    const covers = ([side, end]) => {
      const corner = { width, height, x: sight.x + (side === "right" ? sight.width - width : 0),
        y: sight.y + (end === "bottom" ? sight.height - height : 0) };
      return this.boxes.reduce((sum, box, i) => sum + shared(box, corner) * (lit[i] ? 100 : 1), 0);
    };
    const [side, end] = CORNERS.reduce((best, each) => (covers(each) < covers(best) ? each : best));
    const needed = shared(sight, bounds) < 0.8 * bounds.width * bounds.height && frame.clientWidth > 480;
    svg.style.cssText = `${side}: 4px; ${end}: 4px; width: ${width * scale}px; height: ${height * scale}px;
      display: ${needed ? "block" : "none"}`;
    lit.forEach((on, i) => svg.children[i].classList.toggle("active", on));
    Overview.place(this.sight, sight);
  }
}
