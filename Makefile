PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test browser dicom-validator wheel

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[full]'
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[full,dev]'
	touch $@

demo: install
	$(BIN)/hilum demo

browser: .venv/installed-dev
	@command -v chromium >/dev/null || command -v chromium-browser >/dev/null || { \
	  if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; \
	  then apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq chromium; \
	  else $(BIN)/playwright install chromium; fi; }

# dciodvfy checks what `predict --dicom` writes. Its test is skipped where it cannot be installed.
dicom-validator:
	@command -v dciodvfy >/dev/null || { \
	  if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; \
	  then apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq dicom3tools; \
	  else echo "Install dicom3tools to check the DICOM results with dciodvfy."; fi; }

test: .venv/installed-dev browser dicom-validator
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# Builds the wheel, installs it with no extra into a clean environment, and runs the default commands there.
wheel:
	$(PYTHON) scripts/check_wheel.py
