"""The typical Cityscapes camera, on a car whose pitch and heading vary a little."""

from dataclasses import dataclass
from typing import Any

import numpy as np

FULL_SIZE = (2048, 1024)
FOCAL, CENTRE = (2262.5, 2265.3), (1097.0, 513.1)
"""These are in pixels at `FULL_SIZE`."""
HEIGHT_METRES = 1.22
PITCH_RADIANS = 0.038
NEAR_METRES = 1.0


@dataclass(frozen=True)
class StreetCamera:
    pitch: float
    yaw: float
    bend: float
    """The street is planned straight, and seen shifted sideways by `bend * z**2`."""

    def drift(self, z: Any) -> Any:
        """Return how far to the right the street has moved at distance `z`."""
        return (self.yaw + self.bend * z) * z

    def project(self, points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Project (N, 3) points of the street to (N, 2) pixels."""
        z = np.maximum(points[:, 2], NEAR_METRES)
        below = HEIGHT_METRES - points[:, 1]
        cos, sin = np.cos(self.pitch), np.sin(self.pitch)
        flat = np.stack([points[:, 0] + self.drift(z), below * cos - z * sin], axis=1)
        pixels = flat / (z * cos + below * sin)[:, None] * FOCAL + CENTRE
        return pixels * np.divide(size, FULL_SIZE)

    def horizon(self, height: int) -> float:
        return (CENTRE[1] - FOCAL[1] * np.tan(self.pitch)) * height / FULL_SIZE[1]

    def calibration(self) -> dict[str, dict[str, float]]:
        """Return the content of a `camera.json`, which is for `FULL_SIZE` at any frame size."""
        (fx, fy), (u0, v0) = FOCAL, CENTRE
        pose = {"pitch": self.pitch, "roll": 0.0, "yaw": 0.0, "x": 1.7, "y": 0.1}
        return {
            "extrinsic": {"baseline": 0.21, **pose, "z": HEIGHT_METRES},
            "intrinsic": {"fx": fx, "fy": fy, "u0": u0, "v0": v0},
        }
