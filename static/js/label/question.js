// One question's controls: radio buttons, checkboxes, or a field for text or a number.

const VERDICT_ALIASES = { 1: "y", 2: "n", 3: "s" };

export class Question {
  constructor(element) {
    this.element = element;
    this.key = element.dataset.axis;
    this.type = element.dataset.type;
    this.title = element.querySelector("strong").textContent;
    this.afterNoKeys = element.dataset.afterNo.split(" ").filter(Boolean);
    this.buttons = [...element.querySelectorAll("[data-keystrokes]")];
    this.field = element.querySelector("textarea, [type=number]");
    this.nextButton = element.querySelector("[data-next-question]");
    this.isMultiple = this.buttons[0]?.type === "checkbox";
  }

  get isAsked() {
    return !this.element.hidden;
  }

  // A disabled fieldset is not posted, and keeps its answer in case it is asked again.
  set isAsked(isAsked) {
    this.element.hidden = this.element.disabled = !isAsked;
  }

  get needsAnswer() {
    return this.isAsked && this.type !== "text" && this.answer === undefined;
  }

  // The answer as the API takes it, or undefined.
  get answer() {
    if (this.type === "text") return this.field.value.toWellFormed().replaceAll("\0", "").trim() || undefined;
    if (this.field) return this.field.value && this.field.validity.valid ? this.field.valueAsNumber : undefined;
    const values = this.buttons.filter((button) => button.checked).map((button) => button.value);
    if (!values.length) return undefined;
    if (this.isMultiple) return values.filter(Boolean);
    return this.type === "scale" ? Number(values[0]) : values[0];
  }

  set answer(answer) {
    if (this.field) this.field.value = answer ?? "";
    const selected = this.#getSelectedButtons(answer);
    for (const button of this.buttons) button.checked = selected.includes(button);
  }

  describeAnswer(answer) {
    if (this.field) return String(answer);
    return this.#getSelectedButtons(answer).map((button) => button.nextElementSibling.textContent).join("; ");
  }

  // Returns the buttons whose keystrokes start with `typed`.
  findButtons(typed) {
    const prefix = (this.type === "verdict" && VERDICT_ALIASES[typed]) || typed;
    return this.buttons.filter((button) => button.dataset.keystrokes.startsWith(prefix));
  }

  // "None of these", whose value is empty, excludes the options, and they exclude it.
  uncheckExcluded(changed) {
    for (const button of this.buttons) if (changed.checked && !button.value !== !changed.value) button.checked = false;
  }

  #getSelectedButtons(answer) {
    const values = answer?.length === 0 ? [""] : [answer ?? []].flat().map(String);
    return this.buttons.filter((button) => values.includes(button.value));
  }
}
