"""Alert rules and a Grafana board for the monitor's metrics."""
