// Where the reader is in the data, and the ways to move. Python wrote every slide; this shows one.
const BEAT = 2200; // milliseconds a screenful, when playing
const NOTHING = { cards: [], links: [] };

class Player extends EventTarget {
  // It sends "change" whenever it has drawn.
  constructor(element, data) {
    super();
    this.stage = new Stage(element);
    this.timer = 0;
    this.data = data;
    this.quiz = null;
    this.visit({});
  }

  // `steps` counts from the view's own deck inwards: [4, 2] is step 2 inside step 4.
  get place() {
    const { view, notation, steps } = this;
    return { view, notation, steps, quiz: Boolean(this.quiz) };
  }

  // Go to a place, or as near to it as the data allows.
  visit({ view, notation, steps = [0], quiz = this.place.quiz }) {
    const { views } = this.data, before = this.slides;
    this.view = Object.hasOwn(views, view) ? view : this.data.view;
    this.notation = Object.hasOwn(views[this.view], notation) ? notation : this.data.notation;
    this.steps = [];
    this.trail = []; // the slides that we are inside
    let deck = views[this.view][this.notation];
    for (const wanted of steps) {
      if (deck === undefined) break;
      if (this.steps.length) this.trail.push(this.slide);
      this.deck = this.data.decks[deck];
      this.slides = this.deck.slides;
      this.steps.push(clamp(0, Math.trunc(wanted) || 0, this.slides.length - 1));
      deck = this.slide.inside;
    }
    if (!quiz || this.slides !== before) this.quiz = null;
    if (quiz && this.hasQuestions) this.quiz ??= this.newQuiz();
    this.chosen = null;
    this.scoring = false;
    this.render(this.slides === before);
  }

  get step() { return this.steps.at(-1); }
  get slide() { return this.slides[this.step]; }
  get atEnd() { return this.step === this.slides.length - 1; }
  get hasQuestions() { return this.slides.some((slide) => slide.questions.length); }

  go(step) {
    this.visit({ ...this.place, steps: [...this.steps.slice(0, -1), step] });
  }

  // One screenful on. From the end of an inner deck, that is the step after the one it is inside.
  next() {
    if (this.turn(1) || this.scoring) return;
    if (this.chosen) return this.close();
    if (!this.atEnd) return this.go(this.step + 1);
    if (this.quiz) return this.quiz.open || this.showScore();
    if (!this.trail.length) return;
    this.stepOut();
    this.stage.panel.element.scrollTop = this.stage.panel.element.scrollHeight;
    this.next();
  }

  back() {
    if (this.turn(-1)) return;
    if (this.chosen || this.scoring) this.close();
    else if (this.step) this.go(this.step - 1);
    else this.stepOut();
  }

  turn(direction) {
    const turned = this.stage.panel.turn(direction);
    if (turned) this.stage.follow(true);
    this.announce();
    return turned;
  }

  stepInto(step = this.step) {
    if (this.quiz || this.slides[step].inside === undefined) return;
    this.visit({ ...this.place, steps: [...this.steps.slice(0, -1), step, 0] });
  }

  stepOut(depth = this.steps.length - 1) {
    if (depth) this.visit({ ...this.place, steps: this.steps.slice(0, depth) });
  }

  // Another view opens at the same phase of the same pass.
  switchView(view) {
    const { slides } = this.data.decks[this.data.views[view][this.notation]];
    const { phase, pass } = this.trail[0] ?? this.slide;
    const inPhase = (slide) => slide.phase === phase;
    const exact = slides.findIndex((slide) => inPhase(slide) && slide.pass === pass);
    this.stage.camera.zoomed = null;
    this.visit({ ...this.place, view, steps: [exact < 0 ? slides.findIndex(inPhase) : exact] });
  }

  // The first step of a phase, in this pass if it has one there.
  startOf(phase) {
    return this.slides.findIndex((slide) => slide.phase === phase && slide.pass === this.slide.pass);
  }

  // A card with leaves shows their paths. A card of code opens. Any other goes to its step, and
  // opens from there.
  choose(card) {
    if (this.chosen?.card === card) return this.close();
    if (!this.quiz && this.leafPicture?.leaves[card]) {
      this.chosen = { card, leaf: 0 };
      return this.render(true);
    }
    const { phase, pass } = this.slide;
    const own = this.slides.filter((slide) => slide.pass === pass && (slide.own ?? slide.cards).includes(card));
    const slide = own.find((each) => each.phase === phase) ?? own.find((each) => each.phase === "backward") ?? own[0];
    if (!slide) return;
    const step = this.slides.indexOf(slide);
    if (slide.inside === undefined || this.quiz || !(slide.own || slide === this.slide)) this.go(step);
    else this.stepInto(step);
  }

