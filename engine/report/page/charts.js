// Charts whose columns are the samples. They are drawn at the page's width, so text keeps its size.

const BLUE = "#0072b2", SKY = "#56b4e9", VERMILION = "#d55e00", ORANGE = "#e69f00", GREY = "#9aa5b1", INK = "#1d2733";
const BLUE_TO_RED = [[5, 48, 97], [67, 147, 195], [247, 247, 247], [214, 96, 77], [103, 0, 31]];
const WHITE_TO_PURPLE = [[239, 237, 245], [158, 154, 200], [63, 0, 125]];
const CATEGORIES = [
  "#332288", "#cc6677", "#117733", "#ddcc77", "#88ccee", "#882255", "#44aa99", "#999933", "#aa4499",
  "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#000000",
];
const MOST_ROWS = 1500, MOST_NAMED_ROWS = 60, MOST_NAMED_SAMPLES = 2500;
const LINE = 13, LETTER = 6.2; // pixels that a line of text and a letter take

function drawing(width, height, attributes, ...children) {
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { class: "drawing", ...size, "font-family": "Arial, sans-serif", "font-size": 11, fill: INK, ...attributes },
    svg("rect", { width, height, fill: "white" }), children);
}

const serialised = (element) => new XMLSerializer().serializeToString(element);

function label(x, y, text, anchor = "start", more = {}) {
  // XML has no way to write control characters.
  return svg("text", { x, y, "text-anchor": anchor, ...more }, text.replace(/\p{Cc}/gu, " "));
}

const turned = (x, y, text, anchor, degrees) => label(x, y, text, anchor, { transform: `rotate(${degrees} ${x} ${y})` });

/** The colour that lies this share of the way along a scale. */
function blend(scale, share) {
  const place = Math.min(Math.max(share, 0), 0.9999) * (scale.length - 1), step = Math.floor(place);
  return scale[step].map((low, at) => low + (place - step) * (scale[step + 1][at] - low));
}

const shade = (z) => (Number.isNaN(z) ? [200, 200, 200] : blend(BLUE_TO_RED, z / 5 + 0.5));

/** Rows of [red, green, blue], stretched over a box. */
function picture(rows, box) {
  const canvas = html("canvas", { width: rows[0].length, height: rows.length });
  const pixels = new ImageData(canvas.width, canvas.height);
  pixels.data.fill(255);
  rows.forEach((row, y) => row.forEach((colour, x) => pixels.data.set(colour, 4 * (y * canvas.width + x))));
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  const look = { preserveAspectRatio: "none", style: "image-rendering: pixelated" };
  return svg("image", { ...box, ...look, href: canvas.toDataURL() });
}

/** For each column of metadata, each sample's colour; and the legend, as [colour, text]. */
function annotationColours(columns, samples) {
  const keys = [], white = [255, 255, 255];
  let used = 0;
  const rows = columns.map((column) => {
    const levels = column.levels.filter((level) => (column.is_number ? Number.isFinite(parseFloat(level)) : level));
    let colours;
    if (column.is_number) {
      levels.sort((a, b) => a - b);
      colours = levels.map((level) => blend(WHITE_TO_PURPLE, (level - levels[0]) / (levels.at(-1) - levels[0])));
      keys.push(...[0, -1].map((end) => [colours.at(end), `${column.name}: ${significant(Number(levels.at(end)))}`]));
    } else {
      colours = levels.map(() => CATEGORIES[used++ % CATEGORIES.length].match(/\w\w/g).map((hex) => parseInt(hex, 16)));
      keys.push(...levels.map((level, at) => [colours[at], `${column.name}: ${level}`]));
    }
    const colourOf = new Map(levels.map((level, at) => [level, colours[at]]));
    return samples.map((sample) => colourOf.get(column.of(sample.at)) ?? white);
  });
  return [rows, keys];
}

/** Draws from the top down. Each part is given the box of the samples' columns at the current height. */
class SampleDrawing {
  constructor(samples, width, isWide) {
    const x = width < 600 ? 78 : 115;
    this.samples = samples;
    this.step = Math.max((width - x - 45) / samples.length, isWide ? LINE : 0);
    this.box = { x, y: 6, width: this.step * samples.length };
    this.parts = [];
  }

  rowLabel(y, text) {
    this.parts.push(label(this.box.x - 5, y, shortened(text, Math.floor(this.box.x / 7.2)), "end"));
  }

