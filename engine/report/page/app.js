// Starting up, moving between pages, and the search.

const MOST_SUGGESTIONS = 10, ON_FIRST_PAGE = 12;
const search = document.getElementById("search"), suggestions = document.getElementById("suggestions");

const hubsOf = (network) => [...network.degrees.keys()]
  .filter((gene) => network.degrees[gene])
  .sort((a, b) => network.degrees[b] - network.degrees[a]);

function findingsView() {
  const best = study.modules.filter((module) => module.cutoff === study.cutoffs[0]).slice(0, ON_FIRST_PAGE);
  const examples = [...new Set([...best.map((m) => m.hub), ...study.metagenes.flatMap((m) => m.members[0] ?? [])])];
  const brief = (title, section, columns, rows) => rows.length > 0 &&
    part(title, table(`first-${section}`, columns, rows, { isBrief: true }), aside(link(`#${section}`, `All ${section}, and their figures`)));
  return [
    chips("Try a gene", examples.slice(0, 6).map((gene) => link(geneAddress(gene), study.genes[gene]))),
    sideBySide(
      brief("The strongest modules", "modules", MODULE_COLUMNS.brief, best),
      brief("The metagenes", "metagenes", METAGENE_COLUMNS.brief, study.metagenes.slice(0, ON_FIRST_PAGE))),
  ];
}

function networkView() {
  const degrees = study.networks.map((network) =>
    numberColumn(study.networks.length > 1 ? `Edges in ${network.name}` : "Edges", (gene) => network.degrees[gene]));
  const columns = [geneColumn("Gene", (gene) => gene), ...degrees, moduleColumn((gene) => gene)];
  return part("Genes, the most connected first", table("genes", columns, hubsOf(study.networks[0])));
}

function dataView() {
  const heaviest = Math.max(...study.experiments.map((each) => each.weight_share ?? 0));
  const meter = (each) => html("span", { class: "meter", style: `--share: ${(100 * each.weight_share) / heaviest}%` });
  const unused = study.experiments.filter((each) => each.weight == null).map((each) => each.experiment);
  return [
    table("experiments", [
      textColumn("Experiment", (each) => each.experiment),
      textColumn("Values", (each) => each.values),
      numberColumn("Samples", (each) => each.samples),
      numberColumn("Genes", (each) => each.genes),
      numberColumn("Expressed", (each) => each.expressed, whole, { hint: "Genes that pass the expression filter" }),
      numberColumn("Missing values", (each) => each.missing, percent),
      numberColumn("Significant pairs", (each) => each.significant, percent),
      numberColumn("Weight", (each) => each.weight, fixed(2), { hint: "In the network's score" }),
      numberColumn("Share of the weight", (each) => each.weight_share, percent, { show: (each) => [percent(each.weight_share), meter(each)] }),
    ], study.experiments),
    study.networks.length > 0 && unused.length > 0 && aside(`Not in the network: ${unused.join(", ")}.`),
  ];
}

const SECTIONS = new Map(Object.entries({
  findings: findingsView, network: networkView, modules: modulesTable, metagenes: metagenesTable,
  terms: termsTable, data: dataView, methods: null,
}));
const DETAILS = new Map(Object.entries({ gene: geneView, module: moduleView, metagene: metageneView, term: termView }));

function addressed() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return ["gene"]; // a mistyped address names nothing
  }
}

function showPage() {
  const [kind, ...names] = addressed(), detail = document.getElementById("detail");
  const isSection = SECTIONS.has(kind) && document.getElementById(kind);
  const section = DETAILS.has(kind) ? detail : document.getElementById(isSection ? kind : "findings");
  liveGraphs.splice(0).forEach((cy) => cy.destroy());
  detail.replaceChildren();
  for (const other of document.querySelectorAll("main > section")) other.classList.toggle("shown", other === section);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = [`#${section.id}`, `#${kind}s`].includes(tab.hash) ? "page" : null;
  }
  const slot = section.querySelector("[data-view]:empty");
  if (section === detail) build(detail, {}, [DETAILS.get(kind)(...names) ?? html("h1", {}, "This report has no such page")]);
  else if (slot) build(slot, {}, [SECTIONS.get(section.id)()]);
  suggestions.hidden = true;
  scrollTo(0, 0);
}

/** Whole names first, then names that begin with the text, then those that hold it. */
function matchesOf(text) {
  const wanted = text.trim().toLowerCase(), groups = [[], [], []];
  const consider = (name, make) => {
    const at = name.indexOf(wanted), group = groups[name === wanted ? 0 : at === 0 ? 1 : 2];
    if (at >= 0 && group.length < MOST_SUGGESTIONS) group.push(make);
  };
  const geneMatch = (gene) => () => {
    const degree = study.networks[0]?.degrees[gene];
    return [geneAddress(gene), study.genes[gene], degree ? `gene, ${counted(degree, "edge")}` : "gene"];
  };
  const exact = study.genes.indexOf(text.trim());
  if (exact >= 0) groups[0].push(geneMatch(exact));
  study.lowerGenes.forEach((name, gene) => gene !== exact && name.includes(wanted) && consider(name, geneMatch(gene)));
  // A transcript's or a versioned ID, such as AT1G01010.1, finds its gene.
  const parent = /\.\d+$/.test(wanted) ? study.lowerGenes.indexOf(wanted.replace(/\.\d+$/, "")) : -1;
  if (parent >= 0) groups[1].push(geneMatch(parent));
  for (const term of study.terms) {
    const name = term.term.toLowerCase().includes(wanted) ? term.term : term.name;
    consider(name.toLowerCase(), () => [termAddress(term), term.name, "term"]);
  }
  for (const set of [...study.metagenes, ...study.modules]) {
    consider(set.label.toLowerCase(), () => [set.address, described(set), set.module ? "module" : "metagene"]);
  }
  return groups.flat().slice(0, MOST_SUGGESTIONS).map((make) => make());
}

function suggest() {
  suggestions.hidden = !search.value.trim();
  if (suggestions.hidden) return suggestions.replaceChildren();
  const links = matchesOf(search.value).map(([href, name, kind], at) =>
    html("a", { href, class: at ? null : "chosen" }, html("span", {}, name), html("small", {}, kind)));
  suggestions.replaceChildren(...(links.length ? links : [html("div", {}, "Nothing in this report has that name.")]));
}

function onSearchKey(event) {
  const chosen = suggestions.querySelector(".chosen");
  const next = { ArrowDown: chosen?.nextSibling, ArrowUp: chosen?.previousSibling }[event.key];
  if (next) [chosen, next].forEach((each) => each.classList.toggle("chosen"));
  if (event.key === "Enter") chosen?.click();
  if (next || event.key === "Enter") event.preventDefault();
}

async function start() {
  study = joinUp(await unpack(document.getElementById("payload").textContent));
  for (const figure of document.querySelectorAll("figure")) {
    const source = () => fromBase64(figure.querySelector("img").src.split(",")[1]);
    figure.prepend(saveButtons(figure.dataset.name, source));
  }
  build(search, { input: suggest, focus: suggest, keydown: onSearchKey }, []).disabled = false;
  addEventListener("click", (event) => event.target !== search && (suggestions.hidden = true));
  addEventListener("hashchange", showPage);
  showPage();
}

start().catch((error) => {
  const text = `This browser cannot open the report's tables: try a newer one. (${error})`;
  document.querySelector("main").prepend(html("p", { class: "notice" }, text));
  throw error;
});
