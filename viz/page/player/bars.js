// The bars above and below the stage, kept true to the player's place.

// "Backward 3 of 9", and which pass that is if there are several.
function placeName(slides, step) {
  const { phase, pass } = slides[step], passes = slides.at(-1).pass + 1;
  const peers = slides.filter((slide) => slide.phase === phase && slide.pass === pass);
  const count = peers.length > 1 ? ` ${peers.indexOf(slides[step]) + 1}\u00a0of\u00a0${peers.length}` : "";
  return `${passes > 1 ? `Pass\u00a0${pass + 1}: ` : ""}${step || phase !== "problem" ? capital(phase) + count : "Start"}`;
}

function showBars(player) {
  const { slides, step, slide, quiz, data } = player;
  const set = (control, pressed, disabled = false) => {
    if (pressed !== null) control.setAttribute("aria-pressed", pressed);
    control.setAttribute("aria-disabled", disabled); // which, unlike `disabled`, keeps the focus
  };
  const views = Object.keys(data.views);
  if (String(views) !== String(all("#views button").map((each) => each.dataset.view))) {
    $("views").replaceChildren(...views.map((view) => make("button", {}, capital(view))));
    views.forEach((view, i) => { $("views").children[i].dataset.view = view; });
  }
  $("views").hidden = views.length < 2;
  // Another view or notation would show the quiz's answers.
  for (const [selector, name] of [["#views button", "view"], ["#notations button", "notation"]]) {
    for (const each of all(selector)) {
      const current = each.dataset[name] === player[name];
      set(each, current, Boolean(quiz) && !current);
    }
  }
  for (const each of all("#phases button")) {
    each.hidden = player.startOf(each.dataset.phase) < 0;
    set(each, each.dataset.phase === slide.phase);
  }
  set($("quiz"), Boolean(quiz), !player.hasQuestions);
  set($("play"), Boolean(player.timer));
  set($("fit"), player.stage.camera.zoomed === "whole");
  $("more").hidden = !player.stage.panel.hasMore;
  $("zoom").hidden = player.stage.element.dataset.picture !== "full";
  $("place").textContent = player.scoring ? "Score" : placeName(slides, step);
  $("scrubber").max = slides.length - 1;
  $("scrubber").value = step;
  $("scrubber").setAttribute("aria-valuetext", $("place").textContent);
  showTrail(player);
}

// The breadcrumb: each name but the last leads back out to that level.
function showTrail(player) {
  const { trail } = player, names = [capital(player.view), ...trail.map((slide) => slide.name)];
  if ($("trail").dataset.names === String(names)) return;
  $("trail").dataset.names = names;
  const crumbs = names.map((name, i) => i < trail.length
    ? make("button", { title: name, onclick: () => player.stepOut(i + 1) }, name)
    : make("b", { title: name }, name));
  const focused = $("trail").contains(document.activeElement);
  $("trail").replaceChildren(make("div", {}, ...crumbs), button("out-of", "Step out", () => player.stepOut()));
  $("trail").hidden = !trail.length;
  if (focused) $("panel").focus({ preventScroll: true });
}
