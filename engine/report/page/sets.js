// Modules, metagenes, terms and samples: the tables of them all, and a page for each.

const MEANINGS = {
  genes: "The number of its genes.",
  members: "The number of genes whose weight in it stands out.",
  edges: "The number of edges among its genes.",
  term: "The most significant of the annotation terms that are enriched in it.",
  hub: "Its most central gene.",
  trait: "The column of the sample sheet that it follows most significantly.",
  active_in: "The conditions and the samples in which it is highest.",
  score: "MCODE's score: the density of its edges, times its number of genes.",
  density: "The share of the possible edges among its genes that it has.",
  clustering: "The share of the pairs of a gene's partners that are partners themselves.",
  variance_explained: "The share of its genes' variance that its eigengene explains.",
  stability: "How little it changes when the search is repeated or varied, from 0 to 1.",
  kind: "Whether it stays the same across MCODE's cutoffs.",
  p_adjusted: "The chance of so coherent a module in shuffled data.",
  usage: "The share of the average cell's expression that it explains.",
  cells: "The number of cells in which it is the most used metagene.",
  one_sample: "Whether one sample holds most of its activity, and so may be an outlier.",
};
const SHOWN_APART = ["name", "module", "term", "hub", "parent", "trait", "active_in", "top_sample"];

const termColumn = textColumn("Term", (hit) => hit.term.name, { href: (hit) => termAddress(hit.term) });
const kindColumn = textColumn("Kind", (hit) => spaced(hit.term.namespace).split(" ").pop() || null);
const OVERLAP_COLUMNS = [
  numberColumn("Genes", (hit) => hit.overlap, whole, { meaning: "The number of its genes that have the term." }),
  numberColumn("Fold", (hit) => hit.fold, fixed(1), { meaning: "How many times as many that is as chance would give." }),
  pColumn("p", (hit) => hit.p, "From the hypergeometric test."),
  pColumn("Adjusted p", (hit) => hit.p_adjusted, "Corrected for testing all terms, by comparison with random sets of genes."),
];
const GSEA_COLUMNS = [
  numberColumn("Leading edge", (hit) => hit.genes.length, whole, { meaning: "The number of the term's genes that account for its score." }),
  numberColumn("NES", (hit) => hit.nes, fixed(2), { meaning: "The normalised enrichment score. A random set of genes has about 1." }),
  { ...pColumn("FDR", (hit) => hit.fdr, "The false discovery rate, estimated from random sets of genes."), format: (fdr) => (fdr < 0.001 ? "< 0.001" : pValue(fdr)) },
];
const isGsea = (hit) => "nes" in hit;

/** The columns of a table of modules or of metagenes: those that say most, and then all others. */
function summaryColumns(title, sets) {
  const summarised = (key) => columnFor(key, sets.map((set) => set.summary[key]), (set) => set.summary[key], MEANINGS[key]);
  const [size, ...others] = Object.keys(sets[0].summary).filter((key) => !SHOWN_APART.includes(key)).map(summarised);
  const hub = (set) => set.summary.hub ?? set.members[0];
  const termHref = (set) => termAddress(set.hits.find((hit) => hit.term.name === set.term).term);
  return [[
    textColumn(title, (set) => set.name, { show: (set) => link(set.address, set.name) }),
    textColumn("Leading term", (set) => set.term, { href: termHref, meaning: MEANINGS.term }),
    size,
    textColumn(sets[0].kind === "module" ? "Hub" : "Top gene", (set) => hub(set) === undefined ? null : geneTitle(hub(set)),
      { show: (set) => link(geneAddress(hub(set)), geneLabel(hub(set))), meaning: MEANINGS.hub }),
    summarised("trait"),
    summarised("active_in"),
  ], others];
}

const levelName = (level) => `${capitalised(study.level_column)} ${level}`;

function modulesView() {
  const options = study.levels.map((level) => [level, levelName(level), (module) => module.level === level]);
  const choice = { name: "level", title: capitalised(study.level_column), options: [...options, ["all", `All ${study.level_column}s`, () => true]] };
  const [brief, others] = summaryColumns("Module", study.modules);
  const parent = textColumn("Within", (m) => m.parent?.name, { href: (m) => m.parent.address, meaning: "The broader module that holds most of its genes." });
  return [
    table("modules", [brief, parent, others], study.modules, { choice: study.levels.length > 1 && choice, firstRows: 20 }),
    study.module_links.length > 0 && aside(link("#levels", `See how the modules of each ${study.level_column} lie within each other`)),
  ];
}

