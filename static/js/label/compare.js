// The pages that show several labels: a calibration round's differences, and adjudication.

import { bindHelpButtons, listenForKeys } from "./keys.js";
import { QuestionList } from "./questions.js";

const getElement = (id) => document.getElementById(id);
const commands = { ...bindHelpButtons(), f: () => getElement("forward")?.click() };

if (getElement("note")) {
  const focusNote = () => getElement("note").focus();
  const questions = new QuestionList(getElement("decision"), focusNote);
  const submitDecision = () => (getElement("note").value || getElement("note").matches(":focus") ? getElement("decision").requestSubmit() : focusNote());
  Object.assign(commands, questions.createKeyBindings(), { c: focusNote, Enter: () => questions.confirmCurrent() || submitDecision() });
}
listenForKeys(commands);
