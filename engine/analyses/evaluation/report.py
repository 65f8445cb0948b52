"""The evaluation's findings, Methods text and figures, for each annotation."""

from collections.abc import Iterator

import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Finding,
    PageData,
    Paragraph,
    ReportFigure,
    ReportTable,
    showing,
)
from coexa.engine.analyses.evaluation.result import Evaluation, predicts
from coexa.engine.analyses.results import Results

_BALLOUZ = (
    "Ballouz S, Weber M, Pavlidis P, Gillis J (2017). EGAD: ultra-fast functional analysis of gene "
    "networks. Bioinformatics 33:612-614."
)
_MEANINGS = {
    "auroc": "The chance that a gene with a term is ranked above one without it. 0.5 is guessing.",
    "degree_auroc": "The same if genes are ranked by their number of partners alone.",
    "equal_edges": "The number of edges of the smallest network.",
    "equal_auroc": "The AUROC with only that many edges, for a fair comparison of the networks.",
}


class EvaluationReport(Analysis[Evaluation]):
    def findings(self, results: Results) -> Iterator[Finding]:
        for result in results.all(Evaluation):
            networks = result.networks.set_index("network")
            if results.network not in networks.index:
                continue
            auroc, by_degree = (
                networks[c][str(results.network)] for c in ("auroc", "degree_auroc")
            )
            is_good = predicts(auroc, by_degree)
            detail = (
                f"A gene's partners in the network “{results.network}” "
                f"{'predict' if is_good else 'do not usefully predict'} its terms in "
                f"{result.label}. The AUROC is the chance that a gene with a term is ranked above "
                "one without it. Guessing gives 0.50, and the number of partners alone gives "
                f"{by_degree:.2f}."
            )
            if len(networks) > 1:
                scores = ", ".join(f"“{n}” {a:.2f}" for n, a in networks["equal_auroc"].items())
                edges = networks["equal_edges"].iloc[0]
                detail += f" With {edges:,} edges each, the networks score: {scores}."
            yield Finding("network", f"AUROC {auroc:.2f}", detail, is_warning=not is_good)

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for result in results.all(Evaluation):
            chosen, found = result.parameters, result.statistics
            kinds = " and ".join(name.replace("_", " ") for name in found.namespaces if name)
            cut = (
                f" Each network was cut to its best {chosen.max_edges:,} edges."
                if chosen.max_edges
                else ""
            )
            yield Paragraph(
                "The networks were evaluated by neighbour voting in three-fold cross-validation "
                f"(Ballouz et al. 2017; seed {chosen.seed}), as the mean area under the ROC curve "
                f"(AUROC) of {found.terms:,} {kinds + ' ' * bool(kinds)}terms with "
                f"{chosen.min_size:,} to {chosen.max_size:,} genes each. Ranking genes by their "
                f"degree alone gave the baseline.{cut} {chosen.methods_text(result.label)}",
                (_BALLOUZ,),
            )

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for number, result in enumerate(results.all(Evaluation), 1):
            caption = (
                f"How well a gene's partners predict {result.statistics.terms:,} terms of "
                f"{result.label}, when a third of each term's genes are hidden. An AUROC of 0.5 is "
                "guessing, and 1 is perfect. (a) The mean over the terms, as each network is given "
                "more of its edges. (b) Each term, with all of the network's edges."
            )
            name = "evaluation" + f"-{number}" * (number > 1)
            title = f"Predicting gene function: {result.label}"
            yield from showing([ReportFigure(name, "network", title, caption, result.plot)], result)

    def tables(self, results: Results) -> Iterator[ReportTable]:
        for result in results.all(Evaluation):
            table = result.networks[["network", "score", "edges", *_MEANINGS]]
            title = f"The networks as predictors of {result.label}"
            yield ReportTable("network", title, table, result.recommendation, _MEANINGS)

    def page_data(self, results: Results) -> PageData:
        if not (saved := results.all(Evaluation)):
            return PageData({})
        terms = pd.concat(result.terms for result in saved).dropna(subset="auroc")
        own = terms[terms["network"] == results.network]
        return PageData({"term_aurocs": own[["term", "auroc"]].round(3).to_numpy().tolist()})
