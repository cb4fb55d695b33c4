// The panel for a chosen leaf: its paths to the output, each of which lights up when pointed at.
function showPaths(stage, { count, leaves }, chosen, { choose, close }) {
  const leaf = leaves[chosen], { picture } = stage, { cards } = stage.active;
  const panel = stage.panel.write(`Paths from ${leaf.name}`, leaf.html), heading = panel.firstChild;
  heading.append(button("close", "Close", close));
  if (count > 1) {
    const chips = make("div", { id: "chips" });
    leaves.forEach(({ name, text }, i) => {
      const chip = make("button", { innerHTML: name, onclick: () => choose(i) });
      chip.setAttribute("aria-label", text);
      chip.setAttribute("aria-pressed", i === chosen);
      chips.append(chip);
    });
    const note = `the ${leaves.length} largest gradients of ${count.toLocaleString("en")}`;
    if (count > leaves.length) chips.append(make("small", {}, note));
    heading.after(chips);
  }
  picture.spotlight(leaf);
  for (const path of all("[data-links]", panel)) {
    path.onpointerenter = path.onfocus = () => picture.light(cards, keysIn(path.dataset.links));
    path.onpointerleave = path.onblur = () => picture.light(cards, []);
  }
}
