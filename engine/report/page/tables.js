// Tables that sort, filter and save themselves.

const FIRST_ROWS = 15, MORE_ROWS = 100, LONG_TEXT = 28;
const alphabet = new Intl.Collator("en", { numeric: true });
let tablesOnPage = 0;

// A column has a `title`, gives a row's `value`, and may explain its `meaning`. With a `format` it is
// of numbers, which sort from high to low first unless they are `rising`. With `href` it is of
// links, and `show` gives something to display in place of the value.
const textColumn = (title, value, more = {}) => ({ title, value, ...more });
const numberColumn = (title, value, format = whole, more = {}) => ({ title, value, format, ...more });
const pColumn = (title, value, meaning) => numberColumn(title, value, pValue, { rising: true, meaning });
const setColumn = (title, set) => textColumn(title, (row) => set(row)?.label, { href: (row) => set(row).address });

/** The gene's ID and its symbol. */
function geneColumns(title, gene) {
  const href = (row) => geneAddress(gene(row));
  return [textColumn(title, (row) => study.genes[gene(row)], { href }), textColumn(title.replace(/^\S+/, "Symbol"), (row) => study.symbols[gene(row)], { href })];
}

const descriptionColumn = (gene) =>
  textColumn("Description", (row) => study.descriptions[gene(row)], { show: (row) => shortened(study.descriptions[gene(row)], 70) });

/** A column of a result's table, whose kind is told from its name and its values. */
function columnFor(key, values, value, meaning) {
  const title = /^(p|r|n|z)(_|$)/.test(key) ? spaced(key) : capitalised(spaced(key)).replace(/auroc|kme/i, (word) => ({ a: "AUROC", k: "kME" })[word[0].toLowerCase()]);
  const known = values.filter((each) => each != null);
  if (known.some((each) => typeof each === "boolean")) return textColumn(title, (row) => ({ true: "yes", false: "no" })[value(row)], { meaning });
  if (known.some((each) => typeof each !== "number")) return textColumn(title, value, { meaning });
  if (/^(p|p_adjusted|fdr)$|_p$/.test(key)) return pColumn({ p_adjusted: "Adjusted p", fdr: "FDR" }[key] ?? title, value, meaning);
  const format = /share$|^missing$|^variance_explained$/.test(key) ? percent : known.every(Number.isInteger) ? whole : fixed(2);
  return numberColumn(title, value, known.some((each) => Math.abs(each) >= 0.1) || format === percent ? format : significant, { meaning });
}

const GENE_KEYS = ["gene", "gene_a", "gene_b"];

/** An analysis's own table, or those of its rows that `concerns` picks, without the column `omitted`. */
function resultTable({ title, note, meanings, rows }, concerns = () => true, omitted = null) {
  const shown = rows.filter(concerns), isSet = { module: study.moduleNamed, metagene: study.metageneNamed };
  if (omitted && !shown.length) return null;
  const keys = Object.keys(rows[0] ?? {}).filter((key) => key !== omitted && !/^symbol(_[ab])?$/.test(key));
  const columns = keys.flatMap((key) => {
    if (GENE_KEYS.includes(key)) return geneColumns(capitalised(spaced(key)), (row) => study.geneWithId(row[key]));
    const set = (row) => (row[key] == null ? null : isSet[key](String(row[key])));
    if (Object.hasOwn(isSet, key)) return { ...setColumn(capitalised(key), set), show: (row) => link(set(row).address, described(set(row))) };
    return columnFor(key, rows.map((row) => row[key]), (row) => row[key], meanings[key]);
  });
  return part(title, note && aside(note.split("`").map((text, at) => (at % 2 ? html("code", {}, text) : text))), table(title.toLowerCase().replaceAll(" ", "-"), columns, shown));
}

/** The rows of the analyses' tables that have `name` under one of these keys. */
function resultTablesAbout(keys, name) {
  return study.tables.map((each) => resultTable(each, (row) => keys.some((key) => String(row[key] ?? "") === name), keys[0]));
}

function cell(column, row) {
  const value = column.value(row);
  if (value == null || value === "") return html("td");
  const text = column.format ? column.format(value) : value;
  const shown = column.show?.(row) ?? (column.href ? link(column.href(row), text) : text);
  const isLong = (shown.textContent ?? shown).length > LONG_TEXT;
  return html("td", { class: column.format ? "number" : isLong ? "long" : null }, shown);
}

