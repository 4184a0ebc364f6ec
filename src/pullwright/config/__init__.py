"""Reads the files that users write: rule files (`rulefile`), their tests (`ruletests`) and facts (`facts`)."""
