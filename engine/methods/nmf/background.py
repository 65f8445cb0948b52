"""Telling the background from the programs among the factors of a fit.

Making centred noise non-negative leaves every gene a small positive mean in every sample, and NMF
spends a factor on it. Such a factor w h' is close to a constant in each experiment:

    flatness = (sum w)^2 / (genes sum w^2)  *  sum over e of n_e mean_e(h)^2 / sum h^2

is the share of its sum of squares that those constants explain. A program that is on in half of
the genes and half of the samples has a flatness of 0.25. A broader one shows in the centred values
X too, so the limit rises with r = cor(h, w'X): background has flatness > max(0.3, r / 2).
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.methods.nmf.anls import Floats
from coexa.engine.methods.nmf.consensus import centred_unit_rows
from coexa.engine.methods.nmf.description import by_gene
from coexa.engine.methods.nmf.preparation import Prepared

_MIN_FLATNESS = 0.3


def is_background(w: Floats, h: Floats, prepared: Prepared) -> NDArray[np.bool_]:
    """For each row of `w`, which is W transposed, and of `h`."""
    means = pd.DataFrame(h.T).groupby(prepared.samples["experiment"]).transform("mean").to_numpy()
    flat = w.sum(axis=1) ** 2 / w.shape[1] * np.square(means).sum(axis=0)
    profiles = by_gene(w.T, len(prepared.genes)).T.astype(np.float32) @ prepared.expression
    limit = np.maximum(
        _MIN_FLATNESS, np.vecdot(centred_unit_rows(h), centred_unit_rows(profiles)) / 2
    )
    return np.asarray(flat > limit * np.vecdot(w, w) * np.vecdot(h, h))
