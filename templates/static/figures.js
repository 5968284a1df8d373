// Draws each figure from the JSON beside it, saves figures, and shows times in the reader's zone.
"use strict";

// Plotly's toolbar has a button that sends the chart to Plotly's cloud.
const PLOT_OPTIONS = { displayModeBar: false, showSendToCloud: false, responsive: true };

const specOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

function present(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    time.textContent = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    time.title = moment.toString();
  }
  for (const figure of root.querySelectorAll("[data-figure]")) {
    const { data, layout } = specOf(figure);
    Plotly.react(figure.querySelector(".plot"), data, layout, PLOT_OPTIONS);
  }
}

function csvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  // A spreadsheet would run text that begins like a formula.
  return `"${cell.replace(/^(?=\s*[=+@-]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

document.addEventListener("click", ({ target }) => {
  const format = target.dataset?.save;
  if (!format) return;
  const figure = target.closest("[data-figure]");
  const filename = figure.dataset.figure;
  if (format !== "csv") {
    const size = { width: 900, height: 520, scale: format === "png" ? 3 : 1 };
    Plotly.downloadImage(figure.querySelector(".plot"), { format, filename, ...size });
    return;
  }
  const text = specOf(figure).table.map((row) => row.map(csvCell).join(",")).join("\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", text, "\r\n"], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${filename}.csv` }).click();
});

addEventListener("DOMContentLoaded", () => present(document));
