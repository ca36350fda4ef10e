"""The forms of the report pages."""

from typing import Any

from django import forms

from analysis.options import (
    DEFAULT_PROBE_IMAGES,
    MAX_PROBE_IMAGES,
    MIN_PROBE_IMAGES,
    OPTION_SPECS,
    AnalysisOptions,
    build_options,
    get_option_default,
    parse_baselines,
)
from analysis.selectors import get_current_scorings, get_default_options, get_default_rating_source
from annotation.forms.fields import RuleListField
from annotation.forms.studies import StudyForm
from annotation.models import RatingSource
from annotation.questions import PAPER_QUESTIONS_BY_KEY
from faceaudit.images.models import ImageSet
from scoring.measures.colour import MEASURE_RANGES
from scoring.measures.skin import SKIN_KEYS
from scoring.probes.services import MAX_PASS_COUNT

# The kind of a table's metadata column, which is not parsed until a report uses it as groups or as numbers.
UNKNOWN_KIND = "unknown"


class ReportForm(forms.Form):
    """The inputs of a report, and a field for each of its options."""

    scoring: forms.Field = forms.ModelChoiceField(
        None, label="Scores", required=False, empty_label="None: audit the outcomes chosen below"
    )
    source: forms.Field = forms.ModelChoiceField(None, label="Ratings", required=False, empty_label="None")
    table: forms.Field = forms.ModelChoiceField(None, required=False, empty_label="None")
    other_set: forms.Field = forms.ModelChoiceField(
        None,
        required=False,
        empty_label="None",
        help_text="Compares the make-up of the two sets, such as a generator's output and its training data. The other "
        "set needs no scores: its newest table and ratings are used.",
    )
    # What is analysed comes before the other options.
    field_order = [
        *("scoring", "source", "table", "other_set"),
        *("outcomes", "groups", "baselines", "traits", "predictors", "against", "extremes", "compare", "scorings"),
        *("score_type", "true_label", "prediction", "decision_threshold", "positive_label"),
    ]

    def __init__(self, image_set: ImageSet, *args: Any) -> None:
        super().__init__(*args)
        # Probes are requested from a finished report, with `ProbesForm`.
        self.fields |= {name: _build_option_field(name) for name in OPTION_SPECS if name != "probes"}
        self.order_fields(self.field_order)
        fields: dict[str, Any] = self.fields

        fields["scoring"].queryset = image_set.scorings.exclude(table__is_placeholder=True).order_by("-pk")
        fields["scorings"].choices = {str(scoring.pk): str(scoring) for scoring in fields["scoring"].queryset}
        fields["scoring"].initial = next(
            (scoring for scoring in get_current_scorings(image_set) if scoring.complete), None
        )
        fields["faces"].initial = get_default_options(image_set).faces
        sources = image_set.rating_sources.filter(importing=False, extremes__isnull=True)
        fields["source"].queryset = sources.order_by("-pk")
        fields["source"].initial = get_default_rating_source(image_set)
        fields["table"].queryset = image_set.tables.filter(is_placeholder=False).order_by("-pk")
        fields["table"].initial = fields["table"].queryset.first()
        other_sets = image_set.project.image_sets.filter(complete=True).exclude(pk=image_set.pk)
        fields["other_set"].queryset = other_sets.order_by("-pk")
        questions = [question for source in sources for question in source.question_list]
        fields["traits"].choices = {question.key: question.key for question in questions if question.kind == "scale"}

        column_kinds = _get_column_kinds(image_set, list(sources))

        def get_choices(*kinds: str) -> dict[str, str]:
            return {column: column for column, kind in column_kinds.items() if kind in kinds}

        numeric_choices = get_choices("scale", UNKNOWN_KIND)
        fields["groups"].choices = get_choices("choice", UNKNOWN_KIND)
        fields["predictors"].choices = numeric_choices
        other_axis_choices = {column: column for column in numeric_choices if column != "luminance"}
        fields["against"].choices = {"": "luminance"} | other_axis_choices
        fields["outcomes"].choices = get_choices("scale", "choice", UNKNOWN_KIND)
        class_choices = get_choices("choice", UNKNOWN_KIND)
        fields["true_label"].choices = {"": "None"} | class_choices
        fields["prediction"].choices = {"": "The score"} | class_choices
        fields["compare"].choices = get_choices(UNKNOWN_KIND)
        for name in ("compare", "traits"):
            if not fields[name].choices:
                del fields[name]
        if len(fields["scorings"].choices) < 2:
            del fields["scorings"]
        if not other_sets.exists():
            del fields["other_set"]

    def get_options(self) -> AnalysisOptions:
        return build_options(self.cleaned_data)


