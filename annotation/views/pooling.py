"""The pages that pool and compare the rating sources of an image set."""

import math
from functools import partial
from typing import Any

import pandas as pd
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from annotation.agreement.small_groups import MIN_GROUP_SIZE
from annotation.forms.pooling import ComparisonForm, PoolForm
from annotation.selectors.comparison import MAX_GROUP_COUNT, compare_raters
from annotation.services.pooling import pool_sources
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.projects.shortcuts import handle_form_view, render_page

# {statistic: the format specification of its values}
STATISTIC_FORMATS = {
    "same_label": ".0%",
    "agreement_between": ".0%",
    "agreement_gap": "+z.1%",
    "correlation": "z.2f",
    "mean_difference": "+z.2f",
}


def pooled_source_create(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    return handle_form_view(
        request,
        image_set.project,
        partial(PoolForm, image_set=image_set),
        lambda form: pool_sources(**form.cleaned_data, actor=request.user).get_absolute_url(),
        title="Pool ratings",
        intro="The set's labels and new reports then come from all the chosen ratings together. Only a person's first "
        "answer about a face counts. Deleting the pooled ratings undoes this.",
        button="Pool",
    )


@require_safe
def rater_comparison(request: HttpRequest, image_set: ImageSet) -> HttpResponse:
    # Only the form's own submission has `by`. A link may preselect sources without it.
    is_submitted = "by" in request.GET
    form = ComparisonForm(request.GET if is_submitted else None, image_set=image_set)
    form.initial["sources"] = request.GET.getlist("sources") or list(form.available_sources)
    context: dict[str, Any] = {"form": form, "min_group_size": MIN_GROUP_SIZE, "max_group_count": MAX_GROUP_COUNT}
    if form.is_valid():
        try:
            comparison = compare_raters(**form.cleaned_data)
        except InputError as error:
            context["error"] = str(error)
        else:
            rows = _format_rows(comparison.statistics)
            context["comparison"] = comparison
            context["choice_rows"] = [row for row in rows if "same_label" in row]
            context["scale_rows"] = [row for row in rows if "correlation" in row]
    return render_page(request, "annotation/comparison.html", image_set.project, "Compare raters", **context)


def _format_rows(statistics: pd.DataFrame) -> list[dict[str, Any]]:
    """Pivot `statistics` to a row per question and pair of groups, with each statistic as text."""
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    for record in statistics.to_dict("records"):
        row = rows.setdefault((record["question"], record["group"], record["other_group"]), dict(record))
        value, low, high = (
            f"{record[key]:{STATISTIC_FORMATS[record['statistic']]}}" for key in ("value", "low", "high")
        )
        text = value if math.isnan(record["low"]) else f"{value} ({low} to {high})"
        row[record["statistic"]] = "undefined" if math.isnan(record["value"]) else text.replace("-", "−")
    return list(rows.values())
