"""Writes a first rule file for `pullwright init`, from a labeler file or from the repository's layout."""
