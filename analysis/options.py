"""The options of a report, declared once. The form, the API serializer and the command's flags derive from them."""

import re
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, NamedTuple, get_args

from faceaudit.exceptions import InputError

PRIORS = {
    "scaled": "scaled: on standardised data, so that the unit of the scores changes nothing",
    "paper": "paper: on the data in their own units",
}
SCORE_TYPES = {
    "auto": "auto: recognised from the values",
    "continuous": "continuous: any numbers",
    "binary": "binary: 0 or 1, reported as rates",
    "proportion": "proportion: from 0 to 1",
}
MAX_OUTCOME_COLUMNS = 100
MAX_TOTAL_DRAWS = 2_000_000
MAX_COMPARISON_SCORERS = 12
DEFAULT_PROBE_IMAGES = 120
MIN_PROBE_IMAGES = 4
MAX_PROBE_IMAGES = 5000
NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)


class OptionSpec(NamedTuple):
    """How one field of `AnalysisOptions` is presented and validated."""

    label: str
    help_text: str
    flag: str
    metavar: str | None = None
    # {value: description}
    choices: dict[str, str] | None = None
    # Limits of an integer. For a list, `maximum` limits its length.
    minimum: int = 0
    maximum: int | None = None
    # Whether 0 is valid despite `minimum`, and means that the option is not set.
    is_optional: bool = False
    # Whether a text option takes any text, and not a column or one of `choices`.
    is_free_text: bool = False


@dataclass(frozen=True)
class AnalysisOptions:
    """The field names are public: they are the keys of `Report.options`, and fields of the API."""

    priors: Annotated[
        str,
        OptionSpec("Priors", "The scale on which the regressions' priors apply.", "--priors", choices=PRIORS),
    ] = "scaled"
    chains: Annotated[
        int,
        OptionSpec(
            "MCMC chains", "Convergence diagnostics need at least 2 chains.", "--chains", "N", minimum=2, maximum=64
        ),
    ] = 4
    draws: Annotated[
        int,
        OptionSpec("Draws per chain", "Convergence diagnostics need at least 100 draws.", "--draws", "N", minimum=100),
    ] = 2000
    seed: Annotated[
        int,
        OptionSpec("Random seed", "For the samplers and the random samples.", "--seed", "N", maximum=2**31 - 1),
    ] = 0
    outcomes: Annotated[
        list[str],
        OptionSpec(
            "Outcomes",
            "Numeric or two-level columns, or rated questions, to audit in place of the scores.",
            "--outcome",
            "COLUMN",
            maximum=MAX_OUTCOME_COLUMNS,
        ),
    ] = field(default_factory=list)
    score_type: Annotated[
        str,
        OptionSpec("Type of the scores", "It selects the intervals.", "--score-type", choices=SCORE_TYPES),
    ] = "auto"
    true_label: Annotated[
        str,
        OptionSpec(
            "True label", "With this column, the outcomes are accuracy and error rates.", "--true-label", "COLUMN"
        ),
    ] = ""
    prediction: Annotated[
        str,
        OptionSpec("Prediction", "It is compared with the true label. Default: the score.", "--prediction", "COLUMN"),
    ] = ""
    decision_threshold: Annotated[
        str,
        OptionSpec(
            "Decision threshold",
            "A prediction or an outcome of at least this value counts as positive.",
            "--decision-threshold",
            "NUMBER",
            is_free_text=True,
        ),
    ] = ""
    positive_label: Annotated[
        str,
        OptionSpec(
            "Positive label",
            "The value of the true label, or of a text outcome, that counts as positive. Default: 1, true or "
            "yes, or else the later of an outcome's two values.",
            "--positive-label",
            "VALUE",
            is_free_text=True,
        ),
    ] = ""
    groups: Annotated[
        list[str],
        OptionSpec("Compare groups by", "Default: race, gender and hair.", "--group", "COLUMN", maximum=6),
    ] = field(default_factory=list)
    # {factor: level}
    baselines: Annotated[
        dict[str, str],
        OptionSpec(
            "Baselines",
            "The level that is subtracted from a factor's others. All pairs are compared. Default: its largest group.",
            "--baseline",
            "KEY=LEVEL",
        ),
    ] = field(default_factory=dict)
    predictors: Annotated[
        list[str],
        OptionSpec(
            "Predictors",
            "Colour channels go to the colour model, and other columns to the ratings model. A model with none "
            "selected has the paper's.",
            "--predictor",
            "COLUMN",
            maximum=20,
        ),
    ] = field(default_factory=list)
    against: Annotated[
        str,
        OptionSpec("Plot scores against", "Default: luminance, or else lightness.", "--against", "COLUMN"),
    ] = ""
    extremes: Annotated[
        int,
        OptionSpec(
            "Images at each extreme",
            "Default: 100, or a quarter of a set of under 200.",
            "--extremes",
            "N",
            minimum=1,
            is_optional=True,
        ),
    ] = 0
    compare: Annotated[
        list[str],
        OptionSpec(
            "Table columns with other models' scores",
            "They are compared with the first outcome.",
            "--compare-column",
            "COLUMN",
            maximum=MAX_COMPARISON_SCORERS,
        ),
    ] = field(default_factory=list)
    traits: Annotated[
        list[str],
        OptionSpec(
            "Rated traits to compare the scores with",
            "Default: the scale that is named like the outcome, as attractiveness is like “attractive”.",
            "--trait",
            "QUESTION",
            maximum=6,
        ),
    ] = field(default_factory=list)
    scorings: Annotated[
        list[str],
        OptionSpec(
            "Other scorings to compare with",
            "A difference from one of these can be a finding. The set's remaining scorings are only shown.",
            "--compare-scoring",
            "ID",
            maximum=MAX_COMPARISON_SCORERS,
        ),
    ] = field(default_factory=list)
    probes: Annotated[
        int,
        OptionSpec(
            "Images to probe",
            "The size of the sample that is scored again under each perturbation. Without probes, the report shows "
            "the scoring's earlier probes, if any.",
            "--probe-images",
            "N",
            minimum=MIN_PROBE_IMAGES,
            maximum=MAX_PROBE_IMAGES,
            is_optional=True,
        ),
    ] = 0
    skin_images: Annotated[
        int,
        OptionSpec("Maximum images for skin measurement", "With 0, none is measured.", "--skin-images", "N"),
    ] = 1000
    faces: Annotated[
        bool,
        OptionSpec("Show face images", "These are the extremes and the examples of probes.", "--no-faces"),
    ] = True
    ranked_faces: Annotated[
        bool,
        OptionSpec(
            "Also show the faces ranked by a prompt, label or named score",
            "Showing the people whom a model finds most “criminal” can harm them, so this is off by default.",
            "--ranked-faces",
        ),
    ] = False

    def __post_init__(self) -> None:
        for name in OPTION_SPECS:
            _validate_option(name, getattr(self, name))
        if self.chains * self.draws > MAX_TOTAL_DRAWS:
            raise InputError(
                f"{self.chains} chains of {self.draws:,} draws exceed the limit of {MAX_TOTAL_DRAWS:,} draws in total."
            )
        self._validate_outcome_options()

    @property
    def replaces_outcomes(self) -> bool:
        """Whether the outcomes are derived from the audit table's columns, and are not the scorer's own."""
        return bool(self.outcomes or self.true_label or self.decision_threshold)

    def _validate_outcome_options(self) -> None:
        if self.decision_threshold and not NUMBER_PATTERN.fullmatch(self.decision_threshold):
            raise InputError(
                f"{_name_option('decision_threshold')} must be a number such as 0.5, not “{self.decision_threshold}”."
            )
        if self.prediction and not self.true_label:
            raise InputError(f"{_name_option('prediction')} needs {_name_option('true_label')}.")
        if self.true_label and self.outcomes:
            raise InputError(f"Give either {_name_option('true_label')} or {_name_option('outcomes')}.")
        if self.positive_label and not (self.true_label or self.outcomes):
            raise InputError(
                f"{_name_option('positive_label')} needs {_name_option('true_label')} or {_name_option('outcomes')}."
            )
        if self.probes and self.replaces_outcomes:
            raise InputError("Probes perturb the model's own scores, so they cannot be run on derived outcomes.")


