"""A simulated two-arm robot with cameras, and the demo that streams it to a monitor."""
