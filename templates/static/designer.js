// The protocol form: suggestions from the sample, and the prior and error rates beside it as it changes.
"use strict";

const designer = document.getElementById("designer");
const preview = document.getElementById("preview");
const levels = JSON.parse(designer.elements.sample.value || "{}").levels ?? {};
const sampleColumns = [...document.getElementById("columns").options].map((option) => option.value);
const options = (values) => values.map((value) => new Option("", value));

function suggest() {
  const measures = [...designer.querySelectorAll('[name^="data.measures."][name$=".name"]')].map((input) => input.value);
  document.getElementById("columns").replaceChildren(...options([...measures.filter(Boolean), ...sampleColumns]));
  const sources = { first: "group", second: "group", value: "column", old: "column", cell: "", success: "outcome", failure: "outcome" };
  for (const input of designer.querySelectorAll("input[list]")) {
    const [, prefix, key] = input.name.match(/^(.*?)([^.]+)$/);
    const column = sources[key] && designer.elements[prefix + sources[key]]?.value.replace(/^"(.*)"$/, "$1");
    if (column) input.list.replaceChildren(...options(Object.hasOwn(levels, column) ? levels[column] : []));
  }
}

let changed = true;

async function keepPreviewCurrent() {
  for (; ; await pause(0.3)) {
    if (!changed) continue;
    changed = false;
    preview.ariaBusy = "true";
    const body = new URLSearchParams([...new FormData(designer)].filter(([, value]) => typeof value === "string"));
    try {
      fill(preview, parse(await (await fetch(designer.dataset.preview, { method: "POST", headers: FRAGMENT, body })).text()).body);
    } catch {
      preview.textContent = "The server did not answer. This will update with your next change.";
    }
    for (const link of preview.querySelectorAll("[data-label-of]")) {
      link.textContent = document.getElementById(link.dataset.labelOf)?.labels[0].textContent ?? "";
    }
    preview.ariaBusy = "false";
    if (preview.querySelector("[data-working]")) setTimeout(() => (changed = true), 1000); // to ask for the rates again
  }
}

function readChosenFile() {
  const chosen = [...designer.querySelectorAll("[data-submits]")].find((input) => input.files.length);
  if (chosen) designer.requestSubmit(designer.querySelector(`button[value="${chosen.dataset.submits}"]`));
}

designer.addEventListener("input", () => {
  changed = true;
  suggest();
  readChosenFile();
});

for (const button of designer.querySelectorAll("[data-without-script]")) button.hidden = true;
suggest();
// A quick hand can choose a file before this script has loaded. Going back to the form must not send it again.
if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") readChosenFile();
keepPreviewCurrent();

// After a round trip to the server, go back to where the reader was.
const place = designer.dataset.focus;
const rows = document.getElementById(`rows-${place}`) ?? document.getElementById(`rows-${place.replace(/\.\d+$/, "")}`);
const newest = rows && [...rows.querySelectorAll(":scope > .row-of-fields, :scope > .block")].pop();
const resume = designer.querySelector('[aria-invalid="true"]') ?? (newest ?? rows)?.querySelector("input, textarea, select, button");
resume?.focus();
resume?.scrollIntoView({ block: "center" });
