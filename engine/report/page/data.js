"use strict";
// The study's results: unpacked, and joined up so that views can follow references.

const MISSING = -128;
const ARRAYS = {
  int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  uint32: Uint32Array, float32: Float32Array,
};
let study;

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

async function unpack(text) {
  const stream = new Blob([fromBase64(text)]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const arrays = 4 + new DataView(buffer).getUint32(0, true);
  const withArrays = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (value.$array) return new ARRAYS[value.$array](buffer.slice(arrays + value.start, arrays + value.end));
    for (const key of Object.keys(value)) value[key] = withArrays(value[key]);
    return value;
  };
  return withArrays(JSON.parse(new TextDecoder().decode(buffer.slice(4, arrays))));
}

function joinUp(found) {
  const modules = new Map(), metagenes = new Map();
  for (const module of found.modules) {
    modules.set(`${module.cutoff}/${module.module}`, module);
    module.label = `Module ${module.module} at ${module.cutoff}`;
    module.address = address("module", module.cutoff, module.module);
  }
  for (const metagene of found.metagenes) {
    metagenes.set(metagene.metagene, metagene);
    metagene.label = metagene.metagene;
    metagene.address = address("metagene", metagene.metagene);
  }
  const sets = [...found.modules, ...found.metagenes];
  for (const each of [...sets, ...found.terms]) Object.assign(each, { hits: [], gsea: [], related: [] });
  for (const [kind, hits] of Object.entries(found.hits)) {
    for (const hit of hits) {
      hit.term = found.terms[hit.term];
      hit.set = metagenes.get(hit.metagene) ?? modules.get(`${hit.cutoff}/${hit.module}`);
      for (const owner of [hit.term, hit.set]) owner[kind === "gsea" ? "gsea" : "hits"].push(hit);
    }
  }
  const relate = (one, other, facts) => {
    one.related.push({ set: other, ...facts });
    other.related.push({ set: one, ...facts });
  };
  for (const { metagene, cutoff, module, overlap, p_adjusted } of found.overlaps) {
    relate(metagenes.get(metagene), modules.get(`${cutoff}/${module}`), { shared: overlap, p_adjusted });
  }
  for (const { cutoff, module, child_cutoff, child_module, shared } of found.links) {
    relate(modules.get(`${cutoff}/${module}`), modules.get(`${child_cutoff}/${child_module}`), { shared });
  }
  const setsOf = new Map();
  for (const set of sets) {
    for (const gene of set.members) setsOf.get(gene)?.push(set) ?? setsOf.set(gene, [set]);
  }
  return {
    ...found,
    moduleAt: modules,
    metageneAt: metagenes,
    cutoffs: [...new Set(found.modules.map((module) => module.cutoff))],
    modulesOf: (gene) => (setsOf.get(gene) ?? []).filter((set) => set.module),
    metagenesOf: (gene) => (setsOf.get(gene) ?? []).filter((set) => set.metagene),
    samples: found.experiments.flatMap((e) => e.names.map((sample) => [e.experiment, sample])),
    expressionRow: new Map(Array.from(found.expression.genes, (gene, row) => [gene, row])),
    lowerGenes: found.genes.map((gene) => gene.toLowerCase()),
  };
}

function address(...parts) {
  return `#${parts.map(encodeURIComponent).join("/")}`;
}

/** A gene's z in each sample, NaN where it is missing; null if the page had no room for it. */
function expressionOf(gene) {
  const row = study.expressionRow.get(gene), width = study.samples.length;
  if (row === undefined) return null;
  const quarters = study.expression.quarters.subarray(row * width, (row + 1) * width);
  return Array.from(quarters, (value) => (value === MISSING ? NaN : value / 4));
}

function edgeAt(network, at) {
  const positive = network.positive[at], negative = network.negative[at];
  const score = network.thousandths[at] / 1000;
  return { at, score, held: network.held[at], positive, negative, isNegative: negative > positive };
}

/** The edges of a gene that the page holds, strongest first. */
function partnersOf(network, gene) {
  const { first, second } = network, partners = [];
  for (let at = 0; at < first.length; at++) {
    if (first[at] === gene || second[at] === gene) {
      partners.push({ gene: first[at] + second[at] - gene, ...edgeAt(network, at) });
    }
  }
  return partners.sort((a, b) => b.score - a.score);
}

/** The edges among some genes, with `ends` that are positions in `genes`. */
function edgesAmong(network, genes) {
  const { first, second } = network, place = new Int32Array(study.genes.length).fill(-1), edges = [];
  genes.forEach((gene, at) => (place[gene] = at));
  for (let at = 0; at < first.length; at++) {
    if (place[first[at]] >= 0 && place[second[at]] >= 0) {
      edges.push({ ends: [place[first[at]], place[second[at]]], ...edgeAt(network, at) });
    }
  }
  return edges;
}

/** An edge in each experiment; null if the page had no room for that. */
function evidenceOf(network, edge) {
  const start = edge.at * network.experiments.length;
  if (start >= network.percent_r.length) return null;
  return network.experiments.map((experiment, at) => ({
    experiment,
    r: fromPercent(network.percent_r[start + at]),
    shared: network.samples[at] - network.lacking[start + at],
    isSignificant: Boolean((network.significant[(start + at) >> 3] >> (start + at) % 8) & 1),
  }));
}

function fromPercent(value) {
  return value === MISSING ? null : value / 100;
}