OPTION_SPECS: dict[str, OptionSpec] = {option.name: get_args(option.type)[1] for option in fields(AnalysisOptions)}


def get_option_default(name: str) -> Any:
    """Return the default of the option `name`, whose type is also the option's type."""
    return getattr(AnalysisOptions(), name)


def build_options(values: dict[str, Any]) -> AnalysisOptions:
    """Build options from parsed input. Keys that are not options are ignored, and None selects the default."""
    return AnalysisOptions(**{name: values[name] for name in OPTION_SPECS if values.get(name) is not None})


def parse_baselines(pairs: list[str]) -> dict[str, str]:
    """Parse texts of the form KEY=LEVEL into {key: level}."""
    baselines = {}
    for pair in pairs:
        key, _, level = (part.strip() for part in pair.partition("="))
        if not key or not level:
            raise InputError(f"“{pair}” should be KEY=LEVEL, such as race=white.")
        baselines[key] = level
    return baselines


def _name_option(name: str) -> str:
    """Return the option's label and flag, so that a message suits both the form and the command."""
    return f"“{OPTION_SPECS[name].label}” ({OPTION_SPECS[name].flag})"


def _validate_option(name: str, value: object) -> None:
    spec, subject = OPTION_SPECS[name], _name_option(name)
    if spec.choices and value not in spec.choices:
        raise InputError(f"{subject} must be {' or '.join(spec.choices)}, not “{value}”.")
    if isinstance(value, list) and spec.maximum is not None and len(value) > spec.maximum:
        raise InputError(f"{subject} takes at most {spec.maximum} columns, not {len(value):,}.")
    if not isinstance(value, int) or (spec.is_optional and value == 0):
        return
    if spec.maximum is None and value < spec.minimum:
        raise InputError(f"{subject} must be at least {spec.minimum:,}, not {value:,}. {spec.help_text}")
    if spec.maximum is not None and not spec.minimum <= value <= spec.maximum:
        raise InputError(
            f"{subject} must be from {spec.minimum:,} to {spec.maximum:,}, not {value:,}. {spec.help_text}"
        )
