"""The stored values of `LabelSource`, for code that must not import Django."""

PERCEIVED = "perceived"
SELF_REPORTED = "self-reported"
UNSPECIFIED = "unspecified"
