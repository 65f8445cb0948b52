"""MCODE as its description reads, on networkx graphs."""

import networkx as nx


def density(graph, nodes, settings):
    n = len(nodes)
    edges = [(a, b) for a, b in graph.subgraph(nodes).edges if a != b or settings.loops]
    if settings.density == "legacy":
        return len(edges) / n**2
    return len(edges) / (n * (n + 1 if settings.loops else n - 1) // 2)


def mcode(graph, cutoff, settings):
    """The node scores, and each cluster's (score, seed, members), best first."""
    simple = graph.copy()
    simple.remove_edges_from(list(nx.selfloop_edges(graph)))
    scores, crowding = dict.fromkeys(graph, 0.0), dict(simple.degree)
    for node in graph:
        around = [node, *simple[node]]
        if len(around) > 2:
            crowding[node] = density(graph, around, settings)
        if len(around) > settings.degree_cutoff:
            cores = nx.core_number(simple.subgraph(around))
            k = max(cores.values())
            scores[node] = density(graph, [v for v in around if cores[v] == k], settings) * k

    used, clusters = set(), []

    def walk(node, depth, threshold):
        used.add(node)
        members = [node]
        if depth <= settings.max_depth and simple.degree[node] > 1:
            for other in sorted(simple[node]):
                if other not in used and scores[other] >= threshold:
                    members += walk(other, depth + 1, threshold)
        return members

    for seed in sorted(graph, key=lambda node: (-scores[node], node)):
        if seed in used:
            continue
        grown = simple.subgraph(walk(seed, 1, scores[seed] - scores[seed] * cutoff))
        if not nx.k_core(grown, settings.k_core):
            continue
        members = set(nx.k_core(grown, 2) if settings.haircut else grown)
        if settings.fluff is not None:
            beside = {other for node in members for other in simple[node]} - used
            members |= {other for other in beside if crowding[other] > settings.fluff}
        clusters.append((density(graph, members, settings) * len(members), seed, sorted(members)))
    return scores, sorted(clusters, key=lambda cluster: -cluster[0])
