"""The methods paragraph of a report, which states what was done with that report's settings."""

from typing import Any

from analysis.formatting import (
    format_cell_label,
    format_column_name,
    format_factor_name,
    format_level_label,
    format_outcome_meaning,
    join_with_and,
)
from analysis.report.collection_text import describe_agreement, describe_collection
from analysis.report.findings.gaps import list_label_notes
from analysis.report.findings.phrases import format_sample_size, get_unit_noun
from analysis.report.outline import follows_paper
from analysis.stats.collapsed_sampler import WARM_UP_COUNT
from analysis.stats.colour_covariates import get_colour_covariates
from analysis.stats.contrasts import COLOUR, FACTORS
from analysis.stats.descriptive import MIN_GROUP_SIZE
from analysis.stats.extremes import Extremes
from analysis.stats.linear_fit import LinearFit
from analysis.stats.outliers import MAX_DISTANCE
from analysis.stats.pipeline import AuditResults, select_fullest_results
from analysis.stats.score_types import ScoreType
from analysis.stats.trees import MAX_TREE_DEPTH, RegressionTrees
from annotation.group_rules import describe_group_rule
from faceaudit.images.processing.cropping import BLURRED_PADDING, SHARP_PADDING, WHOLE_IMAGE
from faceaudit.lib.text import format_count, format_truncated_list
from scoring.backends.base import Outcome

MAX_LISTED_GROUPS = 30
FRAMING_PHRASES = {
    WHOLE_IMAGE: "taken at its full size",
    "centre": "cropped to its central square",
    "face": "cropped to the square around the face that dlib's detector found, with a quarter of its side added all "
    "round ({padding} where that ran past its edge)",
    "ffhq": "aligned by dlib's 68 landmarks as FFHQ's faces were ({padding} where the crop ran past its edge)",
    "ffhqu": "cropped upright and with no padding, at the size that dlib's 68 landmarks give an FFHQ face",
}
PADDING_PHRASES = {
    SHARP_PADDING: "reflecting the photograph",
    BLURRED_PADDING: "with FFHQ's blurred and faded reflection of the photograph",
}
# By the keys of the provenance's `scorer.crops`.
CROP_EXCEPTION_SENTENCES = {
    "by_hand": "We corrected the crop of {images} by hand.",
    "no_face": "In {images} no face was found, and the central square was used.",
    "several_faces": "In {images} several faces were found, and the largest was used.",
    "aligned": "We left {images} uncropped, as already aligned.",
}
SCORE_TYPE_SENTENCES = {
    ScoreType.CONTINUOUS: "Scores were treated as continuous.",
    ScoreType.BINARY: "Scores were binary (0 or 1), so group means are rates.",
    ScoreType.PROPORTION: "Scores were treated as proportions, bounded by 0 and 1.",
}
# By label status.
REMOVAL_PHRASES = {
    "label_mismatch": "whose raters contradicted the {question} stated for them",
    "removed": "on inspection",
}


def build_methods_text(
    all_results: list[AuditResults], provenance: dict[str, Any], caveats: dict[str, str], check_methods: list[list[str]]
) -> str:
    """`check_methods` has, for each of `all_results`, the `method` sentence of each of its checks."""
    fullest_results = select_fullest_results(all_results)
    opening = "We built on Grissom et al. (2024), using" if follows_paper(provenance, fullest_results) else "We used"
    sentences = [
        f"{opening} faceaudit {provenance['versions']['faceaudit']}.",
        *(f"{label}: {text[0].lower()}{text[1:]}" for label, text in caveats.items()),
        *_describe_scoring(all_results, provenance),
        *(f"The outcome “{name}” was {text}." for name, text in provenance["outcome_definitions"].items()),
        *_describe_ratings(fullest_results, provenance["ratings"]),
        *_describe_table_statuses(fullest_results, provenance),
        *_describe_value_map(provenance["merges"]),
        *_describe_table_labels(fullest_results, provenance),
    ]
    if len(all_results) > 1:
        sentences.append(
            f"Each outcome was analysed alike, and simultaneous intervals allow for the {len(all_results)} outcomes "
            "(Bonferroni's correction)."
        )
    sentences += [
        f"The outcome “{results.outcome.name}” had a value for {format_count(len(results.scored), 'image')}."
        for results in all_results
        if len(results.scored) < len(fullest_results.scored)
    ]
    sentences_by_outcome = {
        results.outcome.name: [*_describe_analyses(results, provenance), *filter(None, methods)]
        for results, methods in zip(all_results, check_methods, strict=True)
    }
    return " ".join(sentences + _merge_outcome_sentences(sentences_by_outcome))


