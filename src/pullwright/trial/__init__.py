"""`pullwright doctor --trial`: tries Pullwright on a real forge, in a scratch repository. `runner.py` is the start."""
