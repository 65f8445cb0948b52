// Modules, metagenes and terms: the tables of them all, and a page for each.

const MOST_NAMED_NODES = 45;
const setColumn = (title) => textColumn(title, (row) => row.set.label, (row) => row.set.address);
const termColumn = textColumn("Term", (hit) => hit.term.name, (hit) => termAddress(hit.term));
const kindColumn = textColumn("Kind", (hit) => spaced(hit.term.namespace).split(" ").pop());
const leadColumn = textColumn("Leading term", (set) => set.term,
  (set) => termAddress(set.hits.find((hit) => hit.term.name === set.term).term));
const OVERLAP_COLUMNS = [
  numberColumn("Genes", (hit) => hit.overlap, whole, { hint: "Its genes that have the term" }),
  numberColumn("Fold", (hit) => hit.fold, fixed(1), { hint: "Times as many as expected by chance" }),
  pColumn("p", (hit) => hit.p),
  pColumn("Adjusted p", (hit) => hit.p_adjusted),
];
const GSEA_COLUMNS = [
  numberColumn("NES", (hit) => hit.nes, fixed(2), { hint: "Normalised enrichment score" }),
  pColumn("FDR", (hit) => hit.fdr),
];

const MODULE_COLUMNS = {
  brief: [
    numberColumn("Module", (m) => m.module, whole, { rising: true, href: (m) => m.address, show: (m) => link(m.address, `Module ${m.module}`) }),
    leadColumn,
    numberColumn("Genes", (m) => m.genes),
    geneColumn("Hub", (m) => m.hub),
  ],
  more: [
    numberColumn("Cutoff", (m) => m.cutoff, String),
    numberColumn("Edges", (m) => m.edges),
    numberColumn("Score", (m) => m.score, fixed(1), { hint: "MCODE's: density times genes" }),
    numberColumn("Variance explained", (m) => m.variance_explained, percent, { hint: "By its eigengene" }),
    numberColumn("Held-out coherence", (m) => m.coherence, fixed(2), { hint: "Mean r in experiments that did not build the network" }),
    textColumn("Across cutoffs", (m) => m.kind),
  ],
};
const METAGENE_COLUMNS = {
  brief: [
    textColumn("Metagene", (m) => m.label, (m) => m.address),
    leadColumn,
    numberColumn("Members", (m) => m.size),
    textColumn("Active in", (m) => m.top_series),
  ],
  more: [
    geneColumn("Heaviest gene", (m) => m.members[0]),
    numberColumn("Stability", (m) => m.stability, fixed(2), { hint: "Mean correlation with its match in the other restarts" }),
    textColumn("Carried by one sample", (m) => (m.one_sample ? m.top_sample : null)),
  ],
};

function modulesTable() {
  const options = study.cutoffs.map((cutoff) => [`Cutoff ${cutoff}`, (module) => module.cutoff === cutoff]);
  const choice = { title: "Cutoff", options: [...options, ["All cutoffs", () => true]] };
  return table("modules", Object.values(MODULE_COLUMNS).flat(), study.modules, { choice });
}

function metagenesTable() {
  return table("metagenes", Object.values(METAGENE_COLUMNS).flat(), study.metagenes);
}

function termsTable() {
  const bestP = (term) => (term.hits.length ? Math.min(...term.hits.map((hit) => hit.p)) : null);
  const setsOf = (term) => [...new Set([...term.hits, ...term.gsea].map((hit) => hit.set))];
  const best = pColumn("Best p", bestP);
  const kinds = [...new Set(study.terms.map((term) => term.namespace))].filter(Boolean).sort();
  const options = [["All kinds", () => true], ...kinds.map((kind) => [spaced(kind), (term) => term.namespace === kind])];
  return table("terms", [
    textColumn("Term", (term) => term.name, termAddress),
    textColumn("ID", (term) => (term.term === term.name ? null : term.term)),
    textColumn("Kind", (term) => spaced(term.namespace)),
    numberColumn("Modules", (term) => setsOf(term).filter((set) => set.module).length || null, whole, { hint: "Of all cutoffs" }),
    textColumn("Metagenes", (term) => setsOf(term).flatMap((set) => set.metagene ?? []).join(" ")),
    best,
    numberColumn("AUROC", (term) => term.auroc, fixed(2), { hint: "How well a gene's neighbours predict the term, in the best network" }),
  ], sorted(study.terms, best, 1), { choice: kinds.length > 1 && { title: "Kind", options } });
}

function relatedPart(name, set) {
  const rows = [...set.related].sort((a, b) => b.shared - a.shared);
  return rows.length > 0 && part("Shares genes with", table(`${name}-related`, [
    setColumn("Module or metagene"),
    textColumn("Leading term", (row) => row.set.term),
    numberColumn("Shared genes", (row) => row.shared),
    pColumn("FDR", (row) => row.p_adjusted),
  ], rows));
}

