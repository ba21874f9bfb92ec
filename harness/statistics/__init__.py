"""Tests and intervals for success rates. Nothing here knows of plans, logs or robots."""
