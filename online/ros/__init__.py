"""ROS messages as records, with no ROS install: shared by bags and live topics."""
