"""Draws episodes from their stored states into an MP4, with one row of panels for each arm."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pytest_rollout.engine.clock import Clock
from pytest_rollout.engine.diagnosis import fps_of
from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.randomness import borrowed_streams
from pytest_rollout.records.store import replacing
from pytest_rollout.scenes.base import Array, Film, Scene

TAIL_SECONDS = 0.8
STILL = 1e-4
"""Metres or radians. A state this near to the last one drawn would give the same pixels."""
RUNNING, SUCCEEDED, FAILED = (32, 36, 44), (18, 104, 56), (150, 32, 32)


@dataclass(frozen=True)
class Quality:
    height: int
    """Of one panel, in pixels."""
    shadows: bool
    fps: float = math.inf
    """Never above the policy's own rate."""
    most_frames: float = math.inf
    """A longer episode gets a lower frame rate, and still plays in real time."""


PREVIEW = Quality(height=144, shadows=False, fps=4, most_frames=60)
FULL = Quality(height=360, shadows=True)


@dataclass(frozen=True)
class Take:
    """One arm's episode."""

    states: Array
    """As in `Episode.states`."""
    fps: float
    ending: str
    last_action: Array | None = None
    """Held during the tail. Without it, the tail shows the last state."""
    name: str = ""
    miss: str | None = None
    """How it failed, where more is known than its ending."""

    @classmethod
    def of(cls, episode: Episode, name: str = "") -> Self:
        last_action = episode.actions[-1] if episode.steps else None
        return cls(episode.states, fps_of(episode), episode.ending, last_action, name)

    @property
    def seconds(self) -> float:
        return (len(self.states) - 2) / self.fps

    @property
    def tail(self) -> float:
        return TAIL_SECONDS if self.ending == "success" else 0.0


def draw_clip(
    path: Path, scene: Scene, seed: int, takes: Sequence[Take], quality: Quality = PREVIEW
) -> None:
    """Write `takes` of one seed in step, each under the one before. The file appears only whole."""
    with needs_extra("video"):
        import imageio_ffmpeg

    imageio_ffmpeg.get_ffmpeg_exe()  # Fail before the scene is built.
    seconds = max(take.seconds + take.tail for take in takes)
    rate = min(quality.fps, max(take.fps for take in takes), quality.most_frames / (seconds or 1))
    rate = max(round(rate, 2), 0.01)  # ffmpeg is told no more digits than these.
    times = (np.arange(math.ceil(round(seconds * rate, 6)) + 1) / rate).tolist()
    scene = scene.for_seed(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Starting Genesis seeds the global streams.
    with borrowed_streams(), replacing(path) as partial:
        film = scene.film(quality.height, quality.shadows)
        film.load(scene, seed)
        rows = [_row(film, scene, seed, take, times) for take in takes]
        frames = (_even(np.vstack(parts)) for parts in zip(*rows, strict=True))
        first = next(frames)
        writer = imageio_ffmpeg.write_frames(
            str(partial.absolute()),
            first.shape[1::-1],
            fps=rate,
            codec="libx264",
            pix_fmt_out="yuv420p",
            quality=6,
            macro_block_size=2,
            ffmpeg_log_level="error",
            output_params=["-f", "mp4", "-movflags", "+faststart", "-preset", "veryfast"],
        )
        writer.send(None)
        try:
            for frame in chain([first], frames):
                writer.send(frame)
        finally:
            writer.close()
        # imageio-ffmpeg does not look at ffmpeg's exit code.
        if imageio_ffmpeg.count_frames_and_secs(partial.absolute())[0] != len(times):
            raise SetupError(f"ffmpeg did not finish {path}. Check that the disk has room.")


def _row(film: Film, scene: Scene, seed: int, take: Take, times: list[float]) -> Iterator[Array]:
    states, hz = take.states[1:], scene.interface.control_hz
    solved = map(film.is_solved, states)
    streaks = list(accumulate(solved, lambda streak, now: (streak + 1) * now, initial=0))[1:]
    needed = Clock.of(scene, take.fps).dwell_checks
    tail = states[-1:]
    if take.tail and take.last_action is not None:
        held = film.hold(states[-1], take.last_action, math.ceil(take.tail * hz))
        tail = np.vstack([tail, held])
    drawn, strip = None, None
    for time in times:
        step = min(int(time * take.fps + 1e-6), len(states) - 1)
        past_end = max(round((time - take.seconds) * hz), 0)
        state = tail[min(past_end, len(tail) - 1)] if past_end else states[step]
        if strip is None or np.abs(state - drawn).max() > STILL:
            drawn, strip = state, _strip(film.panels(state))
        clock = f"{step / take.fps:.1f} s"
        parts = [take.name, f"seed {seed}", clock, f"dwell {streaks[step]}/{needed}"]
        colour = RUNNING
        if step == len(states) - 1:
            colour = SUCCEEDED if take.ending == "success" and not take.miss else FAILED
            parts += [take.miss or take.ending.replace("_", " ")]
            parts += ["(tail, not scored)" if take.tail and past_end else ""]
        yield np.vstack([_caption("    ".join(filter(None, parts)), colour, strip), strip])


def _strip(panels: Mapping[str, Array]) -> Array:
    if all((panel == panel[0, 0]).all() for panel in panels.values()):
        raise SetupError("Every camera gave a blank frame. Check the OpenGL driver.")
    images = [Image.fromarray(panel) for panel in panels.values()]
    for name, image in zip(panels, images, strict=True):
        font = _font(image.height // 15)
        ImageDraw.Draw(image).text((4, 2), name, "white", font, stroke_width=1, stroke_fill="black")
    return np.hstack([np.asarray(image) for image in images])


def _caption(text: str, colour: tuple[int, int, int], strip: Array) -> Array:
    height, width, _ = strip.shape
    image = Image.new("RGB", (width, height // 7), colour)
    font = _font(min(height // 10, width // 45))
    ImageDraw.Draw(image).text((6, image.height / 2), text, "white", font, anchor="lm")
    return np.asarray(image)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(max(size, 8))


def _even(frame: Array) -> Array:
    """yuv420p halves the colour planes."""
    height, width, _ = frame.shape
    return np.ascontiguousarray(np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge"))
