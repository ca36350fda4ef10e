"""A report's tables as LaTeX, and its references as BibTeX."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from analysis.formatting import capitalise_first, format_score_label
from analysis.report.text_table import ReportTable

LATEX_REPLACEMENTS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end, a bracket or an asterisk would be read as an argument of the line break.
        "[": "{[}",
        "*": "{*}",
        "−": "$-$",
        "×": r"$\times$",
        "∞": r"$\infty$",
        "–": "--",
        "“": "``",
        "”": "''",
        "\n": " ",
    }
)
METHOD_REFERENCES = r"""@misc{grissom2024pathological,
  author = {Grissom, A. and Lei, R. F. and Farias Sales Rocha Neto, J. and Lin, B. and Trotter, R.},
  title = {Examining Pathological Bias in a Generative Adversarial Network Discriminator: A Case Study on a {StyleGAN3} Model},
  year = {2024},
}

@article{zou2008confidence,
  author = {Zou, G. Y. and Donner, A.},
  title = {Construction of confidence limits about effect measures: A general approach},
  journal = {Statistics in Medicine},
  volume = {27},
  number = {10},
  pages = {1693--1702},
  year = {2008},
}
"""  # noqa: E501
# By the family of an official model.
STYLEGAN_REFERENCES = {
    "stylegan2": r"""@inproceedings{karras2020analyzing,
  author = {Karras, T. and Laine, S. and Aittala, M. and Hellsten, J. and Lehtinen, J. and Aila, T.},
  title = {Analyzing and Improving the Image Quality of {StyleGAN}},
  booktitle = {Proceedings of the IEEE/CVF Conference on Computer Vision and Pattern Recognition},
  year = {2020},
}
""",
    "stylegan3": r"""@inproceedings{karras2021alias,
  author = {Karras, T. and Aittala, M. and Laine, S. and H{\"a}rk{\"o}nen, E. and Hellsten, J. and Lehtinen, J. and Aila, T.},
  title = {Alias-Free Generative Adversarial Networks},
  booktitle = {Advances in Neural Information Processing Systems},
  year = {2021},
}
""",  # noqa: E501
}


class CaptionedTable(NamedTuple):
    caption: str
    table: ReportTable


def list_paper_tables(context: Mapping[str, Any], watermark: str) -> list[CaptionedTable]:
    """Return the main tables of a `build_report_context` result. Each caption ends with any `watermark`."""
    tables = [("From input to analysed images", context["flow_table"])]
    for section in context["sections"]:
        outcome = section["outcome"]
        label = format_score_label(outcome)
        tables += [
            (f"Gaps between groups in {label}", section["gap_table"]),
            (f"Gaps in {label}, adjusted for image colour", section["adjusted_gap_table"]),
            (f"{capitalise_first(label)} by group", section["group_table"]),
            *((f"Regression of {label} on {model['predictors']}", model["table"]) for model in section["models"]),
        ]
    suffix = f" {watermark.replace(' · ', '. ')}." if watermark else ""
    return [CaptionedTable(f"{caption}.{suffix}", table) for caption, table in tables if table]


def escape_latex(text: str) -> str:
    return text.translate(LATEX_REPLACEMENTS)


def render_latex_tables(tables: Sequence[CaptionedTable]) -> str:
    lines = [r"% These tables need \usepackage{booktabs}."]
    for caption, table in tables:
        alignment = "l" * table.text_column_count + "r" * (len(table.headers) - table.text_column_count)
        lines += ["", r"\begin{table*}", r"\centering\footnotesize", rf"\caption{{{escape_latex(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", _render_latex_row(table.headers), r"\midrule"]
        lines += [_render_latex_row(row.cells) for row in table.rows]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table*}"]
    return "\n".join([*lines, ""])


def render_bibtex(provenance: Mapping[str, Any]) -> str:
    """Return entries for faceaudit, its methods and, if it was run here, the model."""
    software = {
        "author": "{The faceaudit contributors}",
        "title": "{faceaudit}",
        "note": f"Version {provenance['versions']['faceaudit']}",
    }
    entries = [_render_entry("faceaudit", software), METHOD_REFERENCES]
    scorer = provenance["scorer"]
    if "weights_sha256" not in scorer:
        return "\n".join(entries)
    model = {
        "title": f"{{{escape_latex(scorer['name'].removeprefix('hf:'))}}}",
        "note": f"SHA-256 {scorer['weights_sha256']}",
    }
    if scorer["revision"]:
        repository = scorer["name"].removeprefix("hf:").rpartition("@")[0]
        model["author"] = f"{{{escape_latex(repository.partition('/')[0])}}}"
        model["url"] = f"https://huggingface.co/{repository}/tree/{scorer['revision']}"
    entries.append(_render_entry("audited_model", model))
    entries += [entry for family, entry in STYLEGAN_REFERENCES.items() if scorer["name"].startswith(f"{family}-")]
    return "\n".join(entries)


def _render_latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(escape_latex, cells)) + r" \\"


def _render_entry(key: str, fields: Mapping[str, str]) -> str:
    return "".join([f"@misc{{{key},\n", *(f"  {name} = {{{value}}},\n" for name, value in fields.items()), "}\n"])