function sorted(rows, column, direction) {
  const compare = column.format ? (a, b) => a - b : alphabet.compare;
  const isEmpty = (value) => value == null || value === "";
  return rows
    .map((row) => [column.value(row), row])
    .sort(([a], [b]) => (isEmpty(a) || isEmpty(b) ? isEmpty(a) - isEmpty(b) : direction * compare(a, b)))
    .map(([, row]) => row);
}

/**
 * A table that saves itself as `name`.tsv. `choice` adds a menu, whose `options` are [value, label,
 * test of a row]. With `onSelect` a row can be chosen, by a click or by the keyboard.
 */
function table(name, allColumns, allRows, { choice, onSelect, isBrief, firstRows = FIRST_ROWS } = {}) {
  if (!allRows.length) return aside("None.");
  const isFilled = (column, some) => some.some((row) => (column.value(row) ?? "") !== "");
  const columns = allColumns.flat().filter((column) => isFilled(column, allRows));
  const filterName = isBrief ? null : `filter${tablesOnPage++ ? tablesOnPage : ""}`;
  let ordered = allRows, rows, selected = onSelect && allRows[0];
  const body = html("tbody"), count = html("span", { role: "status" });
  const more = html("button", { click: () => addRows(MORE_ROWS) }, "Show more");
  const input = () => {
    choices.set(filterName, filter.value);
    refresh();
  };
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", value: choices.get(filterName), input });
  const chooser = choice && menu(choice.name, choice.title, choice.options, refresh);

  function select(row, isClicked = true) {
    selected = row;
    [...body.children].forEach((element, at) => mark(element, rows[at]));
    onSelect(row, isClicked);
  }
  function mark(element, row) {
    element.tabIndex = row === (rows.includes(selected) ? selected : rows[0]) ? 0 : -1;
    element.ariaCurrent = row === selected ? "true" : null;
  }
  function rowElement(row) {
    const element = html("tr", {}, columns.map((column, at) => Object.assign(cell(column, row), { hidden: headings[at].hidden })));
    if (!onSelect) return element;
    const keydown = (event) => {
      const next = { ArrowDown: element.nextSibling, ArrowUp: element.previousSibling, Enter: element, " ": element }[event.key];
      if (!next || event.target !== element) return;
      event.preventDefault();
      select(rows[next.sectionRowIndex], next === element);
      next.focus();
    };
    mark(element, row);
    return build(element, { click: () => select(row), keydown }, []);
  }
  function addRows(most) {
    body.append(...rows.slice(body.children.length, body.children.length + most).map(rowElement));
    more.hidden = body.children.length === rows.length;
    count.textContent = `${more.hidden ? "" : `${whole(body.children.length)} of `}${counted(rows.length, "row")}`;
  }
  function refresh() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (row) => {
      const text = columns.filter((c) => !c.format).map((c) => c.value(row)).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    rows = chooser ? ordered.filter(choice.options[chooser.selectedIndex][2]) : ordered;
    if (chooser) columns.forEach((column, at) => (headings[at].hidden = !isFilled(column, rows)));
    if (words.length) rows = rows.filter(matches);
    body.replaceChildren();
    addRows(firstRows);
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
    const heading = html("th", { class: column.format && "number", title: column.meaning }, html("button", { click }, column.title));
    return heading;
  });
  const saveRows = () => {
    const lines = [columns.map((c) => c.title), ...rows.map((row) => columns.map((c) => c.value(row)))];
    save(`${name}.tsv`, new Blob(lines.map((line) => `${line.map(asCell).join("\t")}\n`)));
  };
  refresh();
  const element = html("div", { "data-table": name },
    !isBrief && html("div", { class: "tools" }, chooser, filter, count, html("button", { click: saveRows }, "Save as TSV")),
    scroller("Table", html("table", {}, html("thead", {}, html("tr", {}, headings)), body)),
    html("div", { class: "tools" }, more), glossary(columns));
  return Object.assign(element, { select });
}

function glossary(columns) {
  const entries = columns.filter((column) => column.meaning).map((column) => [html("dt", {}, column.title), html("dd", {}, column.meaning)]);
  return entries.length > 0 && html("details", { class: "aside" }, html("summary", {}, "What the columns mean"), html("dl", {}, entries));
}

/** As in the study's own TSV files: a spreadsheet must not run a name as a formula. */
function asCell(value) {
  if (typeof value !== "string") return value ?? "";
  const text = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
