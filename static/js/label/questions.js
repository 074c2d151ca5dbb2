// A form's questions, one of which is current: it receives the answer keys, and its guidance is shown.

import { Question } from "./question.js";

const ANSWER_KEYS = [..."yns0123456789"];
const CONTROL_SELECTOR = "a[href], button, summary, input, textarea";

export class QuestionList {
  #typedPrefix = ""; // the first digit of a two-digit option number

  // `onComplete` is called when a key answers the last question.
  constructor(form, onComplete = () => {}) {
    Object.assign(this, { form, onComplete });
    this.items = [...form.querySelectorAll(".question")].map((element) => new Question(element));
    for (const [index, question] of this.items.entries()) {
      question.element.addEventListener("change", ({ target }) => this.#handleChange(index, target));
      question.nextButton?.addEventListener("click", () => this.#moveToNext(index));
      question.field?.addEventListener("focus", () => this.moveTo(index));
      question.field?.addEventListener("keydown", (event) => {
        if (event.key !== "Backspace" || event.repeat || question.field.value || question.field.validity.badInput) return;
        event.preventDefault();
        this.#moveBack();
      });
    }
    this.#updateAsked();
    this.moveTo(0);
  }

  get current() {
    return this.items[this.currentIndex];
  }

  get answers() {
    const pairs = this.items.filter((question) => question.isAsked).map((question) => [question.key, question.answer]);
    return Object.fromEntries(pairs.filter(([, answer]) => answer !== undefined));
  }

  set answers(answers) {
    const byKey = new Map(Object.entries(answers));
    for (const question of this.items) question.answer = byKey.get(question.key);
    this.#updateAsked();
    this.moveTo(Math.max(this.firstUnansweredIndex, 0));
  }

  get firstUnansweredIndex() {
    return this.items.findIndex((question) => question.needsAnswer);
  }

  // Makes the first asked question from `index` current. Past the last one none is, so that an
  // accidental key press changes nothing.
  moveTo(index) {
    const candidates = [this.#findAskedIndex(index), this.firstUnansweredIndex, this.items.length];
    this.currentIndex = candidates.find((candidate) => candidate >= 0);
    this.#typedPrefix = "";
    for (const question of this.items) question.element.classList.toggle("current", question === this.current);
    this.#showGuidance((this.current ?? this.items.findLast((question) => question.isAsked)).key);
  }

  // Handles Enter on a question that has no single key for its answer. Returns false if the form should be submitted instead.
  confirmCurrent() {
    const { current } = this;
    const isConfirmable = current && (current.field || current.isMultiple) && !current.needsAnswer;
    if (!isConfirmable || document.activeElement.id === "note" || this.#findAskedIndex(this.currentIndex + 1) < 0) return false;
    this.#moveToNext(this.currentIndex);
    return true;
  }

  createKeyBindings() {
    return {
      ...Object.fromEntries(ANSWER_KEYS.map((key) => [key, () => this.#pressKey(key)])),
      Backspace: () => this.#moveBack(),
    };
  }

  #pressKey(key) {
    const question = this.current;
    if (!question) return;
    const typed = this.#typedPrefix + key;
    const [button] = question.findButtons(typed);
    const isPartial = button?.dataset.keystrokes.length > typed.length;
    this.#typedPrefix = isPartial ? typed : "";
    if (!button || isPartial) return;
    button.checked = !(question.isMultiple && button.checked);
    button.dispatchEvent(new Event("change", { bubbles: true }));
    this.#announceAnswer(question);
    if (!this.current) this.onComplete();
  }

  #moveToNext(index) {
    this.moveTo(index + 1);
    this.#announceAnswer(this.items[index]);
  }

  #moveBack() {
    const end = this.currentIndex || this.items.length;
    this.moveTo(this.items.findLastIndex((question, index) => question.isAsked && index < end));
    this.#focusCurrent();
  }

  #handleChange(index, control) {
    const question = this.items[index];
    if (question.field) return;
    if (question.isMultiple) question.uncheckExcluded(control);
    this.#updateAsked();
    this.moveTo(question.isMultiple ? index : index + 1);
    // On a phone, the panel shows one question at a time. After a choice of several, the user scrolls on.
    if (!question.isMultiple) (this.current?.element ?? this.form.querySelector("#submit")).scrollIntoView({ block: "nearest" });
  }

  #findAskedIndex(start) {
    return this.items.findIndex((question, index) => question.isAsked && index >= start);
  }

  #updateAsked() {
    const failedKeys = this.items.filter((question) => question.answer === "fail").map((question) => question.key);
    for (const question of this.items) {
      question.isAsked = !question.afterNoKeys.length || question.afterNoKeys.some((key) => failedKeys.includes(key));
    }
    const lastAsked = this.items.findLast((question) => question.isAsked);
    for (const question of this.items) question.nextButton?.toggleAttribute("hidden", question === lastAsked);
  }

  #showGuidance(key) {
    const panel = document.getElementById("guidance");
    if (panel.querySelector(".current")?.dataset.guidance === key) return;
    for (const section of panel.children) section.classList.toggle("current", section.dataset.guidance === key);
    panel.scrollTop = 0;
  }

  // Focuses the current question's field, or moves focus off the controls, where an arrow key or Space would change or submit the label.
  #focusCurrent() {
    if (this.current?.field) this.current.field.focus({ preventScroll: true });
    else if (document.activeElement.matches(CONTROL_SELECTOR)) document.querySelector(".tx-steps").focus({ preventScroll: true });
    this.current?.element.scrollIntoView({ block: "nearest" });
  }

  #announceAnswer(question) {
    this.#focusCurrent();
    const answerText = question.answer === undefined ? "no answer" : question.describeAnswer(question.answer);
    const nextText = this.current && this.current !== question ? `Next, ${this.current.title}.` : "";
    this.form.querySelector(".answered").textContent = `${question.title}: ${answerText}. ${nextText}`;
  }
}
