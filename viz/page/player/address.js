// The address holds the place: #view=neurons&notation=nielsen&step=5, or step=5.2 inside step 5.
function connectAddress(player) {
  if (location.protocol === "about:") return; // a notebook's frame has no address of its own
  const text = () => {
    const { view, notation, steps, quiz } = player.place;
    return `#view=${view}&notation=${notation}&step=${steps.join(".")}${quiz ? "&quiz" : ""}`;
  };
  let written, held = false;
  const read = () => {
    const fields = new URLSearchParams(location.hash.slice(1));
    const steps = (fields.get("step") ?? "0").split(".").map(Number);
    written = null;
    player.pause();
    player.visit({ view: fields.get("view"), notation: fields.get("notation"), steps, quiz: fields.has("quiz") });
    written = text();
  };
  const write = () => {
    if (held || written === null || written === text()) return;
    written = text();
    history[player.timer ? "replaceState" : "pushState"](null, "", written);
  };
  // Browsers limit how often a page may write its history, so a held key or a dragged scrubber
  // leaves only its last place there.
  const hold = (now) => { held = now; write(); };
  addEventListener("keydown", (event) => hold(event.repeat), true);
  $("scrubber").addEventListener("pointerdown", () => hold(true));
  for (const type of ["keyup", "pointerup", "pointercancel"]) addEventListener(type, () => hold(false));
  player.addEventListener("change", write);
  addEventListener("hashchange", read);
  read();
}
