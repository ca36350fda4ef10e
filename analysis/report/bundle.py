"""The replication bundle: a ZIP with the data to recompute a report's gaps and models, and no data about raters."""

import hashlib
import io
import json
import tempfile
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from analysis.options import AnalysisOptions, get_option_default
from analysis.report.stored_summary import get_outcome_summary, read_outcomes
from faceaudit.exceptions import InputError
from faceaudit.lib.archives import CORRUPT_ZIP_ERRORS, read_zip_entry
from faceaudit.tables.writers.csv import deserialize_csv, serialize_csv
from scoring.backends.base import DEFAULT_OUTCOME

BUNDLE_FORMAT = 4
# The format of release 0.1.0, the oldest that is read. It has one outcome, and its tables have no `outcome` column.
SINGLE_OUTCOME_FORMAT = 2
MAX_MEMBER_BYTES = 500 * 10**6
# The columns that identify a row of gaps.csv and of posteriors.csv, within one outcome.
GAP_KEYS = ["factor", "level", "baseline", "adjusted_for"]
POSTERIOR_KEYS = ["model", "parameter"]
REQUIRED_MEMBERS = ("audit_table.csv", "summary.json", "posteriors.csv", "gaps.csv")
# Only in the bundle of a report that compares two sets.
OPTIONAL_MEMBERS = ("set_comparison.csv", "set_images.csv")
# In a netCDF file of posterior draws, these name the dimensions and the current group.
RESERVED_VARIABLE_NAMES = ("chain", "draw", ".")


class Bundle(NamedTuple):
    # The analysed columns, indexed by image path.
    table: pd.DataFrame
    summary: dict[str, Any]
    posteriors: pd.DataFrame
    gaps: pd.DataFrame
    # {name: content} of those of `OPTIONAL_MEMBERS` that it has.
    optional_members: dict[str, bytes]
    # If not, its gaps are from a hierarchical model that faceaudit no longer has.
    has_current_gaps: bool


