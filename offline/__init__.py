"""Work on recordings: read, audit, calibrate and replay."""
