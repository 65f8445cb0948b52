// The page's building blocks. Text only ever becomes text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";
const ROWS_AT_ONCE = 60;

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => build(document.createElementNS(SVG, tag), attributes, children);

const wholeNumbers = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });
const whole = (value) => wholeNumbers.format(value);
const fixed = (digits) => (value) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
const percent = (value) => `${Number((100 * value).toPrecision(2))}%`;
const pValue = (value) => (value === 0 ? "≈ 0" : value < 0.00095 ? value.toExponential(1) : value.toFixed(3));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const spaced = (text) => text.replaceAll("_", " ");

const link = (href, text) => html("a", { href }, text);
const aside = (text) => html("p", { class: "aside" }, text);
const part = (title, ...children) => html("div", {}, html("h2", {}, title), children);
const sideBySide = (...children) => html("div", { class: "columns" }, children);
const geneAddress = (gene) => address("gene", study.genes[gene]);
const termAddress = (term) => address("term", term.term);
const described = (set) => (set.term ? `${set.label}: ${set.term}` : set.label);

function chips(title, links) {
  return links.length > 0 && html("div", { class: "chips" }, html("b", {}, title), html("div", {}, links));
}

// A column has a `title` and gives a row's `value`. With a `format` it is of numbers, which sort
// from high to low first unless they are `rising`. With `href` or `show`, it is more than text.
const textColumn = (title, value, href) => ({ title, value, href });
const numberColumn = (title, value, format = whole, more = {}) => ({ title, value, format, ...more });
const pColumn = (title, value) => numberColumn(title, value, pValue, { rising: true });
const geneColumn = (title, gene) =>
  textColumn(title, (row) => study.genes[gene(row)], (row) => geneAddress(gene(row)));

function cell(column, row) {
  const value = column.value(row);
  if (value == null) return html("td");
  const text = column.format ? column.format(value) : value;
  const shown = column.show?.(row) ?? (column.href && text ? link(column.href(row), text) : text);
  return html("td", { class: column.format && "number" }, shown);
}

const alphabet = new Intl.Collator("en", { numeric: true });

function sorted(rows, column, direction) {
  const compare = column.format ? (a, b) => a - b : alphabet.compare;
  const isEmpty = (value) => value == null || value === "";
  return rows
    .map((row) => [column.value(row), row])
    .sort(([a], [b]) => (isEmpty(a) || isEmpty(b) ? isEmpty(a) - isEmpty(b) : direction * compare(a, b)))
    .map(([, row]) => row);
}

/**
 * A table that sorts, filters and saves itself as `name`.tsv. Rows are added as it is scrolled.
 * `choice` adds a menu: its `options` are [label, test of a row]. `onSelect` makes rows clickable.
 */
function table(name, allColumns, allRows, { choice, onSelect, isBrief } = {}) {
  const columns = allColumns.filter((column) => allRows.some((row) => (column.value(row) ?? "") !== ""));
  if (!allRows.length) return aside("None.");
  let ordered = allRows, rows, selected = onSelect && allRows[0];
  const body = html("tbody"), count = html("span");
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", input: refresh });
  const menu = choice && html("select", { "aria-label": choice.title, change: refresh },
    choice.options.map(([label]) => html("option", {}, label)));

  function select(row, element) {
    body.querySelector(".chosen")?.classList.remove("chosen");
    element?.classList.add("chosen");
    onSelect((selected = row));
  }
  function addRows() {
    body.append(...rows.slice(body.children.length, body.children.length + ROWS_AT_ONCE).map((row) => {
      const click = onSelect && ((event) => select(row, event.currentTarget));
      return html("tr", { class: row === selected ? "chosen" : null, click }, columns.map((c) => cell(c, row)));
    }));
  }
  function refresh() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => {
      const text = columns.filter((c) => !c.format || c.href).map((c) => c.value(row)).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    rows = menu ? ordered.filter(choice.options[menu.selectedIndex][1]) : ordered;
    if (words.length) rows = rows.filter(matches);
    count.textContent = counted(rows.length, "row");
    body.replaceChildren();
    scroller.scrollTop = 0;
    addRows();
  }
  const headings = columns.map((column) => {
    const click = () => {
      const was = heading.getAttribute("aria-sort");
      const isRising = was ? was === "descending" : !column.format || column.rising;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
      ordered = sorted(allRows, column, isRising ? 1 : -1);
      refresh();
    };
    const heading = html("th", { class: column.format && "number", title: column.hint }, html("button", { click }, column.title));
    return heading;
  });
  const scroll = () => scroller.scrollHeight - scroller.scrollTop < 3 * scroller.clientHeight && addRows();
  const scroller = html("div", { class: "scroll", scroll },
    html("table", { class: onSelect && "selectable" }, html("thead", {}, html("tr", {}, headings)), body));
  const saveRows = () => {
    const lines = [columns.map((c) => c.title), ...rows.map((row) => columns.map((c) => c.value(row)))];
    save(`${name}.tsv`, new Blob(lines.map((line) => `${line.map(asCell).join("\t")}\n`)));
  };
  refresh();
  const tools = html("div", { class: "tools" }, menu, filter, count, html("button", { click: saveRows }, "Save as TSV"));
  const element = html("div", { "data-table": name, class: isBrief && "brief" }, tools, scroller);
  return Object.assign(element, { select: (row) => select(row, body.children[rows.indexOf(row)]) });
}

/** As in the study's own TSV files: a spreadsheet must not run a name as a formula. */
function asCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name.replace(/[^\w.-]/g, "_").replace(/\.\.+/g, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Buttons that save the SVG which `source()` gives, as text or as bytes. */
function saveButtons(name, source) {
  const blob = () => new Blob([source()], { type: "image/svg+xml" });
  const savePng = async () => {
    const image = html("img", { src: URL.createObjectURL(blob()) });
    await image.decode();
    const scale = 300 / 96;
    const canvas = html("canvas", { width: Math.round(scale * image.width), height: Math.round(scale * image.height) });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    URL.revokeObjectURL(image.src);
    canvas.toBlob((png) => save(`${name}.png`, png));
  };
  return html("div", { class: "saves" },
    html("button", { title: "Save as SVG", click: () => save(`${name}.svg`, blob()) }, "SVG"),
    html("button", { title: "Save as PNG", click: savePng }, "PNG"));
}
