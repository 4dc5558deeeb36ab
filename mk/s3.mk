# The S3 endpoint's clients, peers and real origin, from conda-forge. They go
# into .tools/, where bench/harness/tools.py finds them.
DUCKDB_HTTPFS := .tools/duckdb-httpfs/.installed
S3_TOOLS := .tools/s3/.installed

# Without micromamba nothing is installed, and what needs these tools skips, saying so.
define conda_install
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge $(1) && touch $@; \
	else \
		echo "micromamba is absent, so these are not installed: $(1)" >&2; \
	fi
endef

.PHONY: duckdb-httpfs s3-tools
duckdb-httpfs: $(DUCKDB_HTTPFS) ## Install DuckDB with its httpfs extension
s3-tools: $(DUCKDB_HTTPFS) $(S3_TOOLS) ## Install that, rclone, SeaweedFS and nginx
bench: s3-tools

# An extension loads only into the very build that it was made for, so this
# DuckDB has a Python of its own.
$(DUCKDB_HTTPFS):
	$(call conda_install,duckdb-extension-httpfs=1.5.1 python-duckdb=1.5.1)

$(S3_TOOLS):
	$(call conda_install,rclone=1.73.3 seaweedfs=4.18 nginx=1.31.1)