/** Each module, with a button that lists the tighter ones within it. */
function moduleTree(modules) {
  return html("ul", { class: "tree" }, modules.map((module) => {
    const click = ({ target }) => {
      target.ariaExpanded = String(target.ariaExpanded !== "true");
      if (target.ariaExpanded === "true") item.append(moduleTree(module.children));
      else item.lastChild.remove();
    };
    const item = html("li", {}, link(module.address, described(module)), html("small", {}, ` ${counted(module.members.length, "gene")}`),
      module.children.length > 0 && html("button", { click, "aria-expanded": false }, `${whole(module.children.length)} within`));
    return item;
  }));
}

function levelsView() {
  if (!study.modules.length) return null;
  const levels = study.levels.map((level) => [level, study.modules.filter((module) => module.level === level)]);
  const sizes = (modules) => modules.map((module) => module.members.length).sort((a, b) => a - b);
  return [
    html("h1", {}, `Modules by ${study.level_column}`),
    lead("Broad modules give an overview, and the tighter ones within them are often single pathways, complexes or regulons."),
    table("levels", [
      textColumn(capitalised(study.level_column), ([level]) => levelName(level), { href: ([level]) => `#modules?level=${level}` }),
      numberColumn("Modules", ([, own]) => own.length),
      numberColumn("Genes in them", ([, own]) => new Set(own.flatMap((module) => [...module.members])).size),
      numberColumn("Median size", ([, own]) => sizes(own)[own.length >> 1]),
      numberColumn("Largest", ([, own]) => sizes(own).at(-1)),
    ], levels, { isBrief: true }),
    part("From broad to tight", moduleTree(study.modules.filter((module) => !module.parent))),
  ];
}

function metagenesView() {
  return table("metagenes", summaryColumns("Metagene", study.metagenes), study.metagenes, { firstRows: 30 });
}

function termsView() {
  const setsOf = (term, kind) => [...new Set(term.hits.map((hit) => hit.set))].filter((set) => set.kind === kind);
  const best = pColumn("Best p", (term) => term.hits.reduce((p, hit) => (isGsea(hit) ? p : Math.min(p ?? 1, hit.p)), null), "Its smallest hypergeometric p in any module or metagene.");
  const kindOf = (term) => term.namespace || term.annotation, kinds = [...new Set(study.terms.map(kindOf))].sort();
  const options = [["all", "All kinds", () => true], ...kinds.map((kind) => [kind, spaced(kind), (term) => kindOf(term) === kind])];
  const byGsea = study.terms.filter((term) => term.hits.every(isGsea)).length;
  const note = byGsea > 0 && aside(`The table also has ${counted(byGsea, "term")} with no p, whose genes have high weights in a metagene (by GSEA).`);
  return [note, table("terms", [
    textColumn("Term", (term) => term.name, { href: termAddress }),
    textColumn("ID", (term) => (term.term === term.name ? null : term.term)),
    textColumn("Kind", (term) => spaced(term.namespace)),
    textColumn("Annotation", (term) => term.annotation),
    numberColumn("Modules", (term) => setsOf(term, "module").length || null, whole, { meaning: "The number of modules, of any level, that it is enriched in." }),
    textColumn("Metagenes", (term) => setsOf(term, "metagene").map((set) => set.name).join(" ")),
    best,
    numberColumn("AUROC", (term) => term.auroc, fixed(2), { meaning: "How well a gene's partners predict the term: 0.5 is guessing, and 1 is perfect." }),
  ], sorted(study.terms, best, 1), { choice: kinds.length > 1 && { name: "kind", title: "Kind", options }, firstRows: 30 })];
}

/** The sample and its metadata, of which `columns` may be some. */
function sampleColumns(columns = study.metadata) {
  return [
    textColumn("Sample", (sample) => sample.name, { href: sampleAddress }),
    textColumn("Experiment", (sample) => (study.experiments.length > 1 ? sample.experiment : null)),
    ...columns.map((column) => textColumn(column.name, (sample) => column.of(sample.at))),
  ];
}

