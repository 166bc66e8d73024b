"""Prices in: files, folders, Yahoo Finance and pandas objects, as one checked frame.

There is one mechanism, and no list of vendors. `files` makes a grid of cells, `header` finds the table of `columns` in
it, `layout` says which are whose prices, `extract` reads them, and `sources` runs the checks.
"""
