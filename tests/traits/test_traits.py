import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import coexa
from bench import traits as benchmark

GENES = [f"g{number:03d}" for number in range(300)]
PROGRAMS = {"weight": GENES[:20], "diet": GENES[20:40], "tissue": GENES[40:60]}


def example():
    """Three experiments. Each program follows its trait, but tissue is the experiment's own."""
    rng, experiments = np.random.default_rng(0), np.repeat(["a", "b", "c"], 24)
    sheet = pd.DataFrame({"sample": [f"s{n}" for n in range(72)], "experiment": experiments})
    sheet = sheet.assign(
        weight=rng.normal(30, 4, 72).round(1),
        diet=np.tile(["chow", "fat", "sugar"], 24),
        tissue=np.where(experiments == "c", "root", "leaf"),
        sex=np.tile([1, 1, 1, 2, 2, 2], 12),
        born=np.tile(["2020-01-01", "2020-02-01"], 36),
        tube=[f"T{n}" for n in range(72)],
    )
    sheet["fat_mass"] = sheet["weight"] / 4 + rng.normal(0, 0.7, 72)
    activity = [sheet["weight"] / 4, 2.5 * (sheet["diet"] == "fat"), 3 * (experiments == "c")]
    activity = np.array(activity) + rng.normal(0, [[0.4], [0.4], [1]], (3, 72))
    values = rng.normal(8, 0.4, (300, 72))
    values[:60] += np.repeat(activity, 20, axis=0)
    sheet.loc[5, "weight"] = np.nan
    return pd.DataFrame(values, GENES, sheet["sample"].tolist()), sheet


def imported(out=None, change=lambda sheet: sheet, **options):
    values, sheet = example()
    return coexa.import_study(values, out, samples=change(sheet), values="log", **options)


def analysed(out=None, **options):
    study = imported(out, **options)
    coexa.modules(coexa.network(study, device="cpu"))
    coexa.metagenes(study, rank=4, restarts=2, device="cpu")
    return study


def read(path):
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def study():
    return analysed()


@pytest.fixture(scope="module")
def found(study):
    return coexa.traits(study)


@pytest.fixture(scope="module")
def liver(shared):
    return benchmark.LIVER, benchmark.liver_study()


def test_modules_and_metagenes_follow_their_planted_traits(found):
    for part in found:
        for trait in ("weight", "diet"):
            best = part.strongest(1, trait).iloc[0]
            genes = part.named(part.gene_significance)
            own = genes[genes[part.NOUN] == best[part.NOUN]]
            assert best["p_adjusted"] < 1e-6 and best["effect"] > 0.7
            assert own["gene"].isin(PROGRAMS[trait]).mean() > 0.9
            assert own[f"{trait}_gs"].median() > 0.7
            assert (best["n"], best["highest"]) == {"weight": (71, ""), "diet": (72, "fat")}[trait]
        assert set(part.significant["trait"]) == {"weight", "diet", "fat_mass"}
        assert part.statistics.tests == len(found.modules) + len(found.metagenes)


def test_each_column_says_why_it_was_not_tested(found):
    assert dict(found.of_modules.columns.query("skipped != ''")[["column", "skipped"]].values) == {
        "tissue": "cannot be told apart from the experiment",
        "born": "a date",
        "tube": "an identifier",
    }


def test_a_trait_that_differs_only_between_experiments_is_no_finding(cli, tmp_path):
    analysed(tmp_path)
    said = cli("traits", tmp_path, "--columns", "tissue").stderr
    assert said.count("tissue cannot be told apart from the experiment") == 1
    for folder, keys in (("networks", ["level", "module"]), ("metagenes", ["metagene"])):
        table = read(tmp_path / folder / "main/traits.tsv")
        assert table.empty
        assert list(table)[: len(keys) + 5] == [*keys, "trait", "effect", "n", "p", "p_adjusted"]


def test_a_covariate_takes_what_it_explains(study):
    found = coexa.traits(study, covariates="weight")
    assert set(found.of_modules.significant["trait"]) == {"diet"}
    assert set(found.modules["n"]) == {71} and "weight" not in set(found.modules["trait"])
    assert found.warnings == ["Left out 1 of the samples, which lack weight"]


def test_a_trait_that_repeats_a_covariate_is_not_tested():
    study = imported(change=lambda sheet: sheet.assign(male=sheet["sex"].map({1: "y", 2: "n"})))
    columns = coexa.traits(study, modules=PROGRAMS, covariates="sex").of_modules.columns
    assert columns.set_index("column").at["male", "skipped"].endswith("from the covariates")


def test_groups_have_their_own_effects(study):
    part = coexa.traits(study, modules=PROGRAMS, categories="sex").of_modules
    groups = part.groups.query("module == 'diet' and trait == 'diet'").set_index("group")
    eigengene, is_fat = part.profile("diet"), np.arange(72) % 3 == 1
    assert groups["n"].tolist() == [24, 24, 24] and groups["effect"].idxmax() == "fat"
    difference = eigengene[is_fat].mean() - eigengene[~is_fat].mean()
    assert_allclose(groups.at["fat", "difference"], difference, atol=1e-5)
    assert set(part.groups.query("trait == 'sex'")["group"]) == {"1", "2"}


def test_gene_significance_is_the_same_in_little_memory(found, monkeypatch):
    monkeypatch.setattr("coexa.engine.analyses.traits.testing._BYTES_PER_VALUE", 10**7)
    pd.testing.assert_frame_equal(
        coexa.traits(analysed()).gene_significance, found.gene_significance
    )


