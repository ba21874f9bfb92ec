"""What is usual for one camera, as stored in a profile."""

from pydantic import BaseModel, ConfigDict


class CameraTraits(BaseModel):
    """Fitted by `fit_camera`. Grey levels run from 0 to 255."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sharpness: float = 0.0
    brightness: float = 0.0
