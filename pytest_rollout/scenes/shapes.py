"""Objects as MJCF text, made of convex primitives so that no mesh needs decomposing."""

import hashlib
import math
from pathlib import Path

from pytest_rollout.scenes.franka import TABLE_TOP

Shape = str | Path
"""The MJCF text of one free body, or a mesh file."""
Colour = tuple[float, float, float]
DENSITY = 300


def shape_digest(shape: Shape) -> str:
    content = shape.read_bytes() if isinstance(shape, Path) else shape.encode()
    return hashlib.sha256(content).hexdigest()[:16]


def box(size: tuple[float, float, float], colour: Colour) -> Shape:
    x, y, z = size
    return _model(colour, f'<geom type="box" size="{x / 2} {y / 2} {z / 2}"/>')


def ball(diameter: float, colour: Colour) -> Shape:
    return _model(colour, f'<geom type="sphere" size="{diameter / 2}"/>')


def mark(x: float, y: float, radius: float, colour: Colour) -> str:
    """Scenery: a spot painted on the table."""
    red, green, blue = colour
    return (
        f'<mujoco><worldbody><body name="mark" pos="{x} {y} {TABLE_TOP}">'
        f'<geom type="cylinder" size="{radius} 0.0005" rgba="{red} {green} {blue} 1" '
        'contype="0" conaffinity="0"/></body></worldbody></mujoco>'
    )


def _model(colour: Colour, *geoms: str) -> str:
    red, green, blue = colour
    return (
        '<mujoco><compiler angle="radian" eulerseq="zyx"/>'
        f'<default><geom density="{DENSITY}" friction="1" rgba="{red} {green} {blue} 1"/></default>'
        f'<worldbody><body name="body"><freejoint/>{"".join(geoms)}</body></worldbody></mujoco>'
    )


def _capsule(radius: float, start: tuple[float, float], end: tuple[float, float]) -> str:
    ends = f"{start[0]} {start[1]} 0 {end[0]} {end[1]} 0"
    return f'<geom type="capsule" size="{radius}" fromto="{ends}"/>'


def _bowl_wall(angle: float) -> str:
    x, y = 0.0625 * math.cos(angle), 0.0625 * math.sin(angle)
    return (
        f'<geom type="box" size="0.002 0.021 0.03" pos="{x:.6f} {y:.6f} 0.0283" '
        f'euler="{angle:.6f} 0.545 0"/>'
    )


BANANA = _model(
    (0.93, 0.80, 0.16),
    _capsule(0.018, (-0.081, 0.025), (-0.03, -0.008)),
    _capsule(0.018, (-0.03, -0.008), (0.03, -0.008)),
    _capsule(0.018, (0.03, -0.008), (0.081, 0.025)),
)
LEMON = _model((0.70, 0.90, 0.20), _capsule(0.0265, (-0.0035, 0), (0.0035, 0)))
PLUM = _model((0.42, 0.12, 0.38), _capsule(0.0265, (-0.0015, 0), (0.0015, 0)))
BOWL = _model(
    (0.75, 0.16, 0.14),
    '<geom type="cylinder" size="0.05 0.003" pos="0 0 0.003"/>',
    *(_bowl_wall(2 * math.pi * side / 12) for side in range(12)),
)