function highestIn(name, set) {
  const profile = profileOf(set), title = set.kind === "module" ? "Eigengene" : "Activity";
  const value = numberColumn(title, (sample) => Number(profile[sample.at].toPrecision(3)), significant);
  const samples = profile && sorted(study.samples.filter((sample) => !Number.isNaN(profile[sample.at])), value, -1);
  const named = [...set.profile.conditions.map((each) => each.column), ...set.profile.bars];
  const [sample, ...others] = sampleColumns(study.metadata.filter((column) => named.includes(column.name)));
  return sideBySide(
    profile && part("The samples where it is highest", table(`${name}-samples`, [sample, value, others], samples, { firstRows: 10 })),
    set.profile.conditions.length > 0 && part("The conditions where it is high", table(`${name}-conditions`, [
      textColumn("Condition", (each) => `${each.column} ${each.value}`),
      numberColumn("Samples", (each) => each.samples),
      numberColumn(`Mean ${title.toLowerCase()}`, (each) => each.mean, significant),
    ], set.profile.conditions)));
}

/** What the pages of modules and of metagenes have in common. */
function setParts(name, set, rowOrder) {
  const related = [...set.related].sort((a, b) => b.shared - a.shared), gsea = set.hits.filter(isGsea);
  const annotation = textColumn("Annotation", (hit) => (study.terms.at(-1).annotation === study.terms[0].annotation ? null : hit.term.annotation));
  const enriched = set.hits.filter((hit) => !isGsea(hit)).sort((a, b) => a.p - b.p);
  return [
    study.terms.length > 0 && part("Enriched terms", table(`${name}-terms`, [termColumn, kindColumn, annotation, OVERLAP_COLUMNS], enriched)),
    gsea.length > 0 && part("Terms whose genes have high weights (GSEA)", table(`${name}-gsea`, [termColumn, kindColumn, annotation, GSEA_COLUMNS], gsea)),
    !set.of_cells && expressionChart(name, set.members, rowOrder, set),
    highestIn(name, set),
    resultTablesAbout([set.kind], set.name),
    related.length > 0 && part("Shares genes with", table(`${name}-related`, [
      setColumn("Module or metagene", (row) => row.set),
      textColumn("Leading term", (row) => row.set.term),
      numberColumn("Shared genes", (row) => row.shared),
      pColumn("FDR", (row) => row.p_adjusted, "The false discovery rate of the overlap of a module with a metagene."),
    ], related)),
  ];
}

function moduleView(...parts) {
  const module = study.moduleNamed(parts.join("-").replace(":", "-"));
  if (!module) return null;
  const { members, points, drawn, summary } = module, name = `module-${module.name}`, count = points.length / 2, lines = drawn.length / 2;
  const isLarge = count > MOST_NAMED_NODES;
  const nodes = Array.from(members.subarray(0, count), (gene, at) => {
    const isHub = !isLarge || at < NAMED_HUBS;
    return { gene, x: points[2 * at] / 127, y: points[2 * at + 1] / 127, colour: isHub ? BLUE : SKY, size: isHub ? 14 : 9 };
  });
  const look = { width: 0.8, opacity: Math.min(0.7, 7 / Math.sqrt(lines)) };
  const edges = Array.from(module.is_negative, (isNegative, at) => ({ ends: [drawn[2 * at], drawn[2 * at + 1]], isNegative, ...look }));
  const some = `The graph has ${count < members.length ? `the ${count} most central genes, and ` : ""}${lines < summary.edges ? "the strongest " : "all "}${counted(lines, "edge")}. `;
  const gene = (at) => members[at], byKme = [...members.keys()].sort((a, b) => module.kme[b] - module.kme[a]);
  const genes = table(`${name}-genes`, [
    geneColumns("Gene", gene),
    numberColumn("kME", (at) => fromPercent(module.kme[at]), fixed(2), { meaning: "The gene's correlation with the module's eigengene, or typical profile." }),
    metagenesColumn(gene),
    descriptionColumn(gene),
  ], [...members.keys()]);
  const setLinks = (sets) => sets.map((set) => link(set.address, described(set)));
  return [
    html("h1", {}, described(module)),
    lead(`It has ${counted(members.length, "gene")}, and is highest in ${summary.active_in}.`),
    chips("Within", setLinks([module.parent ?? []].flat())),
    chips("Contains", [...setLinks(module.children.slice(0, 8)), module.children.length > 8 && `and ${module.children.length - 8} more, below`].filter(Boolean)),
    sideBySide(
      part("Graph", graph(name, nodes, edges), aside(some, isLarge && "Its hubs are dark; zoom in for more names. ", module.is_negative.includes(1) && NEGATIVE_EDGES)),
      part("Genes", genes)),
    setParts(name, { ...module, members: byKme.map(gene) }, ", from the highest kME down"),
  ];
}

