"""A runner for the Action's installer, and a package index on loopback."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support import ROOT, write

UV = Path(shutil.which("uv") or Path(sys.executable).with_name("uv"))
# The modules that the installer imports in order to compile them.
LIBRARIES = "httpx2 httpcore2 truststore yaml jinja2/sandbox jinja2/meta"
OWN_MODULES = "__init__ cli/main cli/run forge/github/client forge/gitea/client"
# Stands in for Pullwright, and reports what it was given.
PROGRAM = """
    import json, os, sys
    from importlib.metadata import version
    import widget

    key = os.environ.get("PULLWRIGHT_SIGNING_KEY_FILE")
    print(json.dumps({
        "widget": widget.VERSION,
        "version": version("pullwright"),
        "arguments": sys.argv[1:],
        "variables": dict(os.environ),
        "home": sys.path[0],
        "key": key and [open(key, newline="").read(), os.stat(key).st_mode & 0o777],
    }))
    sys.exit(int(os.environ.get("STATUS", 0)))
"""


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


class Index(ThreadingHTTPServer):
    """Serves wheels under /simple/, and records the client and the path of each request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site = f"http://127.0.0.1:{self.server_port}"
        self.wheels = {}
        self.requests = []
        self.refused_client = None
        self.authorization = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, version, files):
        stem = f"{normalised(name).replace('-', '_')}-{version}"
        files = files | {
            f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        record = f"{stem}.dist-info/RECORD"
        files[record] = "".join(f"{path},,\n" for path in [*files, record])
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as wheel:
            for path, data in files.items():
                entry = zipfile.ZipInfo(path)
                entry.external_attr = 0o100755 << 16
                wheel.writestr(entry, data)
        self.wheels[f"{stem}-py3-none-any.whl"] = content.getvalue()

    def add_widget(self, version):
        empty = {f"{module}.py": "" for module in LIBRARIES.split()}
        self.add("widget", version, empty | {"widget.py": f"VERSION = {version!r}\n"})

    def add_uv(self, script):
        self.add("uv", "1.0", {"uv-1.0.data/scripts/uv": f"#!/usr/bin/env bash\n{script}\n"})

    def clients_for(self, name):
        """The client of each request for a package's list of files."""
        return [client for client, path in self.requests if path == f"/simple/{name}/"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        client = self.headers["User-Agent"].split("/")[0]
        if self.headers["Authorization"] != index.authorization:
            return self.send_error(401)
        index.requests.append((client, self.path))
        folder, _, name = self.path.strip("/").partition("/")
        files = [file for file in index.wheels if normalised(file.split("-")[0]) == name]
        if folder == "simple" and files and client != index.refused_client:
            body = "".join(f'<a href="/files/{file}">{file}</a>' for file in files).encode()
        elif folder == "files" and name in index.wheels:
            body = index.wheels[name]
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if folder == "simple" else "application/zip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)
        return None

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


class Runner:
    """A machine with a checkout of the Action, in which a small program and one package stand in for ours."""

    def __init__(self, folder, index):
        self.index = index
        self.checkout = folder / "the action"
        self.temp = folder / "temp"
        self.cache = folder / "tools/pullwright-action"
        self.temp.mkdir()
        shutil.copytree(ROOT / "action", self.checkout / "action")
        write(self.checkout / "action/packages.txt", "widget\n")
        write(self.checkout / "constraints.txt", "uv==1.0\nWidget==1.0\n")
        write(self.checkout / "pyproject.toml", '[project]\nversion = "3.4"\n')
        write(self.checkout / "src/pullwright/__main__.py", PROGRAM)
        for module in OWN_MODULES.split():
            write(self.checkout / f"src/pullwright/{module}.py", "")
        self.variables = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{index.site}/simple",
            # Whatever goes wrong, no request leaves the machine.
            "https_proxy": index.site,
            "RUNNER_TEMP": str(self.temp),
            "RUNNER_TOOL_CACHE": str(self.cache.parent),
            "GITHUB_SERVER_URL": index.site,
            "GITHUB_EVENT_PATH": "event.json",
            "PULLWRIGHT_TOKEN": "secret-token",
        }

    def start(self, script, *arguments, **variables):
        """Starts one of the Action's scripts. A variable that is None is left out."""
        variables = {name: value for name, value in (self.variables | variables).items() if value is not None}
        command = ["bash", self.checkout / "action" / script, *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
        return subprocess.Popen(command, env=variables, **options)

    def call(self, script, *arguments, status=0, **variables):
        return output_of(self.start(script, *arguments, **variables), status)

    def run(self, status=0, **variables):
        """Calls the entry point, and returns the program's report with all of the output."""
        return report_in(self.call("run", status=status, **variables))

    def plan(self, **variables):
        outputs = write(self.temp.with_name("outputs"), "")
        self.call("install", "plan", GITHUB_OUTPUT=str(outputs), **variables)
        return dict(line.split("=", 1) for line in outputs.read_text().splitlines())


def output_of(process, status=0):
    output = process.communicate()[0]
    assert process.returncode == status, output
    assert "Traceback" not in output
    return output


def report_in(output):
    (line,) = [line for line in output.splitlines() if line.startswith("{")]
    return json.loads(line) | {"output": output}
