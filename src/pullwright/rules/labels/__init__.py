"""Works out which labels and assignees the rules add and remove."""
