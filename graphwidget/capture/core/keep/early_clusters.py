"""The clusters that calls will become, for those who must ask before the recording ends."""

from graphwidget.capture.core.scopes import ScopeCall, ScopeTree, containers_of, label_and_path
from graphwidget.model import Cluster, Graph
from graphwidget.model.naming import unique_name


class EarlyClusters:
    """They are no part of the graph, and hold no nodes."""

    def __init__(self, graph: Graph, scopes: ScopeTree, root: str = "") -> None:
        """The model called `root` gets no cluster, and its name is left out of the paths."""
        self._graph, self._scopes, self._root = graph, scopes, root
        self._of_call: dict[ScopeCall, Cluster | None] = {scopes.outside: None}
        self._of_container: dict[tuple[ScopeCall, str], Cluster] = {}
        self._paths: set[str] = set()
        self._repeats: dict[str, int] = {}

    def of(self, scope: ScopeCall) -> Cluster | None:
        for call in self._scopes.calls[len(self._of_call) - 1 :]:
            parent = call.parent or self._scopes.outside
            name, cluster = parent.name, self._of_call[parent]
            for container in containers_of(call):
                if container not in self._of_container:
                    class_name = self._scopes.class_names.get(container[1])
                    self._of_container[container] = self._add(
                        container[1], class_name, name, cluster
                    )
                name, cluster = container[1], self._of_container[container]
            if call.name not in ("", self._root):
                cluster = self._add(call.name, call.class_name, name, cluster)
            self._of_call[call] = cluster
        return self._of_call[scope]

    def _add(
        self, name: str, class_name: str | None, outer_name: str, outer: Cluster | None
    ) -> Cluster:
        label, path = label_and_path(self._short(name), self._short(outer_name), outer)
        unique = unique_name(path, "#", 2, self._paths, self._repeats)
        self._paths.add(unique)
        return Cluster(self._graph, unique, label + unique[len(path) :], outer, class_name)

    def _short(self, name: str) -> str:
        return "" if name == self._root else name.removeprefix(f"{self._root}.")
