"""The names of the files that are stored beside a report to serve requests. `Report.files` does not list them."""

# report.html with drill-down links, which the admin shows.
INTERACTIVE_HTML = "web/interactive.html"
HTML_WITHOUT_FACES = "web/without_faces.html"
# The analysed columns of the audit table, indexed by image path.
ANALYSED_TABLE = "web/analysed_table.parquet"
# The URL of the view `report_image_list`, relative to that of `report_document`. Stored reports contain it.
DRILLDOWN_URL = "../images/"
# The figures that show face images. With several outcomes, their names have a prefix.
FACE_FIGURES = ("extreme_faces", "probe_faces")


def is_face_figure(name: str) -> bool:
    """Return whether the published file `name` belongs to one of `FACE_FIGURES`."""
    return name.startswith("figures/") and name.rpartition(".")[0].endswith(FACE_FIGURES)