  /** The experiments' names. Returns where each begins. */
  experiments() {
    const { samples, step, box } = this, starts = samples.flatMap((s, at) => (s.experiment === samples[at - 1]?.experiment ? [] : at));
    if (starts.length < 2) return [];
    box.y += 10 + 0.68 * LETTER * Math.min(16, Math.max(...study.experiments.map((name) => name.length)));
    let last = -Infinity;
    starts.forEach((start, at) => {
      const middle = box.x + (step * (start + (starts[at + 1] ?? samples.length))) / 2;
      if (middle - last > 1.5 * LINE) this.parts.push(turned((last = middle), box.y - 4, shortened(samples[start].experiment, 16), "start", -40));
    });
    return starts.slice(1).map((start) => box.x + step * start);
  }

  annotations(columns) {
    const [rows, keys] = annotationColours(columns, this.samples);
    rows.forEach((row, at) => {
      this.parts.push(picture([row], { ...this.box, height: LINE - 1 }));
      this.rowLabel(this.box.y + 10, columns[at].name);
      this.box.y += LINE;
    });
    this.box.y += rows.length && 5;
    return keys;
  }

  profile(title, ofAllSamples) {
    const { box, step } = this, values = this.samples.map((sample) => ofAllSamples[sample.at]), height = 100;
    const [low, high] = [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b || 0), 0));
    const y = (value) => box.y + (height * (high - value)) / (high - low || 1);
    const bars = values.map((value, at) => `M${box.x + step * (at + 0.5)} ${y(0).toFixed(2)}V${y(value || 0).toFixed(2)}`);
    this.parts.push(
      svg("path", { "data-profile": title, d: bars.join(""), stroke: BLUE, "stroke-width": Math.max(0.8 * step, 0.5) }),
      svg("path", { d: `M${box.x} ${y(0)}h${box.width}`, stroke: INK, "stroke-width": 0.6 }),
      label(box.x + box.width + 5, box.y + 8, significant(high)), label(box.x + box.width + 5, box.y + height, significant(low)));
    this.rowLabel(box.y + height / 2 + 4, title);
    box.y += height + 8;
  }

  /** Returns the gene at a height. */
  heatMap(genes) {
    const isNamed = genes.length <= MOST_NAMED_ROWS, top = this.box.y, right = this.box.x + this.box.width;
    const height = isNamed ? LINE * genes.length : Math.min(3 * genes.length, 450);
    const rows = genes.map(expressionOf).map((z) => this.samples.map((sample) => shade(z[sample.at])));
    const scale = Array.from({ length: 21 }, (_, at) => [shade(2.5 - at / 4)]);
    this.parts.push(picture(rows, { ...this.box, height }), picture(scale, { x: right + 5, y: top, width: 8, height: 50 }),
      [["2.5", 8], ["0", 29], ["−2.5", 50]].map(([text, y]) => label(right + 16, top + y, text)));
    if (isNamed) genes.forEach((gene, at) => this.rowLabel(top + LINE * at + 10.5, geneLabel(gene)));
    else this.rowLabel(top + 12, counted(genes.length, "gene"));
    this.box.y += height;
    return (y) => genes[Math.floor(((y - top) / height) * genes.length)];
  }

  sampleNames() {
    const { box, step } = this, every = Math.ceil(11 / step);
    const names = this.samples.map((sample) => shortened(sample.name, 22));
    names.forEach((name, at) => at % every || this.parts.push(turned(box.x + step * (at + 0.5) + 4, box.y + 5, name, "end", -90)));
    box.y += 22 + 1.1 * LETTER * names.reduce((most, name) => Math.max(most, name.length), 0);
  }

  legend(keys, width) {
    let x = 4;
    for (const [colour, whole] of keys) {
      const text = shortened(whole, 40), needed = 28 + LETTER * text.length;
      if (x + needed > width) [x, this.box.y] = [4, this.box.y + LINE + 3];
      this.parts.push(svg("rect", { x, y: this.box.y - 9, width: 10, height: 10, fill: `rgb(${colour})` }), label(x + 14, this.box.y, text));
      x += needed;
    }
  }
}

function orderedSamples(column) {
  const rank = new Map(study.samples.map((sample) => [sample.experiment, sample.at]));
  const key = (sample) => column?.of(sample.at) ?? "";
  const compare = column?.is_number ? (a, b) => (parseFloat(a) || 0) - (parseFloat(b) || 0) : alphabet.compare;
  return [...study.samples].sort((a, b) => rank.get(a.experiment) - rank.get(b.experiment) || compare(key(a), key(b)));
}

