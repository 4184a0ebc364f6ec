"""Finds rules that load, but do not do what their author meant."""
