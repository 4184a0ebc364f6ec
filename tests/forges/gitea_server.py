"""One real Gitea in a temporary folder, with a proxy in front that passes the product's requests through Traffic."""

import base64
import contextlib
import http.client
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2

from .driver import MAINTAINER, Refused
from .git import NO_COMMIT, Git
from .loopback import Reply, Server
from .tools import GITEA, DidNotStart
from .traffic import Traffic

PASSWORD = "only-for-tests"
HOOK = Path(__file__).with_name("gitea-hook.bash")
HOP_HEADERS = {"connection", "content-length", "date", "transfer-encoding"}

# Queues on disk poll with a back-off of seconds; those in memory, in batches of one, start at once.
# Idle connections are kept because each new one reads the database's whole schema.
# A page's stream of notifications never ends, and would hold one of the proxy's threads for good.
SETTINGS = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
MAX_IDLE_CONNS = 50
[repository]
ROOT = {home}/repositories
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = {hook_token}
PASSWORD_HASH_ALGO = pbkdf2$2$32
[queue]
TYPE = channel
BATCH_LENGTH = 1
LENGTH = 10000
[queue.push_update]
TYPE = immediate
[git.config]
core.fsync = none
maintenance.auto = false
receive.autogc = false
[ui.notification]
EVENT_SOURCE_UPDATE_TIME = -1
[indexer]
ISSUE_INDEXER_TYPE = db
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


