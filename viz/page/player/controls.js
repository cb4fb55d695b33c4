// Keys, clicks and the window's size, turned into the player's moves.
function connectControls(player) {
  const { stage } = player, { camera } = stage;
  const zoom = (factor) => { camera.zoom(factor); player.announce(); };
  const fit = () => {
    camera.zoomed = camera.zoomed === "whole" ? null : "whole";
    stage.follow(true);
    player.announce();
  };
  // A move by hand stops the playing, and puts the caret in a question's box. Not on a touch
  // screen, whose keyboard would cover the picture.
  const byHand = (move) => (event) => {
    player.pause();
    move(event);
    if (matchMedia("(pointer: fine)").matches) $("guess")?.focus({ preventScroll: true });
  };
  // A clicker has no other key with which to get past a question.
  const pageDown = () => {
    if (!$("reveal")) return player.next();
    if ($("reveal").classList.contains("armed")) return $("reveal").click();
    $("reveal").classList.add("armed");
    $("remark").textContent = "Press again to show the answer.";
  };
  const next = byHand(() => player.next()), back = byHand(() => player.back());
  const keys = {
    ArrowRight: next, ArrowDown: next, PageDown: byHand(pageDown),
    ArrowLeft: back, ArrowUp: back, PageUp: back,
    Home: byHand(() => player.go(0)), End: byHand(() => player.go(Infinity)),
    Enter: byHand(() => (player.quiz ? $("guess") || player.next() : player.stepInto())),
    Escape: byHand(() => (player.chosen || player.scoring ? player.close() : player.stepOut())),
    " ": () => player.play(),
    "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), "0": fit,
  };
  const choose = (card) => { player.pause(); player.choose(Number(card.dataset.key)); };

  addEventListener("keydown", (event) => {
    const { key, target } = event, presses = key === "Enter" || key === " ";
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, key)) return;
    const typing = target.id === "guess" || target.matches("input:not(#scrubber), textarea, select");
    const leaves = target.id === "guess" && (key.startsWith("Page") || (/^(Arrow|Home|End)/.test(key) && !target.value));
    if ((typing && !leaves) || (presses && target.localName === "button")) return;
    event.preventDefault();
    if (presses && target.closest(".card")) choose(target.closest(".card"));
    else keys[key]();
  });

  // A clicked button hands the focus on, so that Space plays and does not press it again.
  addEventListener("click", ({ detail }) => {
    const held = document.activeElement;
    if (detail && (held === document.body || held.matches("header *, footer button, #more, .card"))) {
      $("panel").focus({ preventScroll: true });
    }
  });

  const onButton = (id, act) => {
    $(id).onclick = (event) => {
      const pressed = event.target.closest("button");
      if (pressed && pressed.getAttribute("aria-disabled") !== "true") act(pressed.dataset);
    };
  };
  onButton("views", byHand(({ view }) => view === player.view || player.switchView(view)));
  onButton("notations", byHand(({ notation }) => player.visit({ ...player.place, notation })));
  onButton("phases", byHand(({ phase }) => player.go(player.startOf(phase))));
  onButton("quiz", byHand(() => player.toggleQuiz()));
  const buttons = { next, back, more: next, play: keys[" "], in: keys["+"], out: keys["-"], fit, print: () => print() };
  for (const [id, act] of Object.entries(buttons)) onButton(id, act);
  $("scrubber").oninput = ({ target }) => {
    const step = Number(target.value);
    player.pause();
    player.go(step);
  };

  camera.listen(() => player.announce());
  $("graph").onclick = ({ target }) => {
    if (camera.dragged > 5) return;
    if (target.closest(".card")) choose(target.closest(".card"));
    else if (player.chosen) player.close();
  };
  // A card that is reached with Tab comes into sight.
  $("graph").addEventListener("focusin", ({ target }) => {
    if (target.matches(".card:focus-visible") && !stage.picture.drawing.map) camera.follow([target.getBBox()]);
  });
  $("panel").onscroll = () => { $("more").hidden = !stage.panel.hasMore; };

  // This also lays out a page that was opened off screen, as in a notebook.
  new ResizeObserver(() => player.arrange()).observe(stage.element);
  player.addEventListener("change", () => showBars(player));
  showBars(player);
}

// The system's theme, or in a frame the host's, until the reader chooses.
function connectTheme() {
  const { dataset } = document.documentElement, night = matchMedia("(prefers-color-scheme: dark)");
  night.onchange = () => { dataset.theme = night.matches ? "dark" : "light"; };
  $("theme").onclick = () => { dataset.theme = dataset.theme === "dark" ? "light" : "dark"; };
  night.onchange();
}
