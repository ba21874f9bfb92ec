"""What is usual for one camera, as stored in a profile."""

from typing import Annotated

from pydantic import Field

from steadyhand.traits import Traits


class Reference(Traits):
    """What a camera showed in one episode, for `preflight`."""

    sample: int
    """Which of the fitted episodes it is from."""
    picture: str = Field(pattern=r"^[A-Za-z0-9+/]{1024}$")
    """32 by 24 grey levels, in base64."""
    pose: dict[str, float] | None = None
    """Each joint's reading, for an episode's first frame. None: the median of the episode."""


class CameraTraits(Traits):
    """Fitted by `fit_camera`. Grey levels run from 0 to 255, and spreads are of natural logs."""

    sharpness: float | None = Field(default=None, gt=0)
    """The variance of the Laplacian at rest. None: no frame was clear enough to fit anything."""
    slope: float = Field(default=0.0, le=0)
    """Of log sharpness on log speed."""
    sharpness_spread: float = Field(default=0.0, ge=0)
    """About that line."""
    fineness: float = Field(default=1.0, gt=0)
    """Sharpness over the same measure of the thumbnail: high for a crisp picture of any scene."""
    brightness: float = Field(default=128.0, ge=0, le=255)
    brightness_spread: float = Field(default=0.0, ge=0)
    dark: float = Field(default=0.0, ge=0, le=1)
    """The share of the picture that is black."""
    bright: float = Field(default=0.0, ge=0, le=1)
    """The share that is blown out."""
    moves: bool = False
    """Whether it is carried, on a wrist or a head."""
    stutters: bool = False
    """Whether it often stalls for a tenth of a second or more."""
    lag_s: float | None = Field(default=None, ge=0)
    """How far the picture trails the joints, where it follows them clearly enough to tell."""
    follows: tuple[Annotated[int, Field(ge=0)], ...] = ()
    """The columns of the joints whose motion shows in the picture."""
    views: tuple[Reference, ...] = Field(default=(), max_length=64)
