// HTTP client with one error class per failure mode.

export class NetworkError extends Error {}
export class AuthenticationError extends Error {}
export class RequestRejectedError extends Error {}

const TIMEOUT_MS = 20_000;

export async function sendRequest(method, url, body) {
  let response, text;
  try {
    response = await fetch(url, {
      method,
      body: body && JSON.stringify(body),
      // Read each time, since signing in again changes it.
      headers: { "Content-Type": "application/json", "X-CSRFToken": getCsrfToken() },
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new NetworkError();
  }
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) throw new AuthenticationError();
  const responseBody = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : null;
  if (response.ok) return responseBody;
  if (![400, 404, 409, 413].includes(response.status)) throw new NetworkError();
  if (response.status === 404) throw new RequestRejectedError("This is no longer yours to label.");
  throw new RequestRejectedError(responseBody ? getMessages(responseBody).join(" ") : `The server answered HTTP ${response.status}.`);
}

function getMessages(errors) {
  return typeof errors === "string" ? [errors] : Object.values(errors).flatMap(getMessages);
}

function getCsrfToken() {
  return document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";
}
