"""The DOT grammar. Nested subgraphs live on a list, not on Python's stack."""

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.dot.counting import check_counts
from graphwidget.formats.dot.document import Document
from graphwidget.formats.dot.expansion import Expansion
from graphwidget.formats.dot.statements import End, NodeList, Statements
from graphwidget.formats.dot.tokens import KEYWORDS, DotSyntaxError, syntax_error, tokens
from graphwidget.formats.encoding import start_of
from graphwidget.model import DotAttrs
from graphwidget.progress import Progress

_NAMES = ("word", "string")
_SUBGRAPH_STARTS = ("{", "subgraph")


def parse(text: str) -> tuple[Document, int]:
    """The first graph of a text, and the number of graphs in it.

    Edges are multiplied out last, so that a fault anywhere in the text is found quickly.
    """
    parser = _Parser(text)
    with Progress("Reading DOT", "characters", len(text)) as progress:
        first, count = parser.graph(progress, is_first=True), 1
        while parser.at_another_graph():
            parser.graph(progress)
            count += 1
    return first.finish(), count


def starts_as_dot(source: str | bytes) -> bool:
    """Whether the text opens a graph, whatever follows."""
    try:
        _Parser(start_of(source)).header()
    except GraphWidgetError:
        return False
    return True


class _Parser:
    _statements: Statements

    def __init__(self, text: str) -> None:
        self._text = text
        self._next = tokens(text).__next__
        self._kind, self._value, self._offset = self._next()
        self._reported = 0
        self._expansion = Expansion()
        self._arrow = "->"
        # For each open subgraph: the ends before it in its statement, and where it starts.
        self._open: list[tuple[list[End], int]] = []

    def header(self) -> Statements:
        strict = self._accept("strict")
        directed = self._accept("digraph")
        if not directed:
            self._expect("graph", "'digraph' or 'graph'")
        self._arrow = "->" if directed else "--"
        name = self._name("a name") if self._kind in _NAMES else ""
        if self._kind != "{":
            raise self._unexpected("'{'")
        return Statements(name, self._expansion, directed=directed, strict=strict)

    def graph(self, progress: Progress, *, is_first: bool = False) -> Statements:
        self._statements = self.header()
        self._open = [([], self._offset)]
        if is_first:
            check_counts(self._text, self._offset + 1)
        self._advance()
        while self._open:
            self._statement()
            progress.advance(self._offset - self._reported)
            self._reported = self._offset
        return self._statements

    def at_another_graph(self) -> bool:
        self._accept(";")
        if self._kind not in ("end", "strict", "digraph", "graph"):
            raise self._unexpected("the end of the text after the graph's closing '}'")
        return self._kind != "end"

    def _statement(self) -> None:
        """Read up to the end of a statement, or into or out of a subgraph within it."""
        kind = self._kind
        if kind in _NAMES:
            name = self._name("a name")
            if self._accept("="):
                self._statements.set_attrs("graph", {name: self._name("a value after '='")})
                self._accept(";")
            else:
                self._rest_of_statement([self._node_list(name)])
        elif kind == "}":
            self._advance()
            ends, _ = self._open.pop()
            if self._open:
                ends.append(self._statements.close_subgraph())
                self._rest_of_statement(ends)
        elif kind in _SUBGRAPH_STARTS:
            self._open_subgraph([])
        elif kind in ("graph", "node", "edge"):
            self._advance()
            if self._kind != "[":
                raise self._unexpected(f"'[' after the keyword '{kind}' (quote it to name a node)")
            self._statements.set_attrs(kind, self._attr_lists())
            self._accept(";")
        elif kind == "end":
            line = self._text.count("\n", 0, self._open[-1][1]) + 1
            raise self._unexpected(f"'}}' to close the '{{' of line {line}")
        else:
            raise self._unexpected("a statement or '}'")

    def _rest_of_statement(self, ends: list[End]) -> None:
        while self._accept(self._arrow):
            if self._kind in _SUBGRAPH_STARTS:
                self._open_subgraph(ends)
                return
            ends.append(self._node_list(self._name("a node or a subgraph after the edge sign")))
        if self._kind in ("->", "--"):
            graph = "a digraph" if self._arrow == "->" else "an undirected graph"
            raise self._unexpected(f"'{self._arrow}' in {graph}")
        self._statements.add(ends, self._attr_lists())
        self._accept(";")

    def _open_subgraph(self, ends: list[End]) -> None:
        named = self._accept("subgraph") and self._kind in _NAMES
        self._statements.open_subgraph(self._name("a name") if named else None)
        self._open.append((ends, self._offset))
        self._expect("{", "'{' to open the subgraph")

    def _node_list(self, name: str) -> NodeList:
        nodes = []
        while True:
            name = str(name)  # `<a>` and `a` are one node.
            self._statements.mention(name)
            port = ""
            if self._accept(":"):
                port = str(self._name("a port after ':'"))
                if self._accept(":"):
                    port += ":" + self._name("a compass point after ':'")
            nodes.append((name, port))
            if not self._accept(","):
                return nodes
            name = self._name("a node after ','")

    def _attr_lists(self) -> DotAttrs:
        attrs = {}
        while self._accept("["):
            while not self._accept("]"):
                name = str(self._name("an attribute or ']'"))
                self._expect("=", "'=' after the attribute's name")
                attrs[name] = self._name("a value after '='")
                if self._kind in (",", ";"):
                    self._advance()
        return attrs

    def _name(self, expected: str) -> str:
        kind, name = self._kind, self._value
        if kind not in _NAMES:
            hint = ", a keyword that needs quotes to be a name" if kind in KEYWORDS else ""
            raise self._unexpected(expected, hint)
        self._advance()
        if self._kind != "+" or kind == "word":
            return name
        parts = [name]
        while self._accept("+"):
            parts.append(self._value)
            self._expect("string", "a quoted string after '+'")
        return "".join(parts)

    def _advance(self) -> None:
        self._kind, self._value, self._offset = self._next()

    def _accept(self, kind: str) -> bool:
        if self._kind != kind:
            return False
        self._kind, self._value, self._offset = self._next()
        return True

    def _expect(self, kind: str, expected: str) -> None:
        if not self._accept(kind):
            raise self._unexpected(expected)

    def _unexpected(self, expected: str, hint: str = "") -> DotSyntaxError:
        found = "the end of the text" if self._kind == "end" else repr(self._value[:40])
        return syntax_error(self._text, self._offset, f"expected {expected}, found {found}{hint}")
