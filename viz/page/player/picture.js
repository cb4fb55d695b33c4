// A drawing of the graph, with the numbers that are known at a step. No card ever moves.
const MOST_HALOS = 14; // more lit links than this would merge into one patch

class Picture {
  constructor(drawing) {
    this.drawing = drawing;
    this.svg = make("div", { innerHTML: drawing.svg }).firstChild;
    this.svg.firstElementChild.remove(); // its sheet of paper
    this.svg.setAttribute("role", "group");
    this.svg.classList.toggle("dense", !this.svg.querySelector(".label"));
    this.groups = new Map(); // a leaf may be drawn twice
    for (const group of this.svg.children) {
      const name = `${group.classList[0]} ${group.dataset.key}`;
      this.groups.set(name, [...(this.groups.get(name) ?? []), group]);
    }
    this.cards = all(".card", this.svg);
    this.links = all(".link, .label", this.svg);
    for (const line of all('.link [data-part="line"]', this.svg)) {
      const width = Number(line.getAttribute("stroke-width"));
      line.parentNode.prepend(Picture.twin(line, "halo", width + 7));
      line.after(Picture.twin(line, "pulse", width * 0.6));
    }
    for (const frame of all('.card [data-part="frame"]', this.svg)) {
      frame.parentNode.prepend(Picture.twin(frame, "halo"));
      frame.parentNode.setAttribute("role", "button");
      frame.parentNode.setAttribute("tabindex", 0);
    }
    // A link's tooltip and label hold numbers, so they stay out of the page until those are known.
    this.tips = new Map(this.links.map((link) => [link, link.querySelector("title")]));
    for (const link of this.links) link.setAttribute("aria-hidden", true);
  }

  static twin(shape, name, width = "") {
    const twin = shape.cloneNode();
    twin.removeAttribute("data-part");
    twin.classList.add(name);
    twin.style.strokeWidth = width;
    return twin;
  }

  boxes(keys, kind = "card") {
    const boxOf = (group) => (group.querySelector('[data-part="frame"]') ?? group).getBBox();
    return keys.flatMap((key) => this.groups.get(`${kind} ${key}`)?.slice(0, 1) ?? []).map(boxOf);
  }

  // Write each cell's latest text up to the step `known`, and colour the links that have flowed.
  paint({ cells, flows }, known) {
    for (const [group, part, changes] of cells) {
      const [, text, key] = changes.findLast(([from]) => from <= known) ?? changes[0];
      for (const each of this.groups.get(group) ?? []) {
        const cell = each.querySelector(`[data-part="${part}"]`);
        cell.textContent = text;
        cell.classList.toggle("pending", text.endsWith("?"));
        each.classList.toggle("blank", !text);
        if (key) cell.previousSibling.textContent = key;
      }
    }
    for (const link of this.links) {
      const [from, until] = flows[link.dataset.key], tip = this.tips.get(link);
      const flowed = link.classList.toggle("flowed", from <= known && known < until);
      if (!flowed) tip?.remove();
      else if (tip) link.prepend(tip);
    }
    for (const card of this.cards.filter((card) => card.hasAttribute("role"))) {
      card.setAttribute("aria-label", all("text", card).map((text) => text.textContent).join(" "));
    }
  }

  light(cards, links) {
    this.svg.classList.toggle("busy", links.length > 0);
    this.svg.classList.toggle("thronged", links.length > MOST_HALOS);
    this.mark("lit", { cards, links }, true);
  }

  // Dim all but these cards and links; or nothing, given null.
  spotlight(kept) {
    this.mark("dim", kept ?? { cards: [], links: [] }, !kept);
  }

  mark(name, { cards, links }, listed) {
    for (const [groups, keys] of [[this.cards, new Set(cards)], [this.links, new Set(links)]]) {
      for (const group of groups) {
        group.classList.toggle(name, keys.has(Number(group.dataset.key)) === listed);
      }
    }
  }
}