function metageneView(name) {
  const metagene = study.metageneNamed(name);
  if (!metagene) return null;
  const { members, weights, summary } = metagene, gene = (at) => members[at];
  const stability = summary.stability != null && ` Its stability between restarts is ${summary.stability.toFixed(2)}, where 1 is the most.`;
  return [
    html("h1", {}, described(metagene)),
    lead(`It has ${counted(members.length, "member gene")}, and is highest in ${summary.active_in}.`, stability),
    study.metagenes_are_noise && notice("No gene programs were found in these data, so treat this metagene as noise."),
    summary.one_sample && notice(`This metagene is driven by one sample, ${summary.top_sample}, which may be an outlier.`),
    part("Members", table(`${metagene.name}-genes`, [
      geneColumns("Gene", gene),
      numberColumn("Weight", (at) => Number(weights[at].toPrecision(4)), significant, { meaning: "How much of the metagene the gene makes up." }),
      moduleColumn(gene),
      descriptionColumn(gene),
    ], [...members.keys()], { firstRows: 10 })),
    setParts(metagene.name, metagene, ", from the highest weight down"),
  ];
}

function termView(id) {
  const term = study.termNamed(id);
  if (!term) return null;
  const genes = [...new Set(term.hits.flatMap((hit) => hit.genes))], gene = (each) => each;
  const enriched = term.hits.filter((hit) => !isGsea(hit)).sort((a, b) => a.p - b.p), gsea = term.hits.filter(isGsea);
  const origin = [term.term !== term.name && term.term, spaced(term.namespace), `from ${term.annotation}`].filter(Boolean).join(", ");
  const auroc = term.auroc != null && ` A gene's partners predict it with an AUROC of ${term.auroc.toFixed(2)}, where 0.5 is guessing and 1 is perfect.`;
  return [
    html("h1", {}, term.name),
    lead(`${capitalised(origin)}.`, auroc),
    enriched.length > 0 && part("Enriched in", aside("Those in which a stronger term explains this one are not listed."),
      table(`${term.term}-sets`, [setColumn("Module or metagene", (hit) => hit.set), OVERLAP_COLUMNS], enriched)),
    gsea.length > 0 && part("Its genes have high weights in (GSEA)", table(`${term.term}-gsea`, [setColumn("Metagene", (hit) => hit.set), GSEA_COLUMNS], gsea)),
    part("Their genes that have this term", table(`${term.term}-genes`, [geneColumns("Gene", gene), moduleColumn(gene), metagenesColumn(gene), descriptionColumn(gene)], genes)),
    expressionChart(term.term, genes, ""),
  ];
}

function sampleView(experiment, name) {
  const sample = finder(() => study.samples.map((each) => [`${each.experiment}/${each.name}`, each]))(`${experiment}/${name}`);
  if (!sample) return null;
  const highest = (title, measure, sets) => {
    const rows = sets.flatMap((set) => {
      const profile = profileOf(set), value = profile?.[sample.at], rank = 1 + profile?.filter((other) => other > value).length;
      return value > 0 && rank <= Math.ceil(study.samples.length / 4) ? { set, value, rank } : [];
    });
    return sets.some(profileOf) && part(`${title}s that are high in it`, aside("Those for which it is in the top quarter of the samples."), table(`${sample.name}-${title.toLowerCase()}s`, [
      setColumn(title, (row) => row.set),
      textColumn("Leading term", (row) => row.set.term),
      numberColumn(measure, (row) => Number(row.value.toPrecision(3)), significant),
      numberColumn("Rank", (row) => row.rank, whole, { rising: true, meaning: "This sample's place among all samples, where 1 is the highest." }),
    ], rows.sort((a, b) => a.rank - b.rank || b.value - a.value)));
  };
  return [
    html("h1", {}, `Sample ${sample.name}`),
    lead(`From the experiment ${sample.experiment}.`),
    sideBySide(highest("Module", "Eigengene", study.modules), highest("Metagene", "Activity", study.metagenes)),
    study.metadata.length > 0 && part("Metadata", table(`${sample.name}-metadata`,
      [textColumn("Column", (column) => column.name), textColumn("Value", (column) => column.of(sample.at))],
      study.metadata.filter((column) => column.of(sample.at)))),
  ];
}