  // Once the weights have moved, paths are those of the next pass.
  get leafPicture() {
    return this.data.pictures[this.slide.after ?? this.slide.picture];
  }

  close() {
    const card = this.chosen?.card;
    this.go(this.step);
    const focus = this.stage.picture?.groups.get(`card ${card}`)?.[0] ?? this.stage.panel.element;
    focus.focus({ preventScroll: true });
  }

  // The quiz

  // It starts at this step; or at the first, if no question follows.
  newQuiz() {
    const follows = this.slides.slice(this.step).some((slide) => slide.questions.length);
    if (!follows) this.steps[this.steps.length - 1] = 0;
    const { element } = this.stage.panel;
    const changed = () => {
      this.render(true);
      if (!$("guess")) element.scrollTop = element.scrollHeight;
      ($("guess") ?? $("next")).focus({ preventScroll: true });
      $("guess")?.select();
    };
    const go = (step) => { this.go(step); changed(); };
    return new Quiz(this.slides, this.step, this.data.slips, { changed, go });
  }

  toggleQuiz() {
    if (this.quiz?.begun && !this.scoring) return this.showScore();
    this.visit({ ...this.place, quiz: !this.quiz });
  }

  showScore() {
    this.scoring = true;
    this.render(true);
    this.stage.panel.element.focus({ preventScroll: true });
  }

  // Playing

  pause() {
    clearInterval(this.timer);
    this.timer = 0;
    this.announce();
  }

  play() {
    if (this.timer) return this.pause();
    const finished = () => this.atEnd && !this.stage.panel.hasMore;
    const beat = () => {
      if (!$("guess")) this.next();
      if (finished()) this.pause();
    };
    this.timer = setInterval(beat, BEAT);
    if (finished()) this.go(0);
    else beat();
    this.announce();
  }

  // Drawing

  // Put a step of this deck on a stage, with nothing that the quiz still has to ask.
  dress(stage, step) {
    const { data, quiz } = this, slide = this.slides[step], open = quiz?.open?.step ?? Infinity;
    const shown = this.slides[Math.min(step, open)];
    stage.element.classList.toggle("quizzed", Boolean(quiz?.open));
    stage.draw(data, data.pictures[shown.picture], shown.at - (step >= open), step > open ? NOTHING : slide);
    if (step > open) return quiz.lock(stage.panel.write("Not yet"), step);
    const panel = stage.panel.write(slide.title, slide.html);
    quiz?.pose(panel, step, stage.element.dataset.picture === "full", slide.given);
  }

  render(glide) {
    const { stage, chosen, slide } = this, panel = stage.panel.element;
    const focused = panel.contains(document.activeElement);
    if (chosen) {
      const timeline = this.leafPicture, choose = (leaf) => {
        chosen.leaf = leaf;
        this.render(true);
        $("chips").children[leaf].focus();
      };
      const near = timeline.leaves[chosen.card].leaves[chosen.leaf].cards;
      stage.draw(this.data, timeline, timeline.finished, { cards: [chosen.card], links: [], near });
      showPaths(stage, timeline.leaves[chosen.card], chosen.leaf, { choose, close: () => this.close() });
    } else if (this.scoring) {
      stage.draw(this.data, null, 0, NOTHING);
      this.quiz.score(stage.panel.write("Your score"), () => this.toggleQuiz());
    } else {
      this.dress(stage, this.step);
      if (slide.inside !== undefined && !this.quiz) {
        panel.firstChild.append(button("into", "Step into", () => this.stepInto()));
      }
    }
    if (focused) panel.focus({ preventScroll: true });
    this.announce(); // first, since the bars take room from the stage
    this.arrange(glide);
  }

  arrange(glide = false) {
    const { panel } = this.stage;
    this.stage.arrange();
    if ($("question") && !this.scoring) panel.element.scrollTop = panel.element.scrollHeight;
    this.stage.follow(glide);
    this.announce();
  }

  announce() {
    this.dispatchEvent(new Event("change"));
  }
}
