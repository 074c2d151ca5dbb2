// Reports a failed htmx request, which would otherwise leave the page unchanged and silent.

function showError(text) {
  const notice = Object.assign(document.createElement("p"), { className: "notice error toast", role: "alert", textContent: text });
  document.querySelector(".toast.error")?.remove();
  document.querySelector("main").append(notice);
}

const isSubmission = (event) => event.detail.requestConfig.verb === "post";

document.addEventListener("htmx:beforeRequest", (event) => {
  if (isSubmission(event)) document.querySelector(".toast.error")?.remove();
});

document.addEventListener("htmx:sendError", (event) => {
  if (isSubmission(event)) showError("Not saved: the server can't be reached. Try again.");
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr } = event.detail;
  const isSignedOut = !new URL(xhr.responseURL).pathname.includes("/episodes/");
  if (!isSignedOut && (xhr.status < 400 || !isSubmission(event))) return;
  event.detail.shouldSwap = false;
  showError(isSignedOut ? "Not saved: you are signed out. Sign in again in another tab." : `Not saved: the server answered ${xhr.status}. Reload the page.`);
});
