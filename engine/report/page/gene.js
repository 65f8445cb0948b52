// A gene's page: its neighbourhood, the evidence for each edge, and what it belongs to.

const PARTNERS_DRAWN = 20;
let networkShown = 0;

const mainModule = (gene) => study.modulesOf(gene).find((module) => module.cutoff === study.cutoffs[0]);
const moduleColumn = (gene) => textColumn("Module", (row) => {
  const module = mainModule(gene(row));
  return module && shortened(`${module.module} ${module.term}`, 26);
}, (row) => mainModule(gene(row)).address);

function geneView(name) {
  const gene = study.genes.indexOf(name);
  if (gene < 0) return null;
  const setLinks = (sets) => sets.map((set) => link(set.address, described(set)));
  const weighed = study.metagenesOf(gene).map((metagene) => {
    const place = metagene.members.indexOf(gene);
    return link(metagene.address, `${described(metagene)} (weight ${metagene.weights[place].toPrecision(2)}, ${place + 1} of ${metagene.size})`);
  });
  const none = (all) => (all.length ? ["none"] : []), modules = study.modulesOf(gene);
  const neighbourhood = html("div", { id: "neighbourhood" });
  const show = () => neighbourhood.replaceChildren(...neighbourhoodOf(gene, study.networks[networkShown]));
  const change = (event) => {
    networkShown = event.target.selectedIndex;
    show();
  };
  const menu = html("select", { "aria-label": "Network", change },
    study.networks.map((network, at) => html("option", { selected: at === networkShown ? "" : null }, network.name)));
  if (study.networks.length) show();
  return [
    html("h1", {}, name),
    chips("Modules", modules.length ? setLinks(modules) : none(study.modules)),
    chips("Metagenes", weighed.length ? weighed : none(study.metagenes)),
    study.networks.length > 1 && chips("Network", [menu]),
    study.networks.length ? neighbourhood : study.expressionRow.has(gene) && heatMap(name, [gene]),
  ];
}

function neighbourhoodOf(gene, network) {
  const partners = partnersOf(network, gene), degree = network.degrees[gene], name = study.genes[gene];
  if (!partners.length) {
    const reason = degree
      ? `Its ${counted(degree, "edge")} did not fit in this page`
      : network.analysed[gene]
        ? `None of its pairs scores above ${network.threshold}`
        : `It is expressed in fewer than the ${counted(network.min_experiments, "experiment")} that an edge needs`;
    const wayOut = network.analysed[gene] ? " The command coexa gene lists its best partners all the same." : "";
    const notice = html("p", { class: "notice" }, `${reason}.${wayOut}`);
    return study.expressionRow.has(gene) ? [notice, heatMap(name, [gene])] : [notice];
  }
  const evidence = html("div", { id: "evidence" });
  const onSelect = (partner) => {
    evidence.replaceChildren(...evidenceView(network, gene, partner));
    if (evidence.isConnected) evidence.querySelector("tbody tr:nth-child(4), p")?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  const listing = table(`${name}-partners`, [
    geneColumn("Partner", (row) => row.gene),
    numberColumn("Score", (row) => row.score, fixed(3)),
    numberColumn("Held", (row) => row.held, whole, { hint: "Experiments in which both genes are expressed" }),
    numberColumn("r > 0", (row) => row.positive, whole, { hint: "Experiments with a significant positive correlation" }),
    numberColumn("r < 0", (row) => row.negative, whole, { hint: "Experiments with a significant negative correlation" }),
    moduleColumn((row) => row.gene),
  ], partners, { onSelect });
  onSelect(partners[0]);
  const drawn = partners.slice(0, PARTNERS_DRAWN);
  const cut = partners.length < degree ? ` This page holds ${whole(partners.length)} of its ${whole(degree)} edges.` : "";
  const key = "Dashed edges are mostly negative correlations." + (mainModule(gene) ? " Blue genes are in its module." : "");
  return [
    sideBySide(
      part(degree > drawn.length ? `Its ${drawn.length} strongest partners` : "Its neighbourhood",
        egoGraph(network, gene, drawn, listing), aside(`Click a gene to go to it. ${key}`)),
      part(counted(degree, "partner"), listing, aside(`Click a row for its evidence, below.${cut}`))),
    evidence,
    heatMap(name, [gene, ...drawn.map((partner) => partner.gene)]),
  ];
}

/** The partners lie on a ring, clockwise from the strongest. */
function egoGraph(network, gene, partners, listing) {
  const genes = [gene, ...partners.map((partner) => partner.gene)], module = mainModule(gene);
  const nodes = genes.map((each, at) => {
    const angle = (2 * Math.PI * (at - 1)) / partners.length, radius = at ? 205 - 30 * (at % 2 === 0) : 0;
    const colour = at ? (module && mainModule(each) === module ? BLUE : GREY) : ORANGE;
    const [x, y] = [1.25 * radius * Math.sin(angle), -radius * Math.cos(angle)];
    return { gene: each, name: shortened(study.genes[each], 18), x, y, size: at ? 17 : 26, colour };
  });
  const edges = edgesAmong(network, genes).map(({ ends, score, isNegative }) => {
    const isOwn = ends.includes(0);
    const look = isOwn ? { width: 0.8 + 2.2 * score, opacity: 0.85 } : { width: 0.7, opacity: 0.4 };
    return { ends, ...look, colour: isOwn ? "#667380" : GREY, isDashed: isNegative };
  });
  const onEdge = ({ ends }) => ends.includes(0) && listing.select(partners[ends[0] + ends[1] - 1]);
  return graph(`${study.genes[gene]}-neighbourhood`, nodes, edges, onEdge);
}

function evidenceView(network, gene, partner) {
  const pair = [study.genes[gene], study.genes[partner.gene]], rows = evidenceOf(network, partner);
  const title = html("h2", {}, `Evidence for ${pair.join(" and ")}`);
  if (!rows) {
    return [title, aside("This page holds the correlations of each gene's strongest edges only. The command coexa gene gives any pair's.")];
  }
  const shares = new Map(study.experiments.map((each) => [each.experiment, each.weight_share]));
  const verdict = (row) => (row.r === null ? "not tested" : row.isSignificant ? "yes" : "no");
  return [title, table(pair.join("-"), [
    textColumn("Experiment", (row) => row.experiment),
    numberColumn("Samples", (row) => (row.r === null ? null : row.shared)),
    numberColumn(network.correlation, (row) => row.r, fixed(2)),
    { ...textColumn("Significant", verdict), show: (row) => [correlationBar(row), verdict(row)] },
    numberColumn("Share of the weight", (row) => (networkShown ? null : shares.get(row.experiment)), percent),
  ], rows, { isBrief: rows.length <= 15 })];
}
