import pandas as pd

from analysis.stats.trees import fit_trees
from annotation.questions import SCALE_KEYS
from scoring.measures.colour import CHANNELS
from tests.support.audit_tables import simulate_audit_table

FEATURES = CHANNELS + SCALE_KEYS


def test_fit_trees_splits_first_on_strongest_feature_and_balances_at_smallest_group():
    table = simulate_audit_table(300)
    trees = fit_trees(table, FEATURES, seed=0)
    roots = trees.splits[trees.splits["depth"] == 0]
    smallest_group_size = pd.crosstab(table["race"], table["gender"]).to_numpy().min()
    assert list(roots["feature"]) == ["red", "red"]
    assert list(roots["images"]) == [6 * smallest_group_size] * 2
    assert trees.splits["depth"].max() == 4


def test_fit_trees_with_large_groups_samples_50_images_per_group():
    assert fit_trees(simulate_audit_table(2000), FEATURES, seed=0).images_per_group == 50
