"""Drives a real Jupyter server, with a real kernel, through a browser page."""

import contextlib
import itertools
import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import nbformat
from playwright.sync_api import TimeoutError as PlaywrightTimeout

PROJECT = Path(__file__).parents[2]
PATIENCE_MS = 90_000
_notebook_numbers = itertools.count()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serve(arguments, url, folder):
    """Run `python -m arguments` in `folder`, with settings of its own, until `url` answers."""
    home = folder / ".jupyter-home"
    environment = {
        **os.environ,
        "PYTHONPATH": str(PROJECT),
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "IPYTHONDIR": str(home / "ipython"),
        "XDG_CONFIG_HOME": str(home / "xdg"),
    }
    log = folder / ".server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", *arguments]
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _answers(url):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()


def _answers(url):
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


def write_notebook(path, cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


class JupyterServer:
    """Serves both JupyterLab and Notebook 7."""

    def __init__(self, folder):
        self.folder = folder
        self.token = secrets.token_hex(8)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def running(self):
        self.configure("@jupyterlab/apputils-extension:notification", fetchNews="false")
        arguments = [
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--port={self.port}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        return serve(arguments, f"{self.url}/api", self.folder)

    def configure(self, plugin, **settings):
        """Set a plugin's user settings for the pages opened from now on."""
        package, name = plugin.split(":")
        folder = self.folder / ".jupyter-home/config/lab/user-settings" / package
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.jupyterlab-settings").write_text(json.dumps(settings))

    def shut_down_kernels(self):
        for session in json.loads(self._call("GET", "sessions")):
            self._call("DELETE", f"sessions/{session['id']}")

    def _call(self, method, path):
        request = urllib.request.Request(f"{self.url}/api/{path}?token={self.token}", method=method)
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.read()


class Notebook:
    """A notebook that is open in `page`."""

    PANEL = "window.jupyterapp.shell.currentWidget"

    def __init__(self, server, page, cells, app="lab"):
        self.page = page
        self.path = server.folder / f"test{next(_notebook_numbers)}.ipynb"
        write_notebook(self.path, cells)
        route = f"lab/workspaces/{self.path.stem}/tree" if app == "lab" else "notebooks"
        page.goto(f"{server.url}/{route}/{self.path.name}?token={server.token}")
        self.wait_for_kernel()
        if app == "lab":
            page.evaluate("window.jupyterapp.shell.collapseLeft()")

    def wait_for_kernel(self):
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")
        self.page.evaluate(f"{kernel}.info.then(() => null)")

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()

    def command(self, name, **arguments):
        script = "([name, args]) => window.jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def activate(self, index):
        self.page.evaluate(f"{self.PANEL}.content.activeCellIndex = {index}")

    def start(self, index):
        """Start a cell and return at once. A run sent just as the kernel appears can be lost."""
        model = f"{self.PANEL}.content.widgets[{index}].model"
        before = self.page.evaluate(f"{model}.executionCount")
        started = f"{model}.executionState === 'running' || {model}.executionCount !== "
        for _ in range(5):
            self.activate(index)
            self.page.evaluate("void window.jupyterapp.commands.execute('notebook:run-cell')")
            with contextlib.suppress(PlaywrightTimeout):
                self.page.wait_for_function(started + json.dumps(before), timeout=5000)
                return
        raise AssertionError(f"cell {index} did not start")

    def finish(self, index):
        """Wait for a cell, and fail if it raised."""
        model = f"{self.PANEL}.content.widgets[{index}].model"
        self.page.wait_for_function(f"{model}.executionState === 'idle' && {model}.executionCount")
        errors = [out for out in self.page.evaluate(f"{model}.outputs.toJSON()") if "ename" in out]
        assert not errors, "\n".join(errors[0]["traceback"])

    def run(self, index):
        self.start(index)
        self.finish(index)

    def execute(self, code, expression="None"):
        """Run code in the kernel outside any cell; return `expression` as JSON would."""
        script = f"""async ([code, value]) => {{
            const kernel = {self.PANEL}.sessionContext.session.kernel;
            const request = {{code, store_history: false, user_expressions: {{value}}}};
            return (await kernel.requestExecute(request).done).content;
        }}"""
        hexed = f"__import__('json').dumps({expression}).encode().hex()"
        reply = self.page.evaluate(script, [code, hexed])
        reply = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert reply["status"] == "ok", "\n".join(reply.get("traceback", [str(reply)]))
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def evaluate(self, expression):
        return self.execute("", expression)

    def eventually(self, expression, expected):
        """Wait until the kernel has heard what the page did."""
        deadline = time.monotonic() + 30
        while (found := self.evaluate(expression)) != expected and time.monotonic() < deadline:
            time.sleep(0.1)
        assert found == expected, found

    def view(self, number=0):
        """The root of a view, once its picture is up."""
        return ready(self.page.locator(".graphwidget").nth(number))


def ready(root):
    """Wait until the picture under a `.graphwidget` locator matches its state."""
    root.and_(root.page.locator("[data-state=ready]")).wait_for(state="attached")
    return root
