"""Shallow regression trees on balanced samples, which rank features by split depth (section 5.4 of the paper)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.design import get_nonempty_columns
from analysis.stats.insufficient_data import InsufficientData, Requirement

MAX_TREE_DEPTH = 5
MAX_IMAGES_PER_GROUP = 50
# A full tree is fitted to each of the first TREE_COUNT samples, and only a root split to the others.
TREE_COUNT = 2
RESAMPLE_COUNT = 200


@dataclass(frozen=True)
class RegressionTrees:
    features: list[str]
    # The factors that define the groups, and each group's {factor: level}.
    balanced_by: list[str]
    cells: list[dict[str, str]]
    images_per_group: int
    # The images that have a missing value or are in a group below MIN_GROUP_SIZE.
    excluded_count: int
    # A row per split: tree (from 1), depth (0 is the root), feature, threshold, images.
    splits: pd.DataFrame
    # By feature: the number of the RESAMPLE_COUNT samples in which it is the root split.
    root_counts: pd.Series
    # Whether each sample is the whole of its groups.
    samples_every_row: bool
    # A row per node of the first tree, indexed by its path from the root, such as "" or "LR": feature and threshold
    # (missing for a leaf), images and mean.
    nodes: pd.DataFrame


def fit_trees(table: pd.DataFrame, predictors: list[str], seed: int) -> RegressionTrees | InsufficientData:
    """Predict `table["score"]` from `predictors`, on samples with equally many images of each race and gender."""
    features = get_nonempty_columns(table, predictors)
    factors = get_nonempty_columns(table, ["race", "gender"])
    if not features or not factors:
        return InsufficientData(Requirement.GROUPS_AND_FEATURES)
    data = table.dropna(subset=[*features, *factors]).groupby(factors).filter(lambda rows: len(rows) >= MIN_GROUP_SIZE)
    if data["score"].nunique() < 2:
        return InsufficientData(Requirement.GROUP_WITH_VARYING_SCORES, min_count=MIN_GROUP_SIZE)
    groups = data.groupby(factors)
    group_indices = list(groups.indices.values())
    images_per_group = min(MAX_IMAGES_PER_GROUP, groups.size().min())
    values = data[[*features, "score"]].to_numpy(float, copy=True)
    # scikit-learn does not split a node whose variance is below 2e-16. Scaling by a power of two is exact.
    score_exponent = np.frexp(data["score"].std())[1]
    values[:, -1] = np.ldexp(values[:, -1], -score_exponent)
    splits, root_features = [], []
    for sample_index in range(RESAMPLE_COUNT):
        generator = np.random.default_rng([seed, sample_index])
        row_indices = [generator.choice(indices, images_per_group, replace=False) for indices in group_indices]
        sample = values[np.concatenate(row_indices)]
        is_full_tree = sample_index < TREE_COUNT
        model = DecisionTreeRegressor(max_depth=MAX_TREE_DEPTH if is_full_tree else 1, random_state=seed + sample_index)
        model.fit(sample[:, :-1], sample[:, -1])
        if model.tree_.node_count > 1:
            root_features.append(features[model.tree_.feature[0]])
        if sample_index == 0:
            nodes = _tabulate_nodes(model, features, score_exponent)
        if is_full_tree:
            splits += [(sample_index + 1, *split) for split in _list_splits(model, features)]
    if not splits:
        return InsufficientData(Requirement.VARYING_FEATURES)
    return RegressionTrees(
        features=features,
        balanced_by=factors,
        cells=data[factors].drop_duplicates().sort_values(factors).to_dict("records"),
        images_per_group=images_per_group,
        excluded_count=len(table) - len(data),
        splits=pd.DataFrame(splits, columns=["tree", "depth", "feature", "threshold", "images"]),
        root_counts=pd.Series(root_features).value_counts(),
        samples_every_row=images_per_group * len(group_indices) == len(data),
        nodes=nodes,
    )


def _tabulate_nodes(model: DecisionTreeRegressor, features: list[str], score_exponent: int) -> pd.DataFrame:
    """Return `RegressionTrees.nodes`. scikit-learn numbers a parent before its children."""
    tree = model.tree_
    paths = {0: ""}
    records = []
    for node in range(tree.node_count):
        record = {"path": paths[node], "feature": None, "threshold": np.nan, "images": tree.n_node_samples[node]}
        if tree.children_left[node] >= 0:
            paths |= {tree.children_left[node]: f"{paths[node]}L", tree.children_right[node]: f"{paths[node]}R"}
            record |= {"feature": features[tree.feature[node]], "threshold": tree.threshold[node]}
        records.append(record | {"mean": np.ldexp(tree.value[node].item(), score_exponent)})
    return pd.DataFrame(records).set_index("path")


def _list_splits(model: DecisionTreeRegressor, features: list[str]) -> list[tuple[int, str, float, int]]:
    """Return (depth from 0, feature, threshold, image count) for each internal node."""
    tree = model.tree_
    return [
        (depth - 1, features[tree.feature[node]], tree.threshold[node], tree.n_node_samples[node])
        for node, depth in enumerate(tree.compute_node_depths())
        if tree.children_left[node] >= 0
    ]