def write_bundle(
    table: pd.DataFrame, fits: Mapping[str, Any], files: Mapping[str, bytes], extra_names: Collection[str]
) -> bytes:
    """Return the content of bundle.zip.

    `table` must have only the analysed columns, since other metadata could identify people. `fits` maps a file name
    stem to a `RegressionFit`. Of the report's `files`, the bundle takes `REQUIRED_MEMBERS` and `extra_names`.
    """
    members = {name: content for name, content in files.items() if name in (*REQUIRED_MEMBERS, *extra_names)}
    members["audit_table.csv"] = serialize_csv(table.reset_index())
    for stem, fit in fits.items():
        members[f"{stem}_posterior.nc"] = _serialize_draws(fit)
    number_columns = list(table.select_dtypes("number"))
    manifest = {
        "format": BUNDLE_FORMAT,
        "number_columns": number_columns,
        "text_columns": ["image", *(column for column in table if column not in number_columns)],
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in members.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", json.dumps(manifest, indent=2))
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_bundle(path: Path) -> Bundle:
    """Raises InputError if the file is not a bundle, is corrupt, has an unsupported format, or fails its checksums."""
    with path.open("rb") as file:
        try:
            return _parse_members(*_read_verified_members(file, path))
        except (*CORRUPT_ZIP_ERRORS, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a faceaudit replication bundle (bundle.zip), or is damaged: {error}"
            ) from None


def _parse_members(manifest: dict[str, Any], members: dict[str, bytes]) -> Bundle:
    def read_results(name: str, key_columns: list[str], number_columns: list[str]) -> pd.DataFrame:
        if manifest["format"] == SINGLE_OUTCOME_FORMAT:
            results = deserialize_csv(members[name], key_columns, number_columns).assign(outcome=DEFAULT_OUTCOME)
        else:
            results = deserialize_csv(members[name], [*key_columns, "outcome"], number_columns)
        return results.fillna(dict.fromkeys(key_columns, ""))

    table = deserialize_csv(members["audit_table.csv"], manifest["text_columns"], manifest["number_columns"])
    if table["image"].isna().any() or not table["image"].is_unique:
        raise ValueError("audit_table.csv has a missing or duplicate image")
    summary = json.loads(members["summary.json"])
    # Raises `UnicodeEncodeError` for a lone surrogate, which JSON can escape.
    json.dumps(summary, ensure_ascii=False).encode()
    _validate_summary(summary, manifest["number_columns"])
    return Bundle(
        table=table.set_index("image"),
        summary=summary,
        posteriors=read_results("posteriors.csv", POSTERIOR_KEYS, ["mean", "sd", "ess"]),
        gaps=read_results("gaps.csv", GAP_KEYS, ["mean", "hdi_low", "hdi_high"]),
        optional_members={name: members[name] for name in OPTIONAL_MEMBERS if name in members},
        has_current_gaps=manifest["format"] == BUNDLE_FORMAT,
    )


def _validate_summary(summary: Any, number_columns: Collection[str]) -> None:
    """Raise `ValueError`, or the error of a failed lookup, unless `summary` has every field that `reproduce` reads."""
    match summary:
        case {"caveats": {}, "counts": {}, "provenance": {"versions": {}, "options": dict(options)}}:
            _validate_options(options)
        case _:
            raise ValueError("summary.json lacks its caveats, counts or provenance")
    outcomes = read_outcomes(summary)
    if not outcomes:
        raise ValueError("summary.json lists no outcome")
    for outcome in outcomes:
        if outcome.column not in number_columns:
            raise ValueError(f"audit_table.csv has no column {outcome.column}")
        line = get_outcome_summary(summary, outcome.name)["line"]
        if line and not isinstance(line["slope"], float):
            raise ValueError(f"the slope in summary.json is {line['slope']!r}")


def _validate_options(options: dict[str, Any]) -> None:
    for name, value in options.items():
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        if type(value) is not type(get_option_default(name)) or not all(isinstance(item, str) for item in items):
            raise ValueError(f"the option {name} in summary.json is {value!r}")
    AnalysisOptions(**options)


def _serialize_draws(fit: Any) -> bytes:
    """Return the posterior draws of a `RegressionFit` as a netCDF file that ArviZ reads."""
    # The web process imports this module, and ArviZ imports matplotlib.
    import arviz

    draws = {}
    for name, values in fit.draws.items():
        # netCDF reads a slash in a variable's name as a group separator.
        variable_name = name.replace("/", "_")
        while variable_name in draws or variable_name in RESERVED_VARIABLE_NAMES:
            variable_name = f"table_{variable_name}"
        draws[variable_name] = values
    inference_data = arviz.from_dict({"posterior": draws, "sample_stats": {"diverging": fit.diverging}})
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "draws.nc")
        inference_data.to_netcdf(path, engine="h5netcdf")
        return path.read_bytes()


def _read_verified_members(file: IO[bytes], path: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the manifest, and {name: content} of `REQUIRED_MEMBERS` and of the `OPTIONAL_MEMBERS` it lists."""
    with zipfile.ZipFile(file) as archive:
        if any(member.file_size > MAX_MEMBER_BYTES for member in archive.infolist()):
            raise InputError(f"{path} contains a file over the limit of {MAX_MEMBER_BYTES // 10**6} MB.")
        manifest = json.loads(read_zip_entry(archive, archive.getinfo("manifest.json")))
        if manifest["format"] > BUNDLE_FORMAT:
            raise InputError(f"{path} has format {manifest['format']}, of a later faceaudit. Upgrade to read it.")
        if manifest["format"] < SINGLE_OUTCOME_FORMAT:
            raise InputError(f"{path} has format {manifest['format']}, which no release of faceaudit wrote.")
        names = [*REQUIRED_MEMBERS, *(name for name in OPTIONAL_MEMBERS if name in manifest["sha256"])]
        members = {name: read_zip_entry(archive, archive.getinfo(name)) for name in names}
    for name, content in members.items():
        if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
            raise InputError(f"{name} has been changed since {path} was created: its SHA-256 differs.")
    return manifest, members
