// The displayed episode and its label form.

import { QuestionList } from "./questions.js";
import { Stopwatch } from "./stopwatch.js";

const getElement = (id) => document.getElementById(id);
const PREVIEW_LENGTH = 200;
const EMPTY_LABEL = { answers: {}, note: "", steps: [] };

export function areLabelsEqual(first, second) {
  const serialize = ({ answers, note, steps }) =>
    JSON.stringify([Object.entries(answers).sort(), note.replaceAll(/\r\n?/g, "\n").trim(), steps]);
  return serialize(first ?? EMPTY_LABEL) === serialize(second ?? EMPTY_LABEL);
}

export class LabelForm {
  key = null;
  record = null; // the episode's HTML, and its saved label or skip
  isTouched = false;
  form = getElement("label");
  questions = new QuestionList(this.form);
  stopwatch = new Stopwatch();

  constructor(drafts, onEdit) {
    Object.assign(this, { drafts, onEdit });
    this.form.addEventListener("input", () => this.#handleEdit());
    this.form.addEventListener("change", () => this.#handleEdit());
    getElement("episode").addEventListener("marks-changed", () => this.#handleEdit(), true);
  }

  get label() {
    return {
      answers: this.questions.answers,
      note: getElement("note").value.toWellFormed().replaceAll("\0", ""),
      steps: [...this.transcript.marked],
      seconds: this.stopwatch.seconds,
    };
  }

  // Whether the form differs from the saved label.
  get isDirty() {
    return Boolean(this.key) && !areLabelsEqual(this.label, this.record.label);
  }

  show(key, record) {
    const { html, label } = record;
    const draft = this.drafts.get(key);
    const { answers, note, steps } = draft ?? label ?? EMPTY_LABEL;
    this.#resetView(null);
    getElement("episode").innerHTML = html;
    this.transcript = getElement("episode").querySelector("episode-transcript");
    this.transcript.marked = steps;
    this.questions.answers = answers;
    getElement("note").value = note;
    getElement("skip").hidden = Boolean(label);
    this.#renderMarkedSteps();
    this.stopwatch.restart(draft?.seconds ?? 0);
    Object.assign(this, { key, record, isTouched: Boolean(draft) });
    this.saveDraft();
    this.form.querySelector(".labeling-fields").scrollTop = document.documentElement.scrollTop = 0;
    if (draft) this.questions.current.element.scrollIntoView({ block: "nearest" });
    this.transcript.querySelector(".tx-steps").focus({ preventScroll: true });
  }

  // Replaces the episode with the element `placeholderId`: "waiting" or "finished".
  showPlaceholder(placeholderId) {
    this.#resetView(placeholderId);
    getElement("episode").replaceChildren();
  }

  // Stores the form as a draft, or deletes the draft if the form equals the saved label.
  saveDraft() {
    if (!this.key) return;
    const error = this.drafts.get(this.key)?.error;
    if (this.isDirty) this.drafts.set(this.key, { ...this.label, error, isEdit: Boolean(this.record.label) });
    else this.drafts.delete(this.key);
    this.#showSaveState(error);
  }

  // Returns whether the label can be submitted. If not, it shows why.
  validate() {
    const index = this.questions.firstUnansweredIndex;
    let error = this.#getLimitError();
    if (index >= 0) {
      this.questions.moveTo(index);
      const { title, field, element } = this.questions.current;
      element.querySelector("input").focus();
      error = `Answer ${title} first${field ? `, with a whole number from ${field.min} to ${field.max}` : ""}.`;
    }
    getElement("missing").textContent = error;
    return !error;
  }

  // Not `maxlength`, which would silently truncate a pasted note.
  #getLimitError() {
    const { answers, note, steps } = this.label;
    const { maxNoteLength, maxMarkedSteps } = this.form.dataset;
    const formatCount = (count) => Number(count).toLocaleString("en");
    const textQuestions = this.questions.items.filter(({ type, key }) => type === "text" && Object.hasOwn(answers, key));
    for (const [name, text] of [["The note", note], ...textQuestions.map(({ title, key }) => [`The answer to ${title}`, answers[key]])]) {
      const { length } = [...text.trim()];
      if (length > maxNoteLength) return `${name} has ${formatCount(length)} characters. The limit is ${formatCount(maxNoteLength)}.`;
    }
    if (steps.length > maxMarkedSteps) return `${formatCount(steps.length)} steps are marked. The limit is ${formatCount(maxMarkedSteps)}.`;
    return "";
  }

  #showSaveState(error) {
    const { label, skipped } = this.record;
    const isUnsaved = this.isDirty && Boolean(label || skipped || error);
    let [level, text] = ["", ""];
    if (isUnsaved && error) [level, text] = ["error", `The label below was not accepted. ${error}`];
    else if (isUnsaved) [level, text] = ["warning", "This change is not submitted. Press Enter to save it."];
    else if (label) text = "You have labelled this one. A change is added to its history.";
    else if (skipped) text = `You skipped this one: ${skipped}`;
    Object.assign(getElement("revisiting"), { className: `notice ${level}`, textContent: text, hidden: !text });
    // Both are shown before the first edit, so that the answers don't move under the pointer.
    Object.assign(getElement("saved-label"), { hidden: !label, textContent: label ? `Your saved label: ${this.#describeLabel(label)}` : "" });
    Object.assign(getElement("discard"), { hidden: !text, disabled: !isUnsaved });
  }

  #describeLabel({ answers, note, steps }) {
    const shorten = (text) => (text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text);
    const answered = this.questions.items.filter(({ key }) => Object.hasOwn(answers, key));
    const parts = answered.map((question) => `${question.title} ${shorten(question.describeAnswer(answers[question.key]))}`);
    return [`${parts.join(", ")}.`, steps.length && `Steps: ${steps.join(", ")}.`, note && `Note: ${shorten(note)}`].filter(Boolean).join("\n");
  }

  #resetView(placeholderId) {
    this.key = null;
    this.isTouched = false;
    getElement("missing").textContent = "";
    getElement("episode").hidden = this.form.hidden = Boolean(placeholderId);
    for (const id of ["waiting", "finished"]) getElement(id).hidden = id !== placeholderId;
  }

  #handleEdit() {
    if (!this.key) return;
    this.isTouched = true;
    this.saveDraft();
    getElement("missing").textContent = "";
    this.#renderMarkedSteps();
    this.onEdit();
  }

  #renderMarkedSteps() {
    const buttons = [...this.transcript.marked].map((step) => {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "small" });
      button.textContent = button.dataset.step = step;
      return button;
    });
    getElement("marks").replaceChildren(...(buttons.length ? buttons : ["none. Press x on a step to mark it."]));
  }
}
