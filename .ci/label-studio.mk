# A real Label Studio, and Datumaro as an independent reader of CVAT's files. Neither is in CI.
# test-label-studio needs `chromium`, util-linux and iproute2.

.venv-label-studio/installed: PACKAGE := label-studio==1.23.2
.venv-datumaro/installed: PACKAGE := datumaro==1.13.12
.venv-label-studio/installed .venv-datumaro/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing -p $(PYTHON312) $(@D)
	$(BIN)/uv pip install --quiet -p $(@D)/bin/python $(PACKAGE)
	touch $@

# Label Studio reports usage and looks for updates, so it gets a network with only a loopback.
.PHONY: test-label-studio test-cvat
test-label-studio: .venv/dev-installed .venv-label-studio/installed
	unshare $(if $(filter 0,$(shell id -u)),,--map-root-user) -n -p -f --kill-child --mount-proc \
		sh -c 'ip link set lo up && $(BIN)/python -m pytest tests/label_tools/test_label_studio.py'

test-cvat: .venv/installed .venv-datumaro/installed
	$(BIN)/python -m pytest tests/label_tools/test_datumaro.py
