"""Finished metagenes, and how they are kept in a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.errors import CoexaError, some_of
from coexa.engine.store.study import Study, result_folder

STAGE = "metagenes"


def metagene_names(rank: int) -> list[str]:
    return [f"M{number}" for number in range(1, rank + 1)]


@dataclass(frozen=True, repr=False)
class Metagenes:
    """Metagenes of a study. Each table is read from the store when it is asked for."""

    study: Study
    name: str
    key: str

    @staticmethod
    def load(study: Study, name: str = "main") -> "Metagenes":
        """The metagenes that `coexa metagenes` last saved under that name."""
        key = study.published(result_folder("metagenes", name), STAGE)
        if key is None:
            others = study.folders("metagenes")
            way_out = f"it has {some_of(others)}" if others else "run `coexa metagenes` first"
            raise CoexaError(f"the study has no metagenes called {name}: {way_out}")
        return Metagenes(study, name, key)

    @property
    def folder(self) -> str:
        return result_folder("metagenes", self.name)

    @property
    def facts(self) -> Mapping[str, Any]:
        """The `rank`, the `reason` for it, and the `options` as applied."""
        return self.study.records.facts(self.key)

    @property
    def weights(self) -> pd.DataFrame:
        """W: every factorised gene x M1, M2, ... Each column has length 1."""
        weights = self._array("weights")
        genes = self.study.genes[self._array("genes")].rename("gene")
        return pd.DataFrame(weights, genes, metagene_names(weights.shape[1]), copy=True)

    @property
    def members(self) -> pd.DataFrame:
        """Each `metagene`, its member genes and their `weight`, heaviest first."""
        weights = self.weights
        metagene, gene = np.nonzero(self._array("members").T)
        weight = weights.to_numpy()[gene, metagene]
        order = np.lexsort((-weight, metagene))
        return pd.DataFrame(
            {
                "metagene": weights.columns[metagene[order]],
                "gene": weights.index[gene[order]],
                "weight": weight[order],
            }
        )

    def _array(self, name: str) -> NDArray[Any]:
        return self.study.records.array(self.key, name)
