"""Draw, toggle, select and read a value in each host, with the network blocked."""

import base64
import html
import os
import subprocess
import sys
import textwrap

import pytest

from graphwidget.view.assets import read_asset
from tests.browser import jobs
from tests.browser.lab import PROJECT, free_port, serve, write_notebook


@pytest.fixture
def exported(tmp_path):
    path = tmp_path / "page.html"
    jobs.local_view().save_html(path)
    return path


def test_notebook_7(lab):
    notebook = lab(jobs.BUILD + "view", app="notebook")
    notebook.run(0)
    jobs.do_every_job(notebook.view())


def test_voila(page, tmp_path):
    write_notebook(tmp_path / "app.ipynb", [jobs.BUILD + "view"])
    port = free_port()
    arguments = ["voila", "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}"]
    with serve(arguments, f"http://127.0.0.1:{port}", tmp_path):
        page.goto(f"http://127.0.0.1:{port}/voila/render/app.ipynb")
        jobs.do_every_job(page.locator(".graphwidget"))


def test_marimo(page, tmp_path):
    cell = textwrap.indent(f"import marimo as mo\n{jobs.BUILD}mo.ui.anywidget(view)", "    ")
    app = f"import marimo\napp = marimo.App()\n\n@app.cell\ndef _():\n{cell}\n    return\n"
    (tmp_path / "app.py").write_text(app)
    port = free_port()
    arguments = ["marimo", "run", "app.py", "--headless", "--host=127.0.0.1", f"--port={port}"]
    with serve(arguments, f"http://127.0.0.1:{port}/health", tmp_path):
        page.goto(f"http://127.0.0.1:{port}")
        jobs.do_every_job(page.locator(".graphwidget"))


def test_a_snapshot_through_nbconvert(page, tmp_path):
    write_notebook(tmp_path / "report.ipynb", [jobs.BUILD + "view.snapshot()"])
    command = [sys.executable, "-m", "nbconvert", "--execute", "--to=html", "report.ipynb"]
    environment = {**os.environ, "PYTHONPATH": str(PROJECT)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    page.goto((tmp_path / "report.html").as_uri())
    jobs.do_every_job(page.frame_locator("iframe").locator(".graphwidget"))


def test_the_exported_page(show):
    jobs.do_every_job(show(jobs.local_view()))


@pytest.mark.parametrize(
    "obstacle",
    [
        "",
        """<meta http-equiv="Content-Security-Policy" content="worker-src 'none'">""",
        "<script>delete window.Worker; define = () => {}; define.amd = {};</script>",
    ],
    ids=["plain", "workers forbidden", "no workers and an AMD loader"],
)
def test_a_sandboxed_frame(page, exported, obstacle):
    inner = html.escape(exported.read_text().replace("<head>", f"<head>{obstacle}", 1))
    page.set_content(f'<iframe sandbox="allow-scripts" width=1200 height=700 srcdoc="{inner}">')
    jobs.do_every_job(page.frame_locator("iframe").locator(".graphwidget"))
    assert bool(page.workers) == (not obstacle)


BARE_HOST = """async ([module, state]) => {
    const bytes = (b64) => new DataView(Uint8Array.from(atob(b64), (c) => c.charCodeAt(0)).buffer);
    state._numbers = bytes(state._numbers);
    state._structure.packet = bytes(state._structure.packet);
    const listeners = [];
    const model = {
        get: (name) => state[name],
        set: (name, value) => { state[name] = value; },
        save_changes() {},
        on: (event, listener) => event === "msg:custom" && listeners.push(listener),
        off() {},
        async send(request) {
            const [reply, buffers] = await window.kernel(request);
            for (const listener of listeners) listener(reply, buffers.map(bytes));
        },
    };
    const el = document.createElement("div");
    document.body.attachShadow({mode: "open"}).append(el);
    const widget = (await import(module)).default();
    widget.initialize({model});
    widget.render({model, el});
}"""


def test_a_shadow_root_with_a_data_url_and_no_widget_manager(page):
    def text(data):
        return base64.b64encode(data).decode()

    def kernel(request):
        reply, buffers = view._transport.reply(request)
        return {**reply, "id": request["id"]}, [text(buffer) for buffer in buffers]

    view = jobs.local_view()
    state = view.get_state()
    state["_numbers"] = text(state["_numbers"])
    state["_structure"] = {**state["_structure"], "packet": text(state["_structure"]["packet"])}
    page.expose_function("kernel", kernel)
    page.evaluate(
        BARE_HOST, [f"data:text/javascript;base64,{text(read_asset('loader.js'))}", state]
    )
    jobs.do_every_job(page.locator(".graphwidget"))
    assert not page.errors