/** The genes that a heat map shows, and a sentence about any that it leaves out. */
function genesShown(wanted) {
  const known = wanted.filter((gene) => study.expressionRow.has(gene));
  const every = Math.ceil(known.length / MOST_ROWS), genes = known.filter((_, at) => at % every === 0);
  const which = wanted.length > 1 ? `${whole(wanted.length - known.length)} of the ${whole(wanted.length)} genes` : "this gene";
  const lacking = known.length < wanted.length && `The page has no room for the expression of ${which}. `;
  return [genes, [lacking, every > 1 && `One gene in every ${every} is shown. `]];
}

/** The genes' expression in each sample, beneath the eigengene or activity of their `set`, if any. */
function expressionChart(name, wantedGenes, rowOrder, set) {
  if (!study.samples.length) return null;
  const [genes, omissions] = genesShown(Array.from(wantedGenes)), profile = set && profileOf(set);
  if (!genes.length && !profile) return wantedGenes.length > 0 && part("Expression", aside(omissions));
  const columns = study.metadata.filter((column) => column.is_usable);
  const bars = ((set ?? mainModule(wantedGenes[0]))?.profile.bars ?? study.bars).map((title) => columns.find((column) => column.name === title)).filter(Boolean);
  const options = [...new Set([...bars.slice(0, 1), null, ...columns])];
  const order = menu("order", "Order of the samples", options.map((c) => (c ? [c.name, `In order of ${c.name}`] : ["-", "As in the data"])), draw);
  const wide = html("input", { type: "checkbox", change: draw }), holder = scroller("Expression in each sample");
  const readout = html("p", { class: "aside" }, "Point at a column, or touch it, for its sample.");

  function draw() {
    const samples = orderedSamples(options[order.selectedIndex]), width = pageWidth();
    const chart = new SampleDrawing(samples, width, wide.checked), { box, step } = chart;
    const dividers = chart.experiments(), top = box.y, keys = chart.annotations(bars);
    if (profile) chart.profile(set.kind === "module" ? "Eigengene" : "Activity", profile);
    const geneAt = genes.length ? chart.heatMap(genes) : () => undefined;
    chart.parts.push(svg("path", { d: dividers.map((x) => `M${x} ${top}V${box.y}`).join(""), stroke: INK, "stroke-width": Math.min(0.7, 30 / dividers.length) }));
    chart.sampleNames();
    chart.legend(keys, width);
    const tell = (event) => {
      const corner = holder.firstChild.getBoundingClientRect(), gene = geneAt(event.clientY - corner.top);
      const sample = samples[Math.floor((event.clientX - corner.left - box.x) / step)];
      if (sample) readout.replaceChildren(gene == null ? "" : `${geneTitle(gene)} in `, link(sampleAddress(sample), sample.name), ` (${[sample.experiment, ...bars.map((c) => `${c.name} ${c.of(sample.at)}`)].join(", ")})`);
    };
    const attributes = { role: "img", "aria-label": "Expression in each sample", pointermove: tell, pointerdown: tell };
    holder.replaceChildren(drawing(Math.floor(box.x + box.width + 44), Math.ceil(box.y + 8), attributes, chart.parts));
  }
  draw();
  const isCrowded = study.samples.length * LINE > pageWidth() - 160 && study.samples.length <= MOST_NAMED_SAMPLES;
  return html("div", { "data-chart": `${name}-expression` },
    html("h2", {}, "Expression", saveButtons(`${name}-expression`, () => serialised(holder.firstChild))),
    html("div", { class: "tools" }, columns.length > 0 && order, isCrowded && html("label", {}, wide, " Name every sample")),
    holder, readout,
    aside(omissions, `Each column is a sample, and each row of the heat map a gene${rowOrder}. Red is above the gene's mean in that experiment and blue is below it, in standard deviations of log expression. Grey is missing.`));
}

/** A bar from the middle: right for a positive r, and solid if it is significant. */
function correlationBar({ r, isSignificant }) {
  const colour = r > 0 ? VERMILION : BLUE;
  return svg("svg", { width: 122, height: 11, style: "margin-right: .6rem", "aria-hidden": true },
    svg("rect", { x: 61 + 60 * Math.min(r, 0), y: 1, width: 60 * Math.abs(r), height: 9, stroke: colour, fill: isSignificant ? colour : "none" }),
    svg("path", { d: "M61 0v11", stroke: INK }));
}
