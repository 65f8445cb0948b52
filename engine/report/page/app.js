// Starting up, moving between pages, and the views of the report's sections.

const ON_FIRST_PAGE = 8, STUDY_TITLE = document.title;
const NETWORK_PAGES = ["gene", "genes"];

function withSaveButtons(figure) {
  const source = () => fromBase64(figure.querySelector("img").src.split(",")[1]);
  figure.querySelector(".saves")?.remove();
  figure.prepend(saveButtons(figure.dataset.figure, source));
  return figure;
}

/** The picture of the modules if there are any, or else the first that a sound finding names. */
function overviewFigure() {
  const cards = [".card[href='#modules']:not(.weak)", ".card:not(.weak)"].flatMap((kind) => [...document.querySelectorAll(kind)]);
  const figures = [...document.querySelectorAll("section > figure")];
  const figure = cards.map((card) => figures.find((each) => each.dataset.figure === card.dataset.picture)).find(Boolean);
  return figure && withSaveButtons(figure.cloneNode(true));
}

function findingsView() {
  const best = study.modules.filter((module) => module.level === study.levels[0]).slice(0, ON_FIRST_PAGE);
  const metagenes = document.querySelector(".card.weak[href='#metagenes']") ? [] : study.metagenes.slice(0, ON_FIRST_PAGE);
  const examples = [...new Set([...best, ...metagenes].flatMap((set) => set.members[0] ?? []))];
  const brief = (title, kind, sets) => sets.length > 0 && part(title,
    table(`first-${kind}s`, summaryColumns(capitalised(kind), sets)[0], sets, { isBrief: true }),
    aside(link(`#${kind}s`, `All ${kind}s, and their figures`)));
  return [
    chips("Try a gene", examples.slice(0, 6).map((gene) => link(geneAddress(gene), geneLabel(gene)))),
    overviewFigure(),
    brief("The first modules", "module", best),
    brief("The first metagenes", "metagene", metagenes),
  ];
}

function networkView() {
  const [{ degrees }] = study.networks, gene = (each) => each;
  const linked = [...degrees.keys()].filter((each) => degrees[each]).sort((a, b) => degrees[b] - degrees[a]);
  const partners = study.networks.map((network) =>
    numberColumn(study.networks.length > 1 ? `Partners in ${network.name}` : "Partners", (each) => network.degrees[each]));
  return part("Genes, from the most connected", table("genes", [geneColumns("Gene", gene), partners, moduleColumn(gene), descriptionColumn(gene)], linked));
}

function methodsView() {
  const click = async ({ target }) => {
    const text = document.getElementById("methods-text");
    getSelection().selectAllChildren(text);
    // A page that is served without HTTPS has no clipboard object.
    const isCopied = await navigator.clipboard?.writeText(text.innerText).then(() => true, () => false) || document.execCommand("copy");
    target.textContent = isCopied ? "Copied" : "Press Ctrl+C to copy the selected text";
  };
  return html("button", { click }, "Copy");
}

const SECTIONS = new Map(Object.entries({
  findings: findingsView, network: networkView, modules: modulesView, metagenes: metagenesView, terms: termsView,
  data: () => study.samples.length > 0 && part("Samples", table("samples", sampleColumns(), study.samples, { firstRows: 10 })),
  methods: methodsView,
}));
const DETAILS = new Map(Object.entries({
  gene: geneView, genes: geneListView, module: moduleView, levels: levelsView, metagene: metageneView, term: termView, sample: sampleView,
}));
const PARENT_SECTIONS = { levels: "modules", sample: "data" };

function addressed() {
  try {
    const [kind, ...names] = location.hash.slice(1).split("?")[0].split("/").map(decodeURIComponent);
    return [kind.toLowerCase(), ...names];
  } catch {
    return ["gene"]; // a mistyped address names nothing
  }
}

function showPage() {
  const [kind, ...names] = addressed(), sections = [...document.querySelectorAll("main > section")];
  const detail = sections.pop(), named = sections.find((each) => each.id.toLowerCase() === kind);
  const section = named && !names.length ? named : DETAILS.has(kind) ? detail : sections[0];
  for (const other of [...sections, detail]) other.classList.toggle("shown", other === section);
  for (const view of [detail, ...document.querySelectorAll("[data-view], [data-tables]")]) view.replaceChildren();
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = [section.id, PARENT_SECTIONS[kind] ?? `${kind}s`].includes(tab.hash.slice(1)) ? "page" : null;
    if (tab.ariaCurrent) tab.parentNode.scrollLeft = tab.offsetLeft - (innerWidth - tab.offsetWidth) / 2;
  }
  tablesOnPage = 0;
  if (section === detail) {
    build(detail, {}, [DETAILS.get(kind)(...names) ?? html("h1", {}, "This report has no such page")]);
  } else {
    build(section.querySelector("[data-view]"), {}, [SECTIONS.get(section.id)?.()]);
    const tables = study.tables.filter((each) => each.section === section.id);
    section.querySelector("[data-tables]")?.append(...tables.map((each) => resultTable(each)));
  }
  const heading = section.querySelector("h1");
  document.title = section === sections[0] ? STUDY_TITLE : `${heading.textContent} · ${STUDY_TITLE}`;
  return heading;
}

function onNewAddress({ oldURL }) {
  // Going from gene to gene stays in the network that was chosen.
  const network = new URLSearchParams(new URL(oldURL).hash.split("?")[1]).get("network");
  if (network && !history.state && NETWORK_PAGES.includes(addressed()[0]) && !choices.get("network")) choices.set("network", network);
  history.replaceState("visited", "");
  showSuggestions(false);
  build(showPage(), { tabindex: -1 }, []).focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function start() {
  study = joinUp(await unpack(document.getElementById("payload").textContent));
  document.querySelectorAll("figure").forEach(withSaveButtons);
  history.replaceState("visited", "");
  addEventListener("hashchange", onNewAddress);
  let width = innerWidth;
  addEventListener("resize", () => width !== (width = innerWidth) && showPage());
  showPage();
  startSearch();
}

start().catch((error) => {
  document.querySelector("main").prepend(notice(`This browser cannot open the report's tables: try a newer one. (${error})`));
  throw error;
});
