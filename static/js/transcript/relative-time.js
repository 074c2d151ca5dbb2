// Formats dates relative to the domain's "now".

import { createElement } from "./dom.js";

const TIMESTAMP_PATTERN = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;
const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;

export const isTimestamp = (text) => TIMESTAMP_PATTERN.test(text);

export function addRelativeTimes(root, now) {
  if (!now) return;
  for (const time of root.querySelectorAll("time:not([data-dated])")) {
    const relativeTime = formatRelativeTime(time.textContent, now);
    time.dataset.dated = "";
    if (relativeTime) time.after(" ", createElement("span", "tx-elapsed", relativeTime));
  }
}

// A timestamp without a UTC offset uses the offset of `now`.
function formatRelativeTime(text, now) {
  const [, day, timeOfDay, zone] = TIMESTAMP_PATTERN.exec(text) ?? [];
  const [, today, , domainZone = "Z"] = TIMESTAMP_PATTERN.exec(now) ?? [];
  const deltaMs = timeOfDay
    ? Date.parse(`${day}T${timeOfDay}${zone ?? domainZone}`) - Date.parse(now.endsWith(domainZone) ? now : now + domainZone)
    : Date.parse(day) - Date.parse(today);
  if (Number.isNaN(deltaMs)) return "";
  if (deltaMs === 0) return timeOfDay ? "now" : "today";
  const duration = timeOfDay && Math.abs(deltaMs) < 3 * DAY_MS ? formatHours(Math.abs(deltaMs)) : formatDays(Math.abs(deltaMs));
  return deltaMs > 0 ? `in ${duration}` : `${duration} ago`;
}

// Minute precision, since policies have thresholds at 24 or 48 hours.
function formatHours(deltaMs) {
  const minutes = Math.floor(deltaMs / MINUTE_MS);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

function formatDays(deltaMs) {
  const days = Math.floor(deltaMs / DAY_MS);
  if (days > 730) return `${Math.floor(days / 365.25)} years`;
  return days === 1 ? "1 day" : `${days} days`;
}
