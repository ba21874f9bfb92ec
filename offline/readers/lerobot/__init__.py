"""Reads LeRobot datasets with pyarrow and PyAV, and checks their structure."""