def wait_until(condition, what, seconds=60):
    """Returns the first true result of `condition()`. The pauses grow, since asking slows down whoever is awaited."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.2)
    return result


def _password_header(login):
    """Gitea hashes a token 10,000 times at each request, half of all its own work. A password, here, twice."""
    return "Basic " + base64.b64encode(f"{login}:{PASSWORD}".encode()).decode()


class GiteaServer:
    def __init__(self):
        self.traffic = Traffic(self._forward)
        self._hook_token = secrets.token_hex(32)
        self._tokens = {}
        self._own_hooks = {}
        self._user_ids = {MAINTAINER: 1}
        self._logins_by_header = {}
        with contextlib.ExitStack() as stack:
            # Not pytest's folder: `nobody` cannot enter that.
            self.home = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="gitea-", ignore_cleanup_errors=True))
            )
            self.proxy = stack.enter_context(contextlib.closing(Server(self.traffic.answer)))
            with socket.create_server(("127.0.0.1", 0)) as free:
                self._port = free.getsockname()[1]
            direct = httpx2.Client(base_url=f"http://127.0.0.1:{self._port}", trust_env=False, timeout=120)
            self._client = stack.enter_context(direct)
            self._install()
            self._start(stack)
            self.close = stack.pop_all().close

    def _install(self):
        # Gitea refuses to run as root.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._run_as, self._binary = (), GITEA
        values = {"user": account.pw_name, "port": self._port, "url": self.proxy.url, "home": self.home}
        (self.home / "custom/conf").mkdir(parents=True)
        (self.home / "custom/conf/app.ini").write_text(SETTINGS.format(**values, hook_token=self._hook_token))
        if os.geteuid() == 0:
            self._run_as = ("setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups")
            self._binary = shutil.copy(GITEA, self.home)  # the checkout may be closed to `nobody`
            for path in (self.home, *self.home.rglob("*")):
                os.chown(path, account.pw_uid, account.pw_gid)
        home = str(self.home)
        self._env = {"PATH": os.environ["PATH"], "USER": account.pw_name, "HOME": home, "GITEA_WORK_DIR": home}
        self._env["GOGC"] = "400"  # collects garbage less often
        # A queue in memory hands an item on before it notes it as queued (`PushItem` in modules/queue/base_channel.go).
        # If another thread takes it in between, the note stays, and that pull request is never checked again.
        self._env["GOMAXPROCS"] = "1"

    def _start(self, stack):
        log = self.home / "gitea.log"
        output = stack.enter_context(log.open("w"))
        gitea = [*self._run_as, self._binary]
        options = {"env": self._env, "cwd": self.home, "stdout": output, "stderr": output}
        admin = f"--username {MAINTAINER} --password {PASSWORD} --email {MAINTAINER}@example.com".split()
        for command in (["migrate"], ["admin", "user", "create", "--admin", "--must-change-password=false", *admin]):
            assert subprocess.run([*gitea, *command], **options).returncode == 0, log.read_text()
        process = stack.enter_context(subprocess.Popen([*gitea, "web"], **options))
        stack.callback(process.kill)

        def healthy():
            if process.poll() is not None:
                raise DidNotStart(log.read_text())
            with contextlib.suppress(httpx2.TransportError):
                return self._client.get("/api/healthz").is_success

        wait_until(healthy, "Gitea to start")

    def _forward(self, request):
        """Passes on a request of the product. To save time, a read with a valid token goes with the password instead.

        Writes, git's requests and any other credentials reach Gitea as they were sent.
        """
        headers = {name.title(): value for name, value in request.headers.items() if name.lower() not in HOP_HEADERS}
        login = self._logins_by_header.get(headers.get("Authorization"))
        if login and request.method == "GET" and request.path.startswith("/api/v1/"):
            headers["Authorization"] = _password_header(login)
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(request.method, request.target, request.body or None, headers)
            reply = connection.getresponse()
            headers = {name: value for name, value in reply.getheaders() if name.lower() not in HOP_HEADERS}
            return Reply(reply.status, reply.read(), headers)

    def call(self, method, path, **options):
        """A request that goes around the proxy."""
        reply = self._client.request(method, path, **options)
        if reply.is_error:
            raise Refused(f"{method} {path}", reply.status_code, reply.text)
        return reply.json() if reply.content and "json" in reply.headers.get("content-type", "") else None

    def api(self, method, path, body=None, by=MAINTAINER):
        self.user_id(by)
        return self.call(method, f"/api/v1{path}", json=body, headers={"Authorization": _password_header(by)})

    def user_id(self, login):
        """Creates the account at its first mention."""
        if login not in self._user_ids:
            account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
            self._user_ids[login] = self.api("POST", "/admin/users", account | {"must_change_password": False})["id"]
        return self._user_ids[login]

    def token_of(self, login):
        if login not in self._tokens:
            self.user_id(login)
            body = {"name": "tests", "scopes": ["all"]}
            token = self.call("POST", f"/api/v1/users/{login}/tokens", json=body, auth=(login, PASSWORD))
            self._tokens[login] = token["sha1"]
            self._logins_by_header[f"Bearer {token['sha1']}"] = login
        return self._tokens[login]

    def token_with(self, login, scopes):
        """A new token with only these scopes. The proxy passes it on as it is."""
        body = {"name": secrets.token_hex(8), "scopes": list(scopes)}
        return self.call("POST", f"/api/v1/users/{login}/tokens", json=body, auth=(login, PASSWORD))["sha1"]

    def storage(self, full_name):
        return Git(self.home / "repositories" / f"{full_name.lower()}.git", self._run_as)

    def shorten_hooks(self, full_name):
        """Replaces a repository's git hooks with a script that does the same without starting the large binary."""
        script = HOOK.read_text().replace("@PORT@", str(self._port)).replace("@TOKEN@", self._hook_token)
        for name in ("pre-receive", "update", "post-receive"):
            hook = self.storage(full_name).path / "hooks" / name
            self._own_hooks.setdefault(name, hook.read_text())
            hook.write_text(script)

    def restore_hooks(self, full_name):
        for name, script in self._own_hooks.items():
            (self.storage(full_name).path / "hooks" / name).write_text(script)

    def announce_push(self, full_name, ref, old, new, by):
        """Does what Gitea's post-receive hook does, which costs much less than a push over HTTP."""
        push = {"RefFullNames": [ref], "OldCommitIDs": [old or NO_COMMIT], "NewCommitIDs": [new or NO_COMMIT]}
        push |= {"UserID": self.user_id(by), "UserName": by}
        headers = {"X-Gitea-Internal-Auth": f"Bearer {self._hook_token}"}
        try:
            self.call("POST", f"/api/internal/hook/post-receive/{full_name}", json=push, headers=headers)
        except Refused as refusal:
            # The work for an earlier push is still waiting, and will see this one too.
            if "already in queue" not in str(refusal):
                raise

    def submit_form(self, path, form):
        """For what Gitea offers only on its web pages."""
        with httpx2.Client(base_url=self._client.base_url, trust_env=False) as browser:
            browser.post("/user/login", data={"user_name": MAINTAINER, "password": PASSWORD})
            browser.get("/user/settings")
            browser.post(path, data=form | {"_csrf": browser.cookies.get("_csrf", "")}).raise_for_status()
