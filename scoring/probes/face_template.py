"""The landmarks of a schematic face, on which the probed regions are drawn."""

import numpy as np


def build_template_landmarks(side_length: float) -> np.ndarray:
    """Return (x, y) points of shape (68, 2), in dlib's order, for a square image of `side_length` pixels."""

    def trace_arc(x: float, y: float, x_radius: float, y_radius: float, degrees: np.ndarray) -> np.ndarray:
        angles = np.radians(degrees)
        return np.column_stack([x - x_radius * np.cos(angles), y - y_radius * np.sin(angles)])

    # The unit is the distance between the eyes, and the origin is their midpoint.
    parts = [
        trace_arc(0, 0.05, 1.1, 1.75, np.linspace(0, -180, 17)),
        *(trace_arc(x, -0.2, 0.36, 0.14, np.linspace(20, 160, 5)) for x in (-0.52, 0.52)),
        np.column_stack([np.zeros(4), np.linspace(0, 0.58, 4)]),
        trace_arc(0, 0.68, 0.21, 0.07, np.linspace(0, -180, 5)),
        *(trace_arc(x, 0, 0.2, 0.09, np.arange(0, 360, 60)) for x in (-0.5, 0.5)),
        trace_arc(0, 1.15, 0.4, 0.14, np.arange(0, 360, 30)),
        trace_arc(0, 1.15, 0.32, 0.02, np.arange(0, 360, 45)),
    ]
    return (np.vstack(parts) / 4.6 + [0.5, 0.47]) * side_length
