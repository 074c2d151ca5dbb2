// Draws each <figure class="chart">. annotator/reports/charts/chart.py defines the figure format.

const DEFAULT_HEIGHT = 280;
const UNESCAPED_KEYS = new Set(["customdata", "rowurls", "hovertemplate", "texttemplate"]);
const CONFIG = { displayModeBar: false, showSendToCloud: false, doubleClick: false, showTips: false };
const AXIS = { automargin: true, fixedrange: true, zeroline: false, gridcolor: "var(--line)", linecolor: "var(--line-strong)" };
const TEMPLATE = {
  layout: {
    paper_bgcolor: "var(--surface)",
    plot_bgcolor: "var(--surface)",
    colorway: ["var(--accent)", "var(--unsure)", "var(--pass)", "var(--fail)", "var(--muted)"],
    font: { size: 12, color: "var(--text)" },
    margin: { l: 8, r: 16, t: 8, b: 8 },
    minreducedheight: 20,
    xaxis: AXIS,
    yaxis: AXIS,
    hovermode: "closest",
    hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--line-strong)", font: { color: "var(--text)" }, align: "left" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
  },
};

let plotlyPromise;

function loadPlotly() {
  plotlyPromise ??= window.Plotly
    ? Promise.resolve()
    : new Promise((onload, onerror) => {
        const src = document.querySelector("meta[name=plotly]").content;
        document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
      });
  return plotlyPromise;
}

const canvasContext = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

// Only a styled element resolves a token for the current theme, and a canvas converts it to RGB.
function resolveColor(token, probe) {
  probe.style.color = token;
  const color = getComputedStyle(probe).color;
  if (color.startsWith("rgb")) return color;
  canvasContext.fillStyle = color;
  canvasContext.fillRect(0, 0, 1, 1);
  return `rgb(${canvasContext.getImageData(0, 0, 1, 1).data.slice(0, 3).join(", ")})`;
}

// Plotly reads a subset of HTML in its labels, links included.
function escapeHtml(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("\n", "<br>");
}

function prepareValue(value, probe, key = "") {
  if (UNESCAPED_KEYS.has(key) || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => prepareValue(item, probe, key));
  if (typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, prepareValue(item, probe, name)]));
  }
  if (typeof value !== "string") return value;
  return key.includes("color") && value.includes("var(") ? resolveColor(value, probe) : escapeHtml(value);
}

const getPointUrl = (point) => point.customdata ?? point.data.meta?.rowurls?.[point.y];

function openPointUrl({ points, event }) {
  const url = getPointUrl(points[0]);
  if (!url) return;
  if (event.ctrlKey || event.metaKey) open(url);
  else location.assign(url);
}

async function drawChart(figure) {
  const plot = figure.querySelector(".chart-plot");
  if (!plot.clientWidth) return;
  await loadPlotly();
  const probe = figure.querySelector("template");
  const { data: traces, layout: wideLayout, narrow } = JSON.parse(probe.content.textContent);
  const [data, layout] = prepareValue([traces, narrow && plot.clientWidth < wideLayout.minwidth ? narrow : wideLayout], probe);
  layout.template = prepareValue(TEMPLATE, probe);
  layout.template.layout.font.family = getComputedStyle(figure).fontFamily;
  layout.height ??= DEFAULT_HEIGHT;
  layout.width = Math.max(plot.clientWidth, layout.minwidth ?? 0);
  const isNew = !plot.on;
  await Plotly.react(plot, data, layout, CONFIG);
  if (!isNew) return;
  plot.on("plotly_click", openPointUrl);
  plot.on("plotly_hover", ({ points }) => plot.classList.toggle("is-over-link", !!getPointUrl(points[0])));
  plot.on("plotly_unhover", () => plot.classList.remove("is-over-link"));
}

// The observer fires once at the start, and again when a hidden chart is shown.
const widths = new WeakMap();
const resizeObserver = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (widths.get(target) !== contentRect.width) drawChart(target);
    widths.set(target, contentRect.width);
  }
});

const getCharts = () => document.querySelectorAll("figure.chart");
const observeCharts = () => getCharts().forEach((figure) => resizeObserver.observe(figure));

observeCharts();
document.addEventListener("htmx:afterSettle", observeCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => getCharts().forEach(drawChart));

document.addEventListener("click", async (event) => {
  const button = event.target.closest(".chart [data-save]");
  if (!button) return;
  const figure = button.closest(".chart");
  const plot = figure.querySelector(".chart-plot");
  const format = button.dataset.save;
  await drawChart(figure);
  Plotly.downloadImage(plot, {
    format,
    filename: figure.dataset.title.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-"),
    width: plot.layout.width,
    height: plot.layout.height,
    scale: format === "png" ? 3 : 1,
  });
});
