from analysis.report.collection_text import describe_collection

STUDY = {"name": "A", "design": "per_face", "exposure_ms": None, "early_stopping": False, "language": "en"}


def test_describe_collection_with_default_study_names_design_and_no_translation():
    assert describe_collection({"pooled_from": [], "studies": [STUDY]}) == [
        "In the rating study, raters were asked every question about one face before the next; viewing time was not "
        "limited."
    ]


def test_describe_collection_with_pooled_studies_attributes_translation_and_exposure_to_one():
    translated_study = STUDY | {"name": "B", "design": "blocked", "exposure_ms": 1500, "language": "de"}
    *_, design, language = describe_collection({"pooled_from": ["A", "B"], "studies": [STUDY, translated_study]})
    assert design.startswith("In “B”, raters answered one question at a time") and design.endswith("for 1,500 ms.")
    assert "German" in language and "model-made translation" in language