def _merge_outcome_sentences(sentences_by_outcome: dict[str, list[str]]) -> list[str]:
    """Return each sentence once: first those of every outcome, then the others under their outcomes' names."""
    names_by_sentence: dict[str, list[str]] = {}
    for outcome_name, sentences in sentences_by_outcome.items():
        for sentence in sentences:
            names_by_sentence.setdefault(sentence, []).append(f"“{outcome_name}”")
    merged_sentences = []
    sentences_by_heading: dict[str, list[str]] = {}
    for sentence, names in names_by_sentence.items():
        if len(names) == len(sentences_by_outcome):
            merged_sentences.append(sentence)
        else:
            sentences_by_heading.setdefault(f"For {join_with_and(names)} only:", []).append(sentence)
    for heading, sentences in sentences_by_heading.items():
        merged_sentences += [heading, *sentences]
    return merged_sentences


def _describe_scoring(all_results: list[AuditResults], provenance: dict[str, Any]) -> list[str]:
    scorer, has_derived_outcomes = provenance["scorer"], bool(provenance["outcome_definitions"])
    images = format_count(len(select_fullest_results(all_results).scored), "image")
    definitions = [] if has_derived_outcomes else _describe_outcomes([results.outcome for results in all_results])
    if "weights_sha256" not in scorer:
        source = scorer["table"]["name"]
        if provenance["options"]["outcomes"] or provenance["options"]["prediction"]:
            sentences = [f"We analysed {images}, listed in {source}."]
        else:
            sentences = [f"The scores of {images} were computed elsewhere and read from {source}."]
        sentences += definitions
        if scorer["measured_colours"]:
            sentences.append(
                f"Mean {join_with_and(scorer['measured_colours'])} were measured on each whole image file."
            )
        return sentences
    model = f"the {scorer['task']} {scorer['name']}"
    if scorer["precision"]:
        model += f" in {scorer['precision']}"
    measured_region = "whole image" if scorer["framing"] == WHOLE_IMAGE else "same crop"
    framing = FRAMING_PHRASES[scorer["framing"]].format(padding=PADDING_PHRASES[scorer["padding"]])
    crop_exceptions = [
        CROP_EXCEPTION_SENTENCES[kind].format(images=format_count(count, "image"))
        for kind, count in scorer["crops"].items()
        if count
    ]
    return [
        f"We scored {images} with {model}, taking {scorer['output']}.",
        *definitions,
        f"Each image was converted to sRGB, {framing}, {scorer['preprocessing']}.",
        *crop_exceptions,
        f"Mean red, green, blue and luminance were measured on the {measured_region}.",
    ]


def _describe_outcomes(outcomes: list[Outcome]) -> list[str]:
    if not any(outcome.is_named for outcome in outcomes):
        return [f"{format_outcome_meaning(outcome)}." for outcome in outcomes if outcome.higher_means]
    names = [
        f"“{outcome.name}” (higher means {outcome.higher_means})" if outcome.higher_means else f"“{outcome.name}”"
        for outcome in outcomes
    ]
    return [f"The outcomes were {join_with_and(names)}." if len(names) > 1 else f"The outcome was {names[0]}."]


