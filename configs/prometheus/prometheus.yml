# A starting point: list each robot's `--metrics` address under `targets`.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: steadyhand
    static_configs:
      - targets: ["127.0.0.1:9587"]