class ProbesForm(forms.Form):
    images = forms.IntegerField(
        label=OPTION_SPECS["probes"].label,
        initial=DEFAULT_PROBE_IMAGES,
        min_value=MIN_PROBE_IMAGES,
        max_value=MAX_PROBE_IMAGES,
        help_text=f"Sampled evenly from the groups. Each is scored up to {MAX_PASS_COUNT} times, so "
        f"{DEFAULT_PROBE_IMAGES} can take as long as scoring {DEFAULT_PROBE_IMAGES * MAX_PASS_COUNT:,} images.",
    )


class PowerTargetForm(forms.Form):
    """The fields of `PowerTarget`."""

    gap = forms.FloatField(label="Gap to detect, in SDs of the score")
    power = forms.FloatField(help_text="The probability of establishing a gap of that size, such as 0.8.")
    hourly_pay = forms.FloatField(help_text="In any currency. Add the platform's fee to get the total cost.")
    seconds_a_face = forms.FloatField(
        label="Seconds per face", required=False, help_text="If empty, the time that the pilot's raters took."
    )


class ExtremesStudyForm(StudyForm):
    size = forms.IntegerField(label=OPTION_SPECS["extremes"].label, min_value=1)
    field_order = ["outcome", "size"]

    def __init__(self, outcome_names: list[str], *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if len(outcome_names) > 1:
            self.fields["outcome"] = forms.ChoiceField(choices={name: name for name in outcome_names})
            self.order_fields(self.field_order)


def _build_option_field(name: str) -> forms.Field:
    """Return the form field of an option. If its values are columns, the caller must set its choices."""
    spec, default = OPTION_SPECS[name], get_option_default(name)
    texts: dict[str, Any] = {"label": spec.label, "help_text": spec.help_text}
    match default:
        case bool():
            return forms.BooleanField(required=False, initial=default, **texts)
        case int() if spec.is_optional:
            return forms.IntegerField(required=False, min_value=spec.minimum, max_value=spec.maximum, **texts)
        case int():
            return forms.IntegerField(initial=default, min_value=spec.minimum, max_value=spec.maximum, **texts)
        case list():
            return forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple, **texts)
        case dict():
            field = RuleListField(parse_baselines, spec.flag, "race=white", label=spec.label)
            field.help_text = f"{spec.help_text} {field.help_text}"
            return field
        case str() if spec.is_free_text:
            return forms.CharField(required=False, **texts)
        case _:
            return forms.ChoiceField(choices=spec.choices or {}, required=bool(default), initial=default, **texts)


def _get_column_kinds(image_set: ImageSet, sources: list[RatingSource]) -> dict[str, str]:
    """Return {column: its question's kind, or `UNKNOWN_KIND`} for the columns that the set's audit table can have."""
    table_columns = [column for table in image_set.tables.all() for column in table.columns if column != "score"]
    questions = [PAPER_QUESTIONS_BY_KEY[column] for column in table_columns if column in PAPER_QUESTIONS_BY_KEY]
    questions += [question for source in sources for question in source.question_list]
    kinds = dict.fromkeys(MEASURE_RANGES, "scale")
    if image_set.has_files:
        kinds |= dict.fromkeys(SKIN_KEYS, "scale")
    kinds |= {question.key: question.kind for question in questions}
    for column in table_columns:
        if column not in PAPER_QUESTIONS_BY_KEY and column not in MEASURE_RANGES:
            kinds[column] = UNKNOWN_KIND
    return kinds
