"""Turns an audit's findings into a clean LeRobot v3.0 dataset."""
