// The graphs and charts that are drawn in the page. Each can be saved as SVG or PNG.

const BLUE = "#0072b2", VERMILION = "#d55e00", ORANGE = "#e69f00", GREY = "#9aa5b1", INK = "#1d2733";
const BLUE_TO_RED = [[5, 48, 97], [67, 147, 195], [247, 247, 247], [214, 96, 77], [103, 0, 31]];
const MOST_ROWS = 150, MOST_NAMED_ROWS = 60;
const liveGraphs = [];

function drawing(width, height, ...children) {
  const attributes = { class: "chart", width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { ...attributes, "font-family": "Arial, sans-serif", "font-size": 11, fill: INK },
    svg("rect", { width, height, fill: "white" }), children);
}

const serialised = (element) => new XMLSerializer().serializeToString(element);

function label(x, y, text, anchor = "start", more = {}) {
  // XML has no way to write control characters.
  return svg("text", { x, y, "text-anchor": anchor, ...more }, text.replace(/\p{Cc}/gu, " "));
}

function chart(title, name, element, caption) {
  return html("div", { "data-chart": name },
    html("h2", {}, title, saveButtons(name, () => serialised(element))), element, aside(caption));
}

/** `nodes` have a `gene`, `x`, `y`, `size`, `colour` and `name`; `edges` have `ends` and a look. */
function graph(name, nodes, edges, onEdge) {
  const container = html("div");
  let cy;
  const start = () => {
    if (!container.isConnected) return;
    cy = container.cy = cytoscape({
      container,
      elements: [
        ...nodes.map((node, at) => ({ data: { ...node, id: `n${at}` }, position: { x: node.x, y: node.y } })),
        ...edges.map((edge) => ({ data: { ...edge, source: `n${edge.ends[0]}`, target: `n${edge.ends[1]}` } })),
      ],
      layout: { name: "preset", padding: 22 },
      userZoomingEnabled: false,
      minZoom: 0.3,
      maxZoom: 5,
      style: [
        { selector: "node", style: {
          width: "data(size)", height: "data(size)", "background-color": "data(colour)", label: "data(name)",
          "border-width": 1, "border-color": "white", "font-family": "Arial, sans-serif", "font-size": 10.5,
          color: INK, "text-outline-color": "white", "text-outline-width": 2, "text-margin-y": -2,
        } },
        { selector: "edge", style: {
          "curve-style": "haystack", width: "data(width)", "line-color": "data(colour)", opacity: "data(opacity)",
        } },
        { selector: "edge[?isDashed]", style: { "line-style": "dashed" } },
        { selector: "node.near", style: { label: (node) => study.genes[node.data("gene")], "z-index": 1 } },
        { selector: "edge.near", style: { "line-color": INK, opacity: 0.8 } },
      ],
    });
    // Until it has been clicked, the wheel scrolls the page past it.
    cy.on("tapstart", () => cy.userZoomingEnabled(true));
    cy.on("tap", "node", (event) => (location.hash = geneAddress(event.target.data("gene"))));
    cy.on("tap", "edge", (event) => onEdge?.(event.target.data()));
    cy.on("mouseover mouseout", "node", ({ target, type }) => {
      target.union(target.connectedEdges()).toggleClass("near", type === "mouseover");
      container.style.cursor = type === "mouseover" ? "pointer" : "";
    });
    liveGraphs.push(cy);
  };
  // It needs its size, which it has once it is in the page.
  queueMicrotask(start);
  const asDrawing = () => {
    const box = cy.elements().boundingBox();
    const places = cy.nodes().map((node) => [node.position("x") - box.x1 + 10, node.position("y") - box.y1 + 10]);
    return serialised(drawing(Math.ceil(box.w + 20), Math.ceil(box.h + 20),
      edges.map((edge) => svg("path", {
        d: `M${places[edge.ends[0]]}L${places[edge.ends[1]]}`, stroke: edge.colour, "stroke-width": edge.width,
        opacity: edge.opacity, "stroke-dasharray": edge.isDashed ? "6 3" : null,
      })),
      nodes.map((node, at) => svg("circle", { cx: places[at][0], cy: places[at][1], r: node.size / 2, fill: node.colour, stroke: "white" })),
      nodes.map((node, at) => node.name && label(places[at][0], places[at][1] - node.size / 2 - 3, node.name, "middle"))));
  };
  return html("div", { class: "graph" }, container, saveButtons(name, asDrawing));
}

function shade(z) {
  if (Number.isNaN(z)) return [200, 200, 200];
  const place = Math.min(Math.max((z + 2.5) * 0.8, 0), 3.999), step = Math.floor(place);
  return BLUE_TO_RED[step].map((low, at) => low + (place - step) * (BLUE_TO_RED[step + 1][at] - low));
}

