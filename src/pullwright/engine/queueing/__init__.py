"""The merge queue's executor: it reads the forge for the machine, and carries out the machine's effects."""
