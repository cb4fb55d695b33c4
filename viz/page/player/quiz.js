// The quiz: it asks for each result in turn, and keeps out of the page all that would give it away.
const TRIES = 2;

class Quiz {
  // `changed(focus)` draws the step again; `go(step)` goes to another.
  constructor(slides, from, slips, { changed, go }) {
    Object.assign(this, { slips, changed, go });
    this.items = slides.flatMap((slide, step) => step < from ? [] :
      slide.questions.map((question) => ({ step, question, guesses: [], result: null })));
  }

  // The first question that has no result yet. Nothing after it may be seen.
  get open() {
    return this.items.find((item) => !item.result);
  }

  get begun() {
    return this.items.some((item) => item.result);
  }

  answer(item, typed) {
    const verdict = judge(typed, item.question);
    item.remark = verdict.outcome === "again" ? verdict.remark : "";
    item.typed = verdict.outcome === "right" ? "" : typed;
    if (verdict.outcome === "wrong") item.guesses.push({ typed, ...verdict });
    if (verdict.outcome === "right") item.result = "right";
    else if (item.guesses.length === TRIES) item.result = "missed";
    this.changed();
  }

  giveUp(items) {
    for (const item of items) item.result ??= "missed";
    this.changed();
  }

  // What is known of a wrong guess. Several slips may give one number, and then any may be the cause.
  explain({ typed, remark, slips = [] }) {
    const named = slips.map((id) => this.slips[id]);
    const cause = named.length ? `That is what you get with ${named.map((slip) => slip.name).join(", or with ")}.` : "";
    return [`✗ You wrote ${typed}.`, remark, cause, named.length === 1 && named[0].advice].filter(Boolean).join(" ");
  }

  // Mark the step's answered questions, and pose its open one. `bare` hides the rule's numbers,
  // since they are in the picture, or else `given`.
  pose(panel, step, bare, given) {
    const numbers = all(".ask", panel);
    for (const item of this.items.filter((each) => each.step === step)) {
      const number = numbers[item.question.ask], line = number.closest("p"), clause = number.closest(".clause");
      const verdict = (className, text) => make("small", { className: `verdict ${className}` }, text);
      if (item.result) {
        const right = item.result === "right", last = item.guesses.at(-1);
        number.classList.add(right ? "right" : "wrong");
        if (clause.nextSibling?.matches(".verdict")) clause.nextSibling.remove(); // of a matrix's last entry
        if (right) clause.after(verdict("right", last ? "✓ Right, at the second try" : "✓ Right"));
        else if (last) clause.after(verdict("wrong", this.explain(last)));
        continue;
      }
      const hidden = bare && !item.hinted && !item.guesses.length;
      const hasRule = all(".side:not(.worked)", clause).length > 2;
      const worked = hasRule ? all(".worked", clause) : [];
      this.conceal(panel, numbers.slice(item.question.ask), hidden ? worked : []);
      line.after(this.form(item, hidden && worked.length > 0, bare && given));
      if (item.guesses.length) line.after(verdict("wrong", `${this.explain(item.guesses[0])} Try once more.`));
      return;
    }
  }

  conceal(panel, [number, ...later], worked) {
    const side = number.closest(".side");
    for (const part of all("section, p, .clause, .side, small", panel)) {
      if (side.compareDocumentPosition(part) === Node.DOCUMENT_POSITION_FOLLOWING) part.remove();
    }
    for (const part of [...worked, ...all(".rival, .agrees", panel)]) part.remove();
    for (const each of [number, ...later]) {
      each.textContent = each === number ? "?" : "·";
      each.removeAttribute("data-value");
    }
    number.classList.add("open");
  }

  form(item, hint, given) {
    const input = make("input", { id: "guess", value: item.typed ?? "", placeholder: "Answer",
      autocomplete: "off", autocapitalize: "off", spellcheck: false, enterKeyHint: "done" });
    input.setAttribute("aria-label", `Your answer for ${item.question.name}`);
    const check = () => this.answer(item, input.value.trim());
    input.oninput = () => { item.typed = input.value; };
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault(); // or it would also press the button that takes the focus
      check();
    };
    const row = buttonRow(input, button("check", "Check", check));
    if (hint) row.append(button("hint", "Hint", () => { item.hinted = true; this.changed(); }));
    row.append(button("reveal", "Show", () => this.giveUp([item])));
    const count = `Question ${this.items.indexOf(item) + 1} of ${this.items.length}${given ? `. Given: ${given}` : ""}`;
    return make("div", { id: "question" }, row, make("small", { id: "remark" }, item.remark || count));
  }

  // In place of a step that lies beyond the open question.
  lock(panel, step) {
    const before = this.items.filter((item) => !item.result && item.step < step);
    const count = before.length === 1 ? "1 question" : `${before.length} questions`;
    panel.append(section(
      sentence(`This step would give away the answers to ${count} before it.`),
      buttonRow(
        button("resume", "Back to the question", () => this.go(this.open.step)),
        button("skip", "Skip to here", () => this.giveUp(before)))));
  }

  score(panel, end) {
    const done = this.items.filter((item) => item.result);
    const right = done.filter((item) => item.result === "right");
    const second = right.filter((item) => item.guesses.length).length;
    const left = this.items.length - done.length;
    const details = [`${right.length - second} at the first try`, second && `${second} at the second`,
      left && `${left} not reached`];
    const misses = done.filter((item) => item.result === "missed");
    panel.append(section(
      make("p", { id: "score" }, `${right.length} of ${done.length}`),
      sentence(`${details.filter(Boolean).join(", ")}.`),
      buttonRow(
        left ? button("resume", "Go on", () => this.go(this.open.step)) : "",
        misses.length ? button("retry", "Try the misses again", () => this.retry(misses)) : "",
        button("end", "End the quiz", end))));
    for (const { question, guesses } of misses) {
      const said = guesses.length ? guesses.map((guess) => this.explain(guess)) : ["Shown, not tried."];
      const miss = make("section", { className: "miss", innerHTML: question.html });
      miss.append(...said.map((text) => make("small", { className: "verdict" }, text)));
      panel.append(miss);
    }
    all(".side > math", panel).forEach(wrap);
  }

  retry(misses) {
    for (const item of misses) Object.assign(item, { result: null, guesses: [], typed: "", hinted: false, remark: "" });
    this.go(this.open.step);
  }
}
