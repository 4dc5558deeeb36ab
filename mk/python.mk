MYPY_PATHS += python/cached
