"""Works out which labels and assignees the rules come to."""
