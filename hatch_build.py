"""Bundles the editor's script when a wheel or an editable install is built. Without it the editor is a text area."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATIC = "src/pullwright/web/static"
SCRIPT, LICENCES = f"{STATIC}/editor.js", f"{STATIC}/editor-licences.txt"
SECONDS_FOR_A_STEP = 180


class EditorHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if os.environ.get("PULLWRIGHT_WITHOUT_EDITOR") == "1":
            return
        try:
            bundle(Path(self.root))
        except (OSError, subprocess.SubprocessError) as error:
            self.app.display_warning(f"The editor will be a plain text area, since npm did not bundle it: {error}")
        else:
            build_data["artifacts"] += [f"/{SCRIPT}", f"/{LICENCES}"]


def bundle(root):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        shutil.copy(root / "package.json", work)
        shutil.copytree(root / "editor", work / "editor")
        for step in (["install", "--ignore-scripts", "--no-audit", "--no-fund"], ["run", "build"]):
            subprocess.run([shutil.which("npm") or "npm", *step], cwd=work, check=True, timeout=SECONDS_FOR_A_STEP)
        shutil.copy(work / SCRIPT, root / SCRIPT)
        # The bundle is a copy of these libraries, so their licences go with it.
        modules = work / "node_modules"
        found = sorted([*modules.glob("*/LICENSE"), *modules.glob("@*/*/LICENSE")])
        texts = (f"{path.parent.relative_to(modules).as_posix()}\n\n{path.read_text('utf-8')}" for path in found)
        (root / LICENCES).write_text("\n\n".join(texts), "utf-8")
