// Children are appended as nodes or text, never parsed as HTML.
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  if (tag === "button") element.type = "button";
  element.append(...children);
  return element;
}

// Unlike scrollIntoView, this scrolls only `pane`, not the host page.
export function scrollWithin(pane, target, margin = 48) {
  const paneRect = pane.getBoundingClientRect();
  const targetRect = target.getBoundingClientRect();
  const padding = Math.max(0, Math.min(margin, (paneRect.height - targetRect.height) / 2));
  const topOffset = targetRect.top - paneRect.top - padding;
  const bottomOffset = targetRect.bottom - paneRect.bottom + padding;
  if (topOffset < 0) pane.scrollTop += topOffset;
  else if (bottomOffset > 0) pane.scrollTop += Math.min(topOffset, bottomOffset);
}
