// The page of a gene, with its partners and the evidence for each, and that of a list of genes.

const PARTNERS_DRAWN = 20;

const mainModule = (gene) => study.setsOf(gene, "module").find((module) => module.level === study.levels[0]);
const moduleColumn = (gene) => textColumn("Module", (row) => mainModule(gene(row)) && described(mainModule(gene(row))), {
  show: (row) => {
    const { address, name, term } = mainModule(gene(row));
    return link(address, shortened(`${name} ${term}`, 44));
  },
  meaning: "The gene's module, at the broadest level.",
});
const metagenesColumn = (gene) => textColumn("Metagenes", (row) => study.setsOf(gene(row), "metagene").map((m) => m.name).join(" "));

/** The view that `contents` makes of the chosen network, with a menu if there are several. */
function inChosenNetwork(contents) {
  if (!study.networks.length) return null;
  const holder = html("div"), firstTable = tablesOnPage;
  const show = () => {
    tablesOnPage = firstTable;
    holder.replaceChildren(html("div", {}, contents(study.networks[chooser.selectedIndex])));
  };
  const chooser = menu("network", "Network", study.networks.map(({ name }) => [name, name]), show);
  show();
  return [study.networks.length > 1 && chips("Network", [chooser]), holder];
}

function geneView(name) {
  const gene = geneNamed(name);
  if (gene === undefined) return null;
  const id = study.genes[gene], synonyms = study.synonyms[gene].replaceAll("|", ", ");
  const modules = study.setsOf(gene, "module").map((module) =>
    link(module.address, `${described(module)} (kME ${fromPercent(module.kme[module.members.indexOf(gene)])?.toFixed(2)})`));
  const metagenes = study.setsOf(gene, "metagene").map((metagene) =>
    link(metagene.address, `${described(metagene)} (member ${metagene.members.indexOf(gene) + 1} of ${metagene.members.length} by weight)`));
  const orNone = (links, all) => (links.length || !all.length ? links : ["none"]);
  return [
    html("h1", {}, geneTitle(gene)),
    study.descriptions[gene] && lead(study.descriptions[gene]),
    synonyms && chips("Also called", [synonyms]),
    chips("Modules", orNone(modules, study.modules)),
    chips("Metagenes", orNone(metagenes, study.metagenes)),
    modules.length > 0 && aside("kME is the gene's correlation with the module's eigengene, or typical profile."),
    inChosenNetwork((network) => neighbourhoodOf(gene, network)) ?? expressionChart(id, [gene], ""),
    resultTablesAbout(GENE_KEYS, id),
  ];
}

