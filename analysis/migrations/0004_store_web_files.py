"""Derive the files that requests read from the report.html and bundle.zip of each existing report.

Those reports marked their faces with HTML comments, and their drill-down links with the attribute `data-images`.
No existing file changes, so this is safe to repeat. It imports no application code, which may change later.
"""

import io
import json
import logging
import re
import zipfile
import zlib

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import migrations

logger = logging.getLogger(__name__)

LINK_ATTRIBUTES = b'target="_top" title="See these images" href="../images/?'
FACES_PATTERN = re.compile(rb"<!--faces-->.*?<!--/faces-->", re.DOTALL)
# The apostrophe that keeps a spreadsheet from running a CSV cell as a formula.
FORMULA_ESCAPE_PATTERN = re.compile(r"^'(?=[=+\-@\t\r])")


def unescape_formula(text):
    return FORMULA_ESCAPE_PATTERN.sub("", text)


def convert_analysed_table(bundle):
    """Return the bundle's audit_table.csv as Parquet, with the column types of its manifest."""
    import pandas as pd

    with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        table = pd.read_csv(archive.open("audit_table.csv"), dtype="str", keep_default_na=False, na_values="")
    table = table.rename(columns=unescape_formula).astype(dict.fromkeys(manifest["number_columns"], float))
    for column in manifest["text_columns"]:
        table[column] = table[column].map(unescape_formula, na_action="ignore").astype("str")
    return table.set_index("image").to_parquet()


def read_stored_file(name):
    with default_storage.open(name) as file:
        return file.read()


def derive_html_files(html):
    return {
        "interactive.html": html.replace(b'data-images="', LINK_ATTRIBUTES),
        "without_faces.html": FACES_PATTERN.sub(b"", html),
    }


def derive_table_file(bundle):
    return {"analysed_table.parquet": convert_analysed_table(bundle)}


def store_web_files(apps, schema_editor):
    reports = apps.get_model("analysis", "Report").objects.filter(summary__isnull=False)
    for report_id, project_id in list(reports.values_list("pk", "job__project_id")):
        directory = f"projects/{project_id}/reports/{report_id}"
        for source_name, derive_files in (("report.html", derive_html_files), ("bundle.zip", derive_table_file)):
            try:
                files = derive_files(read_stored_file(f"{directory}/{source_name}"))
            except (FileNotFoundError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
                # A missing or damaged file must not block the upgrade, or the report's other file.
                logger.warning("The %s of report %s is missing or damaged: %r", source_name, report_id, error)
                continue
            for name, content in files.items():
                default_storage.save(f"{directory}/web/{name}", ContentFile(content))


class Migration(migrations.Migration):
    # Only files are written, so a transaction would lock the database for nothing.
    atomic = False
    dependencies = [("analysis", "0003_rename_probe_run")]
    operations = [migrations.RunPython(store_web_files, migrations.RunPython.noop)]
