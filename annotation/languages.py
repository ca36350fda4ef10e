"""The languages of the rater's pages."""

SOURCE_LANGUAGE = "en"
# {Django language code: English name}. Each but the source language has a catalogue in annotation/locale.
LANGUAGE_NAMES = {
    SOURCE_LANGUAGE: "English",
    "es": "Spanish",
    "pt-br": "Brazilian Portuguese",
    "fr": "French",
    "de": "German",
    "ja": "Japanese",
    "zh-hans": "Simplified Chinese",
}
