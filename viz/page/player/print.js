// Printing: the deck as 16:9 sheets, one step to each. They exist only while it prints.
const PRINT_SIZES = [...SIZES, 0.82, 0.75, 0.68, 0.6, 0.5, 0.4, 0.3];

function connectPrinting(player) {
  addEventListener("beforeprint", () => {
    const { slides, quiz, trail } = player;
    const deck = [capital(player.view), ...trail.map((slide) => slide.name)].join(" › ");
    const last = Math.min(slides.length - 1, quiz?.open?.step ?? Infinity);
    $("sheets").replaceChildren();
    for (let step = 0; step <= last; step++) {
      const figure = make("figure", {}, make("div", { className: "graph" }), make("figcaption"));
      const element = make("div", { className: "stage" }, figure, make("div", { className: "panel" }));
      const foot = [deck, placeName(slides, step), `${step + 1} / ${last + 1}`].map((text) => make("span", {}, text));
      $("sheets").append(make("article", {}, element, make("div", { className: "foot" }, ...foot)));
      const stage = new Stage(element);
      player.dress(stage, step);
      for (const part of all("#question, .screen", element)) part.remove();
      stage.arrange();
      if (stage.panel.hasMore) { // paper cannot scroll: take room from the picture, then from the type
        element.classList.add("crowded");
        stage.arrange(PRINT_SIZES);
      }
      stage.follow(false);
    }
  });
  addEventListener("afterprint", () => $("sheets").replaceChildren());
}
