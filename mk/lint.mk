GOLANGCI_VERSION := 2.12.2
GOLANGCI_HOME := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)
GOLANGCI := $(GOLANGCI_HOME)/bin/golangci-lint
# With -trimpath every checkout has the same cache keys, but cached findings hold absolute
# paths: a shared cache replays another checkout's findings, without their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-cache
MYPY_PATHS += bench

.PHONY: lint-go lint-python format-go format-python
lint: lint-go lint-python
format: format-go format-python

# The macOS packages are compiled only to be checked, which is quicker unoptimized.
lint-go: $(GOLANGCI)
	$(GO) vet ./...
	GOOS=darwin GOARCH=arm64 $(GO) vet -gcflags='all=-N -l -dwarf=false' ./...
	$(GOLANGCI) run

lint-python: $(VENV_READY)
	$(VENV_PYTHON) -m ruff check
	$(VENV_PYTHON) -m ruff format --check
	$(VENV_PYTHON) -m mypy $(MYPY_PATHS)

format-go:
	$(GO) fmt ./...

format-python: $(VENV_READY)
	$(VENV_PYTHON) -m ruff format

# conda-forge's build arrives in seconds; compiling the same version takes minutes.
$(GOLANGCI):
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(GOLANGCI_HOME) --channel conda-forge golangci-lint=$(GOLANGCI_VERSION); \
	else \
		GOBIN=$(@D) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION); \
	fi