def test_where_selects_samples(study):
    found = coexa.traits(study, where={"sex": 2})
    assert set(found.modules["n"]) == set(found.metagenes["n"]) == {35, 36}


def test_metagenes_of_some_samples_are_tested_in_those():
    metagenes = coexa.metagenes(imported(), rank=3, restarts=2, where={"sex": "1"}, device="cpu")
    assert set(coexa.traits(metagenes).metagenes["n"]) == {36}


def test_mcodes_modules_are_keyed_by_cutoff():
    modules = coexa.modules(coexa.network(imported(), min_score=0.5, device="cpu"))
    found = coexa.traits(modules)
    assert list(found.modules)[:3] == ["cutoff", "module", "trait"]
    assert set(found.of_modules.significant["trait"]) == {"weight", "diet", "fat_mass"}
    assert found.gene_significance["kme"].max() > 0.8 and found.of_modules.plot_genes().axes


def test_a_new_sheet_is_tested_again_and_other_options_need_force(cli, tmp_path):
    analysed(tmp_path)
    assert "traits at FDR 0.05" in cli("traits", tmp_path).stdout
    imported(tmp_path, lambda sheet: sheet.rename(columns={"weight": "mass"}), force=True)
    cli("traits", tmp_path)
    assert "mass" in set(coexa.Traits.load(tmp_path).modules["trait"])
    assert "--force" in cli("traits", tmp_path, "--covariates", "sex", exit_code=1).stderr
    cli("traits", tmp_path, "--covariates", "sex", "--force")
    genes = read(tmp_path / "networks/main/gene_significance.tsv")
    assert list(genes)[:6] == ["level", "module", "gene", "kme", "mass_gs", "mass_p"]
    assert set(genes["gene"]) == set(coexa.Modules.load(tmp_path).nodes["gene"])


@pytest.mark.parametrize(
    ("keep", "options", "message"),
    [
        ([], {}, "the samples have no traits"),
        (["born", "tube"], {}, r"born \(a date\); tube \(an identifier\)"),
        (["sex"], {"columns": ["age"]}, "no column age; they have sex"),
        (["sex"], {"covariates": ["age"]}, "no column age"),
        (["sex"], {"columns": ["sex"], "covariates": ["sex"]}, "choose one"),
    ],
)
def test_what_cannot_be_tested_gets_a_message(keep, options, message):
    study = imported(change=lambda sheet: sheet[["sample", "experiment", *keep]])
    with pytest.raises(coexa.CoexaError, match=message):
        coexa.traits(study, modules=PROGRAMS, **options)


def test_the_figures_show_the_strongest_associations(found):
    part = found.of_modules
    heat_map = found.plot().axes[0]
    rows = [label.get_text() for label in heat_map.get_yticklabels()]
    assert len(heat_map.texts) == part.significant["module"].isin(rows).sum() > 2
    assert not np.ma.is_masked(heat_map.images[0].get_array())
    assert "diet (3 groups)" in [label.get_text() for label in heat_map.get_xticklabels()]
    by_group = part.plot_profiles("diet").axes[0]
    assert [label.get_text() for label in by_group.get_xticklabels()] == ["chow", "fat", "sugar"]
    points = part.plot_profiles("weight").axes[0].collections[0].get_offsets()
    assert_allclose(np.corrcoef(points.T)[0, 1], part.strongest(1, "weight")["effect"])
    with pytest.raises(coexa.CoexaError, match="no trait called tissue was tested"):
        part.plot_genes("tissue")


def test_wgcnas_modules_give_its_eigengenes_and_its_table(liver):
    folder, study = liver
    members = read(folder / "modules.tsv").rename(columns={"probe": "gene"})
    part = coexa.traits(study, modules=members[["gene", "module"]]).of_modules
    eigengenes = read(folder / "eigengenes.tsv").set_index("sample").loc[study.samples["sample"]]
    assert len(part.statistics.names) == 18
    for name in part.statistics.names:
        assert np.corrcoef(part.profile(name), eigengenes[f"ME{name}"])[0, 1] >= 0.999
    both = part.associations.merge(read(folder / "module_trait.tsv"), on=["module", "trait"])
    assert len(both) == 18 * 26 and (both["n_x"] == both["n_y"]).all()
    assert_allclose(both["effect"], both["r"], atol=0.02)
    assert_allclose(np.log10(both["p_x"]), np.log10(both["p_y"]), atol=0.1, rtol=0.03)
    genes = part.gene_significance.merge(members, on="gene")
    assert len(genes) == 3600
    assert_allclose(genes["weight_g_gs"], genes["GS_weight"], atol=1e-4)


def test_the_livers_own_modules_find_body_weight_and_shuffled_traits_nothing(liver):
    _, study = liver
    coexa.modules(coexa.network(study, device="cpu"))
    part = coexa.traits(study).of_modules
    assert part.significant.query("trait == 'weight_g'")["effect"].abs().max() > 0.6

    # The most skewed traits, with which the F test alone reports something in most runs.
    skewed = ["Myocardial_cal", "Aortic_cal_M", "CoronaryArtery_Cal", "Insulin_ug_l"]
    plain, reported = benchmark.runs_that_report(study.samples[skewed], part.array("profiles"), 100)
    assert plain > 20 and reported <= 5


def test_the_benchmark_runs(shared, tmp_path):
    benchmark.main(tmp_path, quick=True)
    assert read(tmp_path / "traits.tsv")["note"].iloc[-1].startswith("0 of 2 report something")