function moduleView(cutoff, number) {
  const module = study.moduleAt.get(`${cutoff}/${number}`);
  if (!module) return null;
  const name = `module-${cutoff}-${number}`, count = module.points.length / 2, lines = module.drawn.length / 2;
  const nodes = Array.from(module.members.subarray(0, count), (gene, at) => ({
    gene, colour: BLUE, x: 2.3 * module.points[2 * at], y: -1.8 * module.points[2 * at + 1],
    size: (count > MOST_NAMED_NODES ? 6 : 9) + (8 * module.degrees[at]) / module.degrees[0],
    name: count > MOST_NAMED_NODES ? "" : shortened(study.genes[gene], 18),
  }));
  const look = { colour: "#667380", width: 0.8, opacity: Math.min(0.7, 7 / Math.sqrt(lines)) };
  const edges = Array.from({ length: lines }, (_, at) => ({ ends: [module.drawn[2 * at], module.drawn[2 * at + 1]], ...look }));
  const some = count < module.genes || lines < module.edges ? `${counted(count, "gene")} and the ${whole(lines)} strongest edges are drawn. ` : "";
  const members = table(`${name}-genes`, [
    geneColumn("Gene", (at) => module.members[at]),
    numberColumn("Edges inside", (at) => module.degrees[at]),
    numberColumn("r with the eigengene", (at) => fromPercent(module.percent_r[at]), fixed(2)),
    textColumn("Metagenes", (at) => study.metagenesOf(module.members[at]).map((m) => m.label).join(" ")),
  ], [...module.members.keys()]);
  const kind = module.kind ? ` It is ${module.kind}.` : "";
  return [
    html("h1", {}, `Module ${number}${module.term && `: ${module.term}`}`),
    html("p", { class: "lead" }, `${counted(module.genes, "gene")} and ${counted(module.edges, "edge")} at cutoff ${cutoff}, with a score of ${module.score.toFixed(1)}.${kind}`),
    sideBySide(part("Subgraph", graph(name, nodes, edges), aside(`${some}Point at a gene for its name and edges; click to go to it.`)), part("Genes", members)),
    study.hits.modules && part("Over-represented terms", table(`${name}-terms`, [termColumn, kindColumn, ...OVERLAP_COLUMNS], module.hits)),
    heatMap(name, [...module.members.keys()].sort((a, b) => module.percent_r[b] - module.percent_r[a]).map((at) => module.members[at])),
    relatedPart(name, module),
  ];
}

function metageneView(name) {
  const metagene = study.metageneAt.get(name);
  if (!metagene) return null;
  const members = table(`${name}-genes`, [
    geneColumn("Gene", (at) => metagene.members[at]),
    numberColumn("Weight", (at) => Number(metagene.weights[at].toPrecision(4)), (weight) => weight.toPrecision(3)),
    moduleColumn((at) => metagene.members[at]),
  ], [...metagene.members.keys()]);
  const series = table(`${name}-experiments`, [
    textColumn("Experiment", (row) => row.experiment),
    numberColumn("Spread", (row) => row.spread, fixed(2), { hint: "The SD of its members' mean log2 expression" }),
    numberColumn("Mean activity", (row) => row.mean_activity, fixed(2)),
    numberColumn("Kruskal-Wallis z", (row) => row.z, fixed(1)),
  ], metagene.series);
  const stability = metagene.stability === null ? "" : ` Its stability between restarts is ${metagene.stability.toFixed(2)}, where 1 is the most.`;
  return [
    html("h1", {}, `Metagene ${described(metagene)}`),
    html("p", { class: "lead" }, `${counted(metagene.size, "member")}.${stability}`),
    metagene.one_sample && html("p", { class: "notice" }, `One sample, ${metagene.top_sample}, carries this metagene. It may be an outlier.`),
    activityChart(metagene),
    sideBySide(part("Members", members), part("Experiments", series)),
    study.hits.metagenes && [
      part("Terms over-represented among its members", table(`${name}-terms`, [termColumn, kindColumn, ...OVERLAP_COLUMNS], metagene.hits)),
      part("GSEA on its weights, at an FDR of 0.05", table(`${name}-gsea`, [termColumn, kindColumn, numberColumn("Leading edge", (hit) => hit.genes.length), ...GSEA_COLUMNS], metagene.gsea)),
    ],
    metagene.size > 0 && heatMap(name, metagene.members),
    relatedPart(name, metagene),
  ];
}

function termView(id) {
  const term = study.terms.find((each) => each.term === id);
  if (!term) return null;
  const genes = [...new Set([...term.hits, ...term.gsea].flatMap((hit) => hit.genes))];
  const facts = [term.term !== term.name && term.term, spaced(term.namespace)].filter(Boolean).join(", ");
  const auroc = term.auroc == null ? "" : `A gene's neighbours predict it with an AUROC of ${term.auroc.toFixed(2)}.`;
  return [
    html("h1", {}, term.name),
    html("p", { class: "lead" }, `${facts}${facts && ". "}${auroc}`),
    sideBySide(
      html("div", {},
        term.hits.length > 0 && part("Over-represented in", table(`${id}-sets`, [setColumn("Module or metagene"), ...OVERLAP_COLUMNS], [...term.hits].sort((a, b) => a.p - b.p)),
          aside("Not counting those where a stronger term explains this one.")),
        term.gsea.length > 0 && part("Enriched by GSEA in", table(`${id}-gsea`, [setColumn("Metagene"), ...GSEA_COLUMNS], term.gsea))),
      part("Their genes with this term", table(`${id}-genes`, [
        geneColumn("Gene", (gene) => gene),
        moduleColumn((gene) => gene),
        textColumn("Metagenes", (gene) => study.metagenesOf(gene).map((m) => m.label).join(" ")),
      ], genes))),
    heatMap(id, genes),
  ];
}
