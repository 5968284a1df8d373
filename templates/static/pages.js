// Keeps a page up to date, and sends its forms without leaving it, so that nothing typed is lost.
"use strict";

const FRAGMENT = { "X-Fragment": "1" };
const page = document.body.dataset;
// Each live region as the server last sent it. A form's token differs every time, which is no reason to redraw.
const asSent = (region) => region.outerHTML.replaceAll(/"csrf_token" value="[^"]*"/g, "");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region.id, asSent(region)]));
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
let lastAnswer = null; // to a form just sent, which may itself have changed the reader's role
let slowPartsHead; // the chain's head for which the slow parts were loaded

function fill(region, fresh) {
  // A figure keeps its old plot, which Plotly then updates without a flicker.
  const plots = new Map([...region.querySelectorAll("[data-figure]")].map((f) => [f.dataset.figure, f.querySelector(".plot")]));
  for (const figure of fresh.querySelectorAll("[data-figure]")) {
    const plot = plots.get(figure.dataset.figure);
    if (plot) figure.querySelector(".plot").replaceWith(plot);
    plots.delete(figure.dataset.figure);
  }
  plots.forEach((plot) => Plotly.purge(plot));
  region.replaceChildren(...fresh.childNodes);
  present(region);
}

async function get(url) {
  const reply = await fetch(url, { headers: FRAGMENT });
  if (reply.status === 401) hideUntilSignedIn();
  if (reply.status === 403 || reply.status === 404) startOver(); // the reader may no longer see this
  if (!reply.ok) throw new Error(`The server answered ${reply.status}.`);
  return reply.text();
}

// Forms are only hidden, so that what was typed is still there once the reader has signed in again.
function hideUntilSignedIn() {
  document.getElementById("main").hidden = true;
  document.getElementById("signed-out").hidden = false;
  document.getElementById("notice").replaceChildren();
  for (const region of document.querySelectorAll("[data-live], [data-source]")) {
    if (region.querySelector("form")) continue;
    fill(region, document.createElement("div"));
    shown.delete(region.id);
  }
  page.head = "";
  slowPartsHead = "";
}

// Another role has other tabs, forms and scripts, so the whole page is loaded anew.
function startOver() {
  if (document.querySelector("form[data-send][aria-busy=true]")) return; // its answer may say why
  document.getElementById("main").hidden = true;
  if (lastAnswer) sessionStorage.setItem("answer", lastAnswer);
  location.reload();
}

async function refresh() {
  const fresh = parse(await get(location.href));
  if (fresh.body.dataset.reader !== page.reader) return startOver();
  document.getElementById("main").hidden = false;
  document.getElementById("signed-out").hidden = true;
  for (const region of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(region.id);
    const typing = region.contains(document.activeElement) && document.activeElement.matches("input, select");
    if (!next || typing || shown.get(region.id) === asSent(next)) continue;
    shown.set(region.id, asSent(next));
    region.className = next.className;
    fill(region, next);
  }
  page.head = fresh.body.dataset.head;
  lastAnswer = null;
}

async function loadSlowParts() {
  for (const regions = document.querySelectorAll("[data-source]"); regions.length; await pause(2)) {
    if (slowPartsHead === page.head || document.hidden) continue;
    try {
      const head = page.head;
      for (const region of regions) fill(region, parse(await get(region.dataset.source)).body);
      slowPartsHead = head;
    } catch {
      await pause(10); // `follow` tells the reader
    }
  }
}

async function follow() {
  // Some things, such as a stalled scheduler, change with no event; hence a refresh now and then regardless.
  const every = Number(page.refreshSeconds ?? 20);
  for (let second = 1; ; second++) {
    await pause(1);
    if (document.hidden) continue;
    try {
      const due = second % every === 0 || document.querySelector("[data-live] [data-working]");
      if (due || (page.poll && (await get(page.poll)) !== page.head)) await refresh();
      else if (!page.poll) continue;
      document.getElementById("offline").hidden = true;
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }
}

function showRelevantFields() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split("|").includes(part.closest("form").elements[name].value);
    if ("omit" in part.dataset) part.querySelector("input").disabled = part.hidden;
  }
}

function announce(answer) {
  const close = Object.assign(document.createElement("button"), { textContent: "Dismiss", onclick: () => notice.replaceChildren() });
  const notice = document.getElementById("notice");
  notice.replaceChildren(...answer.childNodes, close);
}

// Long work answers with its progress, and goes on in the background. The same request then finds it again.
async function lastAnswerTo(form, body, outcome) {
  for (; ; await pause(0.5)) {
    const reply = await fetch(form.getAttribute("action"), { method: "POST", headers: FRAGMENT, body });
    const answer = parse(await reply.text()).body;
    if (!answer.querySelector("[data-again]")) return answer;
    outcome.replaceChildren(...answer.childNodes);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!("send" in form.dataset)) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  const outcome = form.querySelector(".outcome");
  form.ariaBusy = "true";
  try {
    const answer = await lastAnswerTo(form, new FormData(form, event.submitter), outcome);
    const finished = answer.querySelector("[data-finished]");
    if (finished) lastAnswer = finished.outerHTML;
    outcome.replaceChildren();
    if (form.closest("[data-live]")) announce(answer); // the form itself may be about to go
    else outcome.append(...answer.childNodes);
    if (finished) {
      const way = form.elements.way?.value;
      form.reset();
      if (way) form.elements.way.value = way;
      document.activeElement.blur();
      refresh().catch(() => {});
    }
  } catch {
    outcome.innerHTML = '<p class="note bad">The server did not answer, or a chosen file has changed since. Choose it again, or just try once more.</p>';
  } finally {
    form.ariaBusy = "false";
  }
});

document.addEventListener("input", ({ target }) => {
  showRelevantFields();
  // A preview stands for the data as they were, so it goes when they change.
  if (target.form?.id === "add" && !target.closest(".outcome")) target.form.querySelector(".outcome").replaceChildren();
});

for (const zone of document.querySelectorAll(".drop")) {
  zone.addEventListener("dragover", (event) => event.preventDefault());
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    const input = zone.querySelector("input");
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

if (sessionStorage.getItem("answer")) {
  announce(parse(sessionStorage.getItem("answer")).body);
  sessionStorage.removeItem("answer");
}
showRelevantFields();
loadSlowParts();
if (page.poll || page.refreshSeconds) follow();