function neighbourhoodOf(gene, network) {
  const [partners] = partnersOf(network, [gene]), degree = network.degrees[gene], id = study.genes[gene];
  if (!partners.length) {
    const reason = degree
      ? `Its ${counted(degree, "edge")} did not fit in this page`
      : network.analysed[gene]
        ? "It has no edge: no other gene is co-expressed with it closely enough"
        : `It has no edge: it is expressed in fewer than the ${counted(network.min_experiments, "experiment")} that an edge needs`;
    const wayOut = network.analysed[gene] ? " The command coexa gene lists its best partners all the same." : "";
    return [notice(`${reason}.${wayOut}`), expressionChart(id, [gene], "")];
  }
  const evidence = html("div", { id: "evidence", "aria-live": "polite" });
  const onSelect = (partner, isClicked) => {
    evidence.replaceChildren(...evidenceView(network, gene, partner));
    if (isClicked) (evidence.querySelector("tbody tr:nth-child(3)") ?? evidence).scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const count = (title, key, meaning) => numberColumn(title, (row) => (network.samples.length > 1 ? row[key] : null), whole, { meaning });
  const listing = table(`${id}-partners`, [
    geneColumns("Partner", (row) => row.gene),
    numberColumn("Score", (row) => row.score, fixed(3), { meaning: "The strength of the edge, from 0 to 1." }),
    numberColumn("r", (row) => row.r, fixed(2), { meaning: "The correlation of the two genes, pooled over the experiments." }),
    count("Experiments", "experiments", "The number of experiments in which both genes are expressed."),
    count("r > 0", "positive", "The number in which their correlation is significant and positive."),
    count("r < 0", "negative", "The number in which it is significant and negative."),
    moduleColumn((row) => row.gene),
    descriptionColumn((row) => row.gene),
  ], partners, { onSelect });
  onSelect(partners[0]);
  const drawn = partners.slice(0, PARTNERS_DRAWN);
  const cut = partners.length < degree && ` This page holds the strongest ${whole(partners.length)} of its ${whole(degree)} edges.`;
  return [
    part(counted(degree, "partner"), aside("Choose a row to see the evidence for that edge, below.", cut), listing),
    sideBySide(
      evidence,
      part(degree > drawn.length ? `Its ${counted(drawn.length, "strongest partner")}` : "Its partners as a graph",
        partnerGraph(network, gene, drawn, listing),
        aside(`The partners run clockwise from the strongest. ${NEGATIVE_EDGES}`, mainModule(gene) && " Blue genes are in its module."))),
    expressionChart(id, [gene, ...drawn.map((partner) => partner.gene)], ": this one, and then its strongest partners"),
  ];
}

function partnerGraph(network, gene, partners, listing) {
  const genes = [gene, ...partners.map((partner) => partner.gene)], module = mainModule(gene);
  const nodes = genes.map((each, at) => {
    const angle = (2 * Math.PI * (at - 1)) / partners.length, radius = at ? 1 - 0.2 * (at % 2 === 0) : 0;
    const colour = at ? (module && study.setsOf(each, "module").includes(module) ? BLUE : GREY) : ORANGE;
    return { gene: each, x: radius * Math.sin(angle), y: radius * Math.cos(angle), size: at ? 17 : 26, colour };
  });
  const edges = edgesAmong(network, genes).map(({ ends, score, isNegative }) => {
    const onClick = () => listing.select(partners[ends[0] + ends[1] - 1]);
    return { ends, isNegative, ...(ends.includes(0) ? { width: 1 + 2.2 * score, opacity: 0.85, onClick } : { width: 0.7, opacity: 0.25 }) };
  });
  return graph(`${study.genes[gene]}-partners`, nodes, edges);
}

function evidenceView(network, gene, partner) {
  const pair = [gene, partner.gene], rows = evidenceOf(network, partner);
  const title = html("h2", {}, `Evidence for ${pair.map(geneLabel).join(" and ")}`);
  if (!rows) {
    return [title, aside("This page holds the correlations of each gene's strongest edges only. The command coexa gene gives those of any pair.")];
  }
  const verdict = (row) => (row.r === null ? "not tested" : row.isSignificant ? "yes" : "no");
  return [title, table(pair.map((each) => study.genes[each]).join("-"), [
    textColumn("Experiment", (row) => row.experiment),
    numberColumn("Samples", (row) => (row.r === null ? null : row.shared)),
    numberColumn(network.correlation, (row) => row.r, fixed(2)),
    textColumn("Significant", verdict, {
      show: (row) => html("span", {}, correlationBar(row), verdict(row)),
      meaning: "At a false discovery rate of 0.05 among all pairs of that experiment. A pair is not tested where a gene is not expressed.",
    }),
    numberColumn("Weight", (row) => (new Set(network.weight_shares).size > 1 ? row.weightShare : null), percent, { meaning: "The experiment's share in the network's score." }),
  ], rows, { isBrief: rows.length <= FIRST_ROWS })];
}

/** [thing, genes] for each thing that at least two of the genes have, the commonest first. */
function sharedBy(genes, thingsOf) {
  const having = new Map();
  genes.forEach((gene, at) => new Set(thingsOf(gene, at)).forEach((thing) => having.get(thing)?.push(gene) ?? having.set(thing, [gene])));
  return [...having].filter(([, own]) => own.length > 1).sort((a, b) => b[1].length - a[1].length);
}

function geneListView(...names) {
  const genes = [...new Set(names.map(geneNamed))].filter((gene) => gene !== undefined);
  const unknown = names.filter((name) => geneNamed(name) === undefined), isListed = new Set(genes), termsOf = new Map();
  if (!genes.length) return null;
  for (const hit of study.hits) {
    for (const gene of hit.genes) if (isListed.has(gene)) termsOf.get(gene)?.push(hit.term) ?? termsOf.set(gene, [hit.term]);
  }
  const labels = (own) => own.map(geneLabel).join(", ");
  const shared = (title, columns, rows, note) => part(`${title} that they share`, note && aside(note), table(`shared-${title.toLowerCase()}`, [
    columns,
    numberColumn("Genes of your list", ([, own]) => own.length),
    textColumn("Which", ([, own]) => labels(own), { show: ([, own]) => shortened(labels(own), 80) }),
  ], rows));
  const ofSets = (title, kind) => shared(`${title}s`, [
    setColumn(title, ([set]) => set), textColumn("Leading term", ([set]) => set.term), numberColumn("Size", ([set]) => set.members.length),
  ], sharedBy(genes, (gene) => study.setsOf(gene, kind)).sort((a, b) => b[1].length - a[1].length || a[0].members.length - b[0].members.length));
  const ofPartners = (network) => {
    const lists = partnersOf(network, genes), isCut = genes.some((gene, at) => lists[at].length < network.degrees[gene]);
    const rows = sharedBy(genes, (_, at) => lists[at].map((edge) => edge.gene)).filter(([gene]) => !isListed.has(gene));
    const note = `Other genes that have an edge to several of yours${isCut ? ", among the strongest edges, which this page holds" : ""}.`;
    return shared("Partners", [...geneColumns("Partner", ([gene]) => gene), descriptionColumn(([gene]) => gene)], rows, note);
  };
  const termColumn = textColumn("Term", ([term]) => term.name, { href: ([term]) => termAddress(term) });
  return [
    html("h1", {}, `A list of ${counted(genes.length, "gene")}`),
    unknown.length > 0 && notice(`The study has no gene called ${unknown.join(", ")}.`),
    study.modules.length > 0 && ofSets("Module", "module"),
    study.metagenes.length > 0 && ofSets("Metagene", "metagene"),
    study.terms.length > 0 && shared("Terms", termColumn, sharedBy(genes, (gene) => termsOf.get(gene) ?? []),
      "This page knows a gene's term only where the term is enriched in one of the gene's modules or metagenes."),
    inChosenNetwork(ofPartners),
    expressionChart("genes", genes, ", in the order of your list"),
    part("The genes", table("genes", [geneColumns("Gene", (g) => g), moduleColumn((g) => g), metagenesColumn((g) => g), descriptionColumn((g) => g)], genes)),
  ];
}
