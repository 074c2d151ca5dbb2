// Single-key commands, ignored in text inputs, in dialogs and with modifier keys.

const TEXT_INPUT_SELECTOR = "textarea, select, input:not([type=radio], [type=checkbox])";
const ACTIVATABLE_SELECTOR = "a[href], button, summary";

export function listenForKeys(commands) {
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
    if (event.key === "Enter" && event.repeat && !event.shiftKey) return event.preventDefault();
    const command = findCommand(event, commands);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  });
}

function findCommand({ key, target, shiftKey, ctrlKey, metaKey, altKey }, commands) {
  if (target.matches(".labeling-panel :is(textarea, [type=number])")) {
    if (key === "Escape") return () => document.querySelector(".tx-steps").focus({ preventScroll: true });
    return key === "Enter" && !shiftKey ? commands.Enter : null;
  }
  if (ctrlKey || metaKey || altKey || target.matches(TEXT_INPUT_SELECTOR)) return null;
  if (key === "Enter" && target.matches(ACTIVATABLE_SELECTOR)) return null;
  return commands[key];
}

// Binds the rubric and shortcut buttons of the label and adjudication pages, and returns their key bindings.
export function bindHelpButtons() {
  const [rubricButton, shortcutsButton] = ["show-rubric", "show-keys"].map((id) => document.getElementById(id));
  rubricButton.addEventListener("click", () => {
    const isOpen = document.getElementById("labeling").classList.toggle("with-rubric");
    rubricButton.ariaPressed = isOpen;
    // Focus decides which of the two the arrow and page keys scroll.
    document.querySelector(isOpen ? "#guidance" : ".tx-steps")?.focus();
    document.querySelector(".question.current")?.scrollIntoView({ block: "nearest" });
  });
  shortcutsButton.addEventListener("click", () => document.getElementById("keys").showModal());
  return { r: () => rubricButton.click(), "?": () => shortcutsButton.click() };
}
