"""One file per part of a method, with its settings. Each is found by its `name`.

Reading a settings file imports them all, and that must stay quick, so none imports torch at its top.
"""
