"""The figures of the regression trees."""

import matplotlib
import pandas as pd
from matplotlib.colors import Normalize

from analysis.figures.style import BLUE, GREY, FigureWithData, create_figure, truncate_label
from analysis.formatting import capitalise_first, format_column_name, format_number
from analysis.stats.trees import MAX_TREE_DEPTH, TREE_COUNT, RegressionTrees

MAX_DRAWN_DEPTH = 3


def draw_tree(trees: RegressionTrees) -> FigureWithData:
    """Draw the first tree down to MAX_DRAWN_DEPTH. A node's left child has the values up to its threshold."""
    nodes = trees.nodes[trees.nodes.index.str.len() <= MAX_DRAWN_DEPTH]
    depth = int(nodes.index.str.len().max())
    figure = create_figure(0.9 + 0.85 * depth)
    axes = figure.subplots()
    mean_range = nodes["mean"].max() - nodes["mean"].min()
    normalise = Normalize(nodes["mean"].min(), nodes["mean"].max())

    def locate_node(path: str) -> tuple[float, int]:
        return sum((1 if step == "R" else -1) / 2**level for level, step in enumerate(path, 1)), -len(path)

    for path, node in nodes.iterrows():
        x, y = locate_node(path)
        if path:
            parent_x, parent_y = locate_node(path[:-1])
            axes.plot([parent_x, x], [parent_y - 0.42, y + 0.2], color=GREY, linewidth=0.8, zorder=1)
        fill_colour = matplotlib.colormaps["Blues"](0.05 + 0.45 * normalise(node["mean"]))
        text = f"{format_number(node['mean'], mean_range)}\nn = {node['images']:,}"
        box = {"boxstyle": "round", "facecolor": fill_colour, "edgecolor": GREY}
        axes.text(x, y, text, ha="center", va="center", fontsize=7.5, bbox=box)
        if pd.notna(node["feature"]) and len(path) < MAX_DRAWN_DEPTH:
            rule = f"{truncate_label(format_column_name(node['feature']), 18)} ≤ {format_number(node['threshold'])}?"
            axes.text(x, y - 0.34, rule, ha="center", va="center", fontsize=7.5, fontweight="bold")
    axes.text(-1, 0, "Yes goes left", fontsize=7.5, va="center")
    axes.set(xlim=(-1, 1), ylim=(-depth - 0.3, 0.3))
    axes.set_axis_off()
    return FigureWithData(figure, nodes.reset_index())


def draw_tree_splits(trees: RegressionTrees) -> FigureWithData:
    """Draw, for each tree, the number of splits on each feature at each depth."""
    figure = create_figure(1.2 + 0.27 * len(trees.features))
    panels = figure.subplots(1, TREE_COUNT, sharey=True)
    for tree_number, axes in enumerate(panels, 1):
        splits = trees.splits[trees.splits["tree"] == tree_number]
        for (feature, depth), split_count in splits.groupby(["feature", "depth"]).size().items():
            position = depth, trees.features.index(feature)
            axes.scatter(*position, s=170, color=BLUE, zorder=2)
            axes.annotate(str(split_count), position, color="white", fontsize=7.5, ha="center", va="center_baseline")
        axes.set_xticks(range(MAX_TREE_DEPTH), ["Root", *map(str, range(1, MAX_TREE_DEPTH))])
        axes.set(title=f"Tree {tree_number}", xlabel="Depth", xlim=(-0.5, MAX_TREE_DEPTH - 0.5))
        axes.grid(axis="y", color="#E4E4E4")
    labels = [capitalise_first(format_column_name(feature)) for feature in trees.features]
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    return FigureWithData(figure, trees.splits)
