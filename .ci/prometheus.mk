# Debian's Prometheus, unpacked rather than installed, so that no service starts.
# Where apt is absent, give PROMETHEUS_BIN: a folder that holds `prometheus` and `promtool`.
PYTHON ?= .venv/bin/python
PROMETHEUS_DIR := build/prometheus
PROMETHEUS_BIN ?= $(PROMETHEUS_DIR)/usr/bin
PROMETHEUS_APT := -qq -o Dir::State::Lists=$(abspath $(PROMETHEUS_DIR))/lists -o Dir::Cache=$(abspath $(PROMETHEUS_DIR))/cache

$(PROMETHEUS_DIR)/usr/bin/promtool:
	rm -rf $(PROMETHEUS_DIR)
	mkdir -p $(PROMETHEUS_DIR)/lists/partial $(PROMETHEUS_DIR)/cache
	apt-get $(PROMETHEUS_APT) update
	cd $(PROMETHEUS_DIR) && apt-get $(PROMETHEUS_APT) download prometheus && dpkg-deb -x prometheus_*.deb .

.PHONY: test-prometheus
test-prometheus: .venv/installed $(PROMETHEUS_BIN)/promtool
	PATH="$(abspath $(PROMETHEUS_BIN)):$$PATH" $(PYTHON) -m pytest tests/prometheus/test_*.py
