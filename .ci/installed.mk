# Steadyhand as users install it, away from the checkout. It tests the last commit.
PYTHON310 ?= $(firstword $(wildcard $(HOME)/.pyenv/versions/3.10*/bin/python3.10) python3.10)

.PHONY: test-installed
test-installed: .venv/installed
	PYTHON310=$(PYTHON310) PYTHON312=$(PYTHON312) PYTHONDONTWRITEBYTECODE= \
		$(BIN)/python -m pytest tests/installed/test_*.py
