"""Each source has a module or a folder here, and `base` says what a builder is.

`scene` is the engine that edits streets, and `files`, `holdout` and `npy` serve several sources.
A new source gets its function in `timdata/build/sources.py`, exported in `timdata/__init__.pyi`,
and its command in `timdata/cli/build.py`.
"""
