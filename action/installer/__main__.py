"""The Action's installer. It uses only the standard library, and `action/install` starts it."""

import sys

# Before any other import, since an older Python cannot read the other modules.
if sys.version_info < (3, 11):  # noqa: UP036
    print("::error::Pullwright needs Python 3.11 or newer. Add a setup-python step before it.")
    sys.exit(2)

from steps import main

sys.exit(main(sys.argv[1:]))