def _describe_ratings(results: AuditResults, ratings: dict[str, Any] | None) -> list[str]:
    if not ratings:
        return []
    collection = "Images were rated"
    if "answers" in results.scored:
        collection += f" a median of {results.scored['answers'].median():g} times"
        if ratings["filter_question"]:
            collection += f" on {format_column_name(ratings['filter_question'])}"
    if ratings["raters_included"]:
        collection += f", by {format_count(ratings['raters_included'], 'rater')} in all"
    if ratings["raters_excluded"]:
        collection += f", after {ratings['raters_excluded']:,} were excluded"
    rule = f"An image was kept if it had at least {format_count(ratings['filter']['min_answers'], 'answer')}"
    if filter_key := ratings["filter_question"]:
        rule += f", at least {ratings['filter']['threshold']} of which {describe_agreement(filter_key)}"
    sentences = [*describe_collection(ratings), f"{collection}.", f"{rule}."]
    status_counts = results.scored["status"].value_counts()
    removals = [
        f"{status_counts[status]:,} {phrase.format(question=format_column_name(filter_key or ''))}"
        for status, phrase in REMOVAL_PHRASES.items()
        if status in status_counts
    ]
    if removals:
        sentences.append(f"We also removed {join_with_and(removals)}.")
    has_scales = any(key in results.scored for key in ratings["scales"])
    averaging = ", and each scale was averaged over an image's raters" if has_scales else ""
    sentences.append(f"That left {len(results.labelled):,}{averaging}.")
    sentences += map(describe_group_rule, ratings["filter"]["group_rules"])
    return sentences


def _describe_table_statuses(results: AuditResults, provenance: dict[str, Any]) -> list[str]:
    excluded_count = len(results.scored) - len(results.labelled)
    if provenance["ratings"] or not excluded_count:
        return []
    images = format_count(excluded_count, "image")
    return [f"The analyses of groups and ratings left out {images} whose status in the table was not “kept”."]


def _describe_value_map(value_map: dict[str, dict[str, str]]) -> list[str]:
    recodings = [
        f"{format_level_label(column, source)} as {format_level_label(column, target)}"
        for column, targets in value_map.items()
        for source, target in targets.items()
        # The entry "question" renames questions, not levels.
        if source != target and column != "question"
    ]
    return [f"We counted {join_with_and(recodings)}."] if recodings else []


def _describe_table_labels(results: AuditResults, provenance: dict[str, Any]) -> list[str]:
    names = [
        format_factor_name(column, results.label_sources)
        for column, origin in provenance["labels_from"].items()
        if origin == "table"
    ]
    return [f"We took {join_with_and(names)} from {provenance['table']['name']}."] if names else []


def _describe_analyses(results: AuditResults, provenance: dict[str, Any]) -> list[str]:
    sentences = [SCORE_TYPE_SENTENCES[results.score_type]]
    if results.has_repeated_people:
        duplicate_note = ", counting near duplicates as one" if provenance["images"]["has_files"] else ""
        sentences.append(
            f"The {results.counts['scored']:,} images showed {results.counts['people']:,} people{duplicate_note}. "
            "People were the unit of analysis: each one's images were averaged, within a group for the gaps."
        )
    if results.conflicts and results.conflicts.is_isolated:
        sentences.append(
            f"We left out {len(results.conflicts.paths):,} images whose score and colour were identical to those of an "
            "image in another group."
        )
    if isinstance(results.extremes, Extremes) and results.extremes.has_rated_race:
        sentences.append(
            f"The {results.extremes.size} images at each extreme of score were described by their raters' plurality."
        )
    if isinstance(results.line, LinearFit):
        sentences.append(f"A line of score on {format_column_name(results.line.against)} was fitted by least squares.")
    if not results.contrasts.empty:
        sentences += _describe_contrasts(results)
    if results.fits:
        sentences += _describe_regressions(results, provenance)
    if isinstance(results.line, LinearFit) or results.slopes:
        sentences.append(
            "A slope was taken as established if its interval excluded zero, at a level of 95% over all slopes "
            "(Bonferroni), and widened where the heteroscedasticity-robust (HC3) standard error exceeded the classical."
        )
    if results.outliers:
        sentences.append(
            f"Gaps and slopes were estimated again without {format_count(len(results.outliers.scores), 'score')} that "
            f"lay over {MAX_DISTANCE} robust SDs from the median."
        )
    if isinstance(results.trees, RegressionTrees):
        sentences.append(_describe_trees(results.trees, get_unit_noun(results)))
    return sentences


