"""The review gallery, where a researcher inspects labelled images and removes or restores them."""

from typing import Any

import pandas as pd
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from annotation.agreement.rule import LABEL_STATUSES
from annotation.models import RatingSource
from annotation.selectors.labels import get_cached_or_stale_labels, get_current_labels
from annotation.selectors.redaction import build_redactor
from annotation.selectors.review import format_vote, get_recent_decisions, get_review_cards
from annotation.services.decisions import MAX_REASON_LENGTH, record_image_decision
from faceaudit.exceptions import InputError
from faceaudit.projects.shortcuts import render_page

IMAGES_PER_PAGE = 60


def review_gallery(request: HttpRequest, source: RatingSource) -> HttpResponse:
    labels, is_current = _get_labels(source)
    matches_status, matches_group = _build_filter_masks(request, labels)
    page = Paginator(labels.index[matches_status & matches_group], IMAGES_PER_PAGE).get_page(request.GET.get("page"))
    redact = build_redactor(source.image_set.project, request.user)
    return render_page(
        request,
        "annotation/review.html",
        source.image_set.project,
        f"Review: {source}",
        page_obj=page,
        is_current=is_current,
        cards=get_review_cards(source, list(page), labels, redact),
        decisions=get_recent_decisions(source, redact),
        max_reason_length=MAX_REASON_LENGTH,
        **_build_filter_context(request, source, labels),
    )


@require_POST
def image_decision_create(request: HttpRequest, source: RatingSource, image_id: int) -> HttpResponse:
    """Respond with the image's card, the filters' counts and the decision log, which review.js swaps into the page."""
    image = get_object_or_404(source.image_set.images, pk=image_id)
    remove = request.POST.get("action") == "remove"
    reason = request.POST.get("reason", "")[:MAX_REASON_LENGTH]
    try:
        record_image_decision(source, image, remove=remove, reason=reason, user=request.user)
    except InputError as error:
        return HttpResponseBadRequest(str(error), "text/plain")
    labels, _ = _get_labels(source)
    redact = build_redactor(source.image_set.project, request.user)
    cards = get_review_cards(source, [image.path], labels, redact)
    context = {"cards": cards, "decisions": get_recent_decisions(source, redact)}
    context |= _build_filter_context(request, source, labels)
    return render(request, "annotation/review_update.html", context)


def _get_labels(source: RatingSource) -> tuple[pd.DataFrame, bool]:
    """Return the labels, possibly stale, and whether they are current. Compute them only if none are cached."""
    labels, is_current = get_cached_or_stale_labels(source)
    if labels is None:
        return get_current_labels(source), True
    return labels, is_current


def _build_filter_context(request: HttpRequest, source: RatingSource, labels: pd.DataFrame) -> dict[str, Any]:
    """Each filter's counts are taken under the other filter."""
    matches_status, matches_group = _build_filter_masks(request, labels)
    status_counts = labels["status"][matches_group].value_counts()
    group_counts = labels["plurality"][matches_status].value_counts()
    return {
        "source": source,
        "has_vote_question": bool(source.filter_key or source.asks_race),
        "status_filters": [
            (status, label, status_counts.get(status, 0))
            for status, label in LABEL_STATUSES.items()
            if status in status_counts or status == request.GET.get("status")
        ],
        "group_filters": [(code, format_vote(source, code), count) for code, count in group_counts.items()],
    }


def _build_filter_masks(request: HttpRequest, labels: pd.DataFrame) -> list[pd.Series]:
    """Return the masks of the query parameters `status` and `group`. An empty parameter selects every row."""
    selected_values = {"status": request.GET.get("status"), "plurality": request.GET.get("group")}
    return [
        labels[column] == value if value else pd.Series(True, labels.index) for column, value in selected_values.items()
    ]
