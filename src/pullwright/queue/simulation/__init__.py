"""Drives the queue's own state machine with given arrivals and a model of CI, to compare settings."""