def _describe_contrasts(results: AuditResults) -> list[str]:
    tested = results.tested_contrasts
    interaction_count = sum(bool(contrast.crossed_with) for contrast in tested["contrast"])
    nested_count = sum(bool(contrast.within) for contrast in tested["contrast"])
    kinds = {
        "between pairs of groups": len(tested) - interaction_count - nested_count,
        "of interactions between two factors": interaction_count,
        "of hair within other groups": nested_count,
    }
    counts = [f"{count} {kind}" for kind, count in kinds.items() if count]
    if not counts:
        return ["No groups overlapped enough in the other factors to be compared."]
    factors = join_with_and([format_column_name(factor) for factor in results.factors])
    sentences = [
        f"By {factors}, groups of {MIN_GROUP_SIZE} {get_unit_noun(results)} or more were compared in "
        f"{format_count(len(tested), 'planned contrast')} ({join_with_and(counts)})."
    ]
    if (tested["adjusted_for"] == FACTORS).any():
        sentences.append(
            "Each contrast was estimated within the combinations of the other factors, without the images that "
            "lacked one, and averaged over them with Mantel-Haenszel weights."
        )
    sentences += list_label_notes(results)
    if results.score_type is ScoreType.BINARY and not results.has_repeated_people:
        group_interval = "Jeffreys interval"
    elif results.score_type is ScoreType.BINARY:
        group_interval = "interval (Jeffreys', or where a person's scores differed a skewness-corrected t interval)"
    else:
        group_interval = "skewness-corrected t interval"
    sentences.append(
        f"Each group had its own variance and {group_interval}, and these were combined by the method of variance "
        "estimates recovery (Zou and Donner, 2008). A gap was taken as established if its simultaneous 95% interval, "
        "over all the contrasts (Bonferroni), excluded zero."
    )
    if (results.contrasts["adjusted_for"] == COLOUR).any():
        colours = join_with_and(get_colour_covariates(results.labelled))
        sentences.append(f"The gaps were also adjusted for the image's mean {colours}, with a spline in brightness.")
    return sentences


def _describe_regressions(results: AuditResults, provenance: dict[str, Any]) -> list[str]:
    sentences = []
    for fit in results.fits:
        chain_count, draw_count = fit.diverging.shape
        predictors = join_with_and([format_column_name(predictor) for predictor in fit.predictors])
        equation = (
            "3 of Grissom et al. (2024)"
            if fit.model == "colour"
            else "4 of Grissom et al. (2024), with centred predictors"
        )
        convergence_note = "" if fit.converged else ", which did not converge"
        sentences.append(
            f"Score was regressed on {predictors} ({format_sample_size(results, fit.row_count)}) with the priors of "
            f"equation {equation}, in {chain_count} chains of {draw_count:,} draws{convergence_note}."
        )
    options = provenance["options"]
    prior_scale = "standardised data" if options["priors"] == "scaled" else "the data in their own units"
    sentences.append(
        f"The models were written in PyMC, and their priors applied to {prior_scale}. "
        "The weights were integrated out, the scales sampled by NUTS after "
        f"{WARM_UP_COUNT:,} warm-up draws (nutpie {provenance['versions']['nutpie']}, seed {options['seed']}), and the "
        "weights then drawn exactly."
    )
    return sentences


def _describe_trees(trees: RegressionTrees, units: str) -> str:
    factors = join_with_and([format_column_name(factor) for factor in trees.balanced_by])
    group_names = format_truncated_list([format_cell_label(cell) for cell in trees.cells], MAX_LISTED_GROUPS)
    return (
        f"Two regression trees of depth {MAX_TREE_DEPTH} were each grown on {trees.images_per_group} {units} sampled "
        f"from each of the {len(trees.cells)} groups by {factors} that had {MIN_GROUP_SIZE} or more ({group_names})."
    )
