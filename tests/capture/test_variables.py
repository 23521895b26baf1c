import importlib

from graphwidget.capture.core.introspection import reachable


def test_a_package_installed_outside_site_packages_is_not_searched(tmp_path, monkeypatch):
    for name in ("installed_by_target", "written_by_user"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("table = [1]\ndef f(): return table")
    (tmp_path / "installed_by_target-1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)

    def names(package):
        function = importlib.import_module(package).f
        return [variable.name for variable in reachable([function], lambda _: False)]

    assert names("written_by_user") == ["table"]
    assert names("installed_by_target") == []