function picture(rows, box) {
  const canvas = html("canvas", { width: rows[0].length, height: rows.length });
  const pixels = new ImageData(canvas.width, canvas.height);
  rows.flat().forEach((z, at) => pixels.data.set([...shade(z), 255], 4 * at));
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(pixels, 0, 0);
  const look = { preserveAspectRatio: "none", style: "image-rendering: pixelated" };
  return svg("image", { ...box, ...look, href: canvas.toDataURL() });
}

/** Dividers, and names under them, for columns that belong to these experiments. */
function experimentAxis(experiments, { x, y, width, height }) {
  const step = width / experiments.length, marks = [];
  let start = 0, lastLabel = -Infinity;
  experiments.forEach((name, at) => {
    if (name === experiments[at + 1]) return;
    const middle = x + (step * (start + at + 1)) / 2, below = y + height + 12;
    if (start) marks.push(svg("path", { d: `M${x + step * start} ${y}v${height + 5}`, stroke: INK, "stroke-width": 0.8 }));
    if (middle - lastLabel > 16) {
      marks.push(label(middle, below, shortened(name, 16), "end", { transform: `rotate(-35 ${middle} ${below})` }));
      lastLabel = middle;
    }
    start = at + 1;
  });
  return marks;
}

function heatMap(name, allGenes) {
  const genes = Array.from(allGenes).filter((gene) => study.expressionRow.has(gene)).slice(0, MOST_ROWS);
  if (!genes.length) return part("Expression", aside("Left out, to keep this page small."));
  const isNamed = genes.length <= MOST_NAMED_ROWS, step = isNamed ? 13 : 3;
  const box = { x: 110, y: 6, width: 1000, height: step * genes.length };
  const cells = picture(genes.map(expressionOf), box), tip = svg("title");
  build(cells, { mousemove: (event) => {
    const { left, top, width, height } = cells.getBoundingClientRect();
    const sample = study.samples[Math.floor(((event.clientX - left) / width) * study.samples.length)];
    const gene = genes[Math.floor(((event.clientY - top) / height) * genes.length)];
    tip.textContent = sample && gene != null ? `${study.genes[gene]} in ${sample.join(", ")}` : "";
  } }, [tip]);
  const scale = Array.from({ length: 41 }, (_, at) => [2.5 - at / 8]);
  const element = drawing(1180, Math.max(box.height + 78, 100), cells,
    experimentAxis(study.samples.map(([experiment]) => experiment), box),
    isNamed && genes.map((gene, at) => label(box.x - 5, box.y + step * at + 10.5, shortened(study.genes[gene], 15), "end")),
    picture(scale, { x: 1124, y: 6, width: 10, height: 80 }),
    [["2.5", 14], ["0", 50], ["−2.5", 86]].map(([text, y]) => label(1139, y, text)));
  const some = genes.length < allGenes.length ? `${genes.length} of the ${whole(allGenes.length)} genes. ` : "";
  return chart("Expression", `${name}-expression`, element,
    `${some}Each column is a sample. Log expression less its mean in the experiment, in units of the gene's SD; grey is missing.`);
}

function activityChart(metagene) {
  const { experiments, samples } = study.activity, row = study.metagenes.indexOf(metagene);
  const values = Array.from(study.activity.values.subarray(row * samples.length, (row + 1) * samples.length));
  const box = { x: 110, y: 8, width: 1000, height: 130 }, step = box.width / values.length;
  const top = values.reduce((a, b) => Math.max(a, b), 0) || 1, base = box.y + box.height;
  const bars = values.map((value, at) => svg("rect", {
    x: box.x + step * (at + 0.1), width: 0.8 * step, y: base - (box.height * value) / top, height: (box.height * value) / top, fill: BLUE,
  }, svg("title", {}, `${experiments[at]}, ${samples[at]}: ${value.toPrecision(3)}`)));
  const element = drawing(1180, base + 70, bars, experimentAxis(experiments, box),
    svg("path", { d: `M${box.x} ${box.y}V${base}h${box.width}`, stroke: INK, fill: "none", "stroke-width": 0.8 }),
    label(box.x - 6, box.y + 8, String(Number(top.toPrecision(3))), "end"), label(box.x - 6, base, "0", "end"));
  return chart("Activity", `${metagene.label}-activity`, element, "Each bar is a sample. Point at one for its name.");
}

/** A bar from the middle: right for a positive r, and solid if it is significant. */
function correlationBar({ r, isSignificant }) {
  const colour = r > 0 ? VERMILION : BLUE;
  return svg("svg", { width: 162, height: 11, style: "margin-right: .6rem" },
    svg("rect", { x: 81 + 80 * Math.min(r, 0), y: 1, width: 80 * Math.abs(r), height: 9, stroke: colour, fill: isSignificant ? colour : "none" }),
    svg("path", { d: "M81 0v11", stroke: INK }));
}
