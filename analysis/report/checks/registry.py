"""The list of report checks, and running them for one outcome."""

from collections.abc import Mapping

from analysis.report.checks.agreement_filter import check_agreement_filter
from analysis.report.checks.base import CheckContext, CheckResult
from analysis.report.checks.face_detection import check_face_detection
from analysis.report.checks.measurement_error import check_measurement_error
from analysis.report.checks.power_analysis import check_power
from analysis.report.checks.probes import check_probes
from analysis.report.checks.rater_comparison import check_rater_comparison
from analysis.report.checks.reference_prompt import check_reference_prompt
from analysis.report.checks.regions import check_regions
from analysis.report.checks.scorer_comparison import check_other_scorers
from analysis.report.checks.sensitivity import check_sensitivity
from analysis.report.checks.set_comparison import check_set_comparison
from analysis.report.checks.skin import check_skin

# The keys are public: they are the keys of `checks` in summary.json.
CHECKS = {
    "sets": check_set_comparison,
    "raters": check_rater_comparison,
    "probes": check_probes,
    "regions": check_regions,
    "skin": check_skin,
    "filter": check_agreement_filter,
    "detection": check_face_detection,
    "sensitivity": check_sensitivity,
    "scorers": check_other_scorers,
    "rater_noise": check_measurement_error,
    "planning": check_power,
}
# These run once per report.
OUTCOME_INDEPENDENT_CHECKS = ("sets", "detection")


def run_checks(context: CheckContext, previous_checks: Mapping[str, CheckResult]) -> dict[str, CheckResult]:
    """`previous_checks` are the previous outcome's results, or empty. Its outcome-independent ones are reused."""
    checks = {}
    if context.inputs.description.references:
        checks["reference_prompt"] = check_reference_prompt(context)
    for name, run_check in CHECKS.items():
        is_reusable = name in OUTCOME_INDEPENDENT_CHECKS and name in previous_checks
        checks[name] = previous_checks[name] if is_reusable else run_check(context)
    return checks
