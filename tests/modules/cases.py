"""A small study with planted modules."""

import numpy as np
import pandas as pd

import coexa

GENES = pd.Index([f"g{row:03}" for row in range(240)], name="gene")
PLANTED = [GENES[:30], GENES[30:50], GENES[50:62]]
OPPOSED = GENES[:5]
BUILDERS = ["e0", "e1", "e2"]


def frames():
    """Five experiments. The last module exists only in the three that build the network."""
    rng = np.random.default_rng(0)
    result = {}
    for number, samples in enumerate([24, 20, 16, 14, 12]):
        values = pd.DataFrame(rng.normal(size=(len(GENES), samples)), GENES)
        for module in PLANTED if number < 3 else PLANTED[:2]:
            values.loc[module] += 4 * rng.normal(size=samples)
        values.loc[OPPOSED] *= -1
        values.columns = [f"e{number}s{sample}" for sample in range(samples)]
        # Shuffled rows, so that the study's order of genes is not that of their names.
        result[f"e{number}"] = (0.2 * values + 8).sample(frac=1, random_state=number)
    return result


def network(out=None, data=None):
    study = coexa.import_study(data or frames(), out)
    return coexa.network(study, min_score=0.7, filter="none", only=BUILDERS, device="cpu")


def gene_sets(members, cutoff=0.2):
    level = members[members.cutoff == cutoff]
    return [sorted(module.gene) for _, module in level.groupby("module")]


def read(path):
    return pd.read_csv(path, sep="\t")
