"""Prices in: files, folders, Yahoo Finance and pandas objects, as one checked frame."""
