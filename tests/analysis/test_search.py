import pytest
from hypothesis import given

import graphwidget as gw
from graphwidget import Graph, search
from tests.analysis.graphs import dags, names, wired


@pytest.fixture
def g():
    """MindSpore's example: `c` runs the body G, which reads the outer `y`."""
    g = Graph("F")
    x, y = g.input("x"), g.input("y")
    a = g.op("a", x)
    b = g.op("b", a, x)
    with g.body("G") as body:
        g.output(g.op("e", g.input("p"), y))
    c = g.op("c", a, bodies=[body])
    g.output(g.op("d", b, c))
    return g


@pytest.fixture
def literal():
    """The same, with nodes for the returns R and S and for the constant k that holds G."""
    g = Graph("F")
    x, y = g.input("x"), g.input("y")
    a = g.op("a", x)
    b = g.op("b", a, x)
    with g.body("G") as body:
        g.output(g.op("S", g.op("e", g.input("p"), y)))
    c = g.op("c", g.op("k", bodies=[body]), a)
    g.output(g.op("R", g.op("d", b, c)))
    return g


def at_b(visit):
    return lambda node: visit if node.name == "b" else search.FOLLOW


EXAMPLES = [
    (search.topological_sort, "x a b c d", "x a b k c d R"),
    (
        lambda g: search.topological_sort(g, include=at_b(search.NOFOLLOW)),
        "b x a c d",
        "b k x a c d R",
    ),
    (lambda g: search.topological_sort(g, include=at_b(search.EXCLUDE)), "x a c d", "k x a c d R"),
    (
        lambda g: search.topological_sort(g, successors=search.into_bodies),
        "x a b p y e c d",
        "x a b p y e S k c d R",
    ),
    (
        lambda g: search.topological_sort(g, successors=search.into_bodies_except(lambda _: True)),
        "x a b c d",
        "x a b k c d R",
    ),
    (
        lambda g: search.topological_sort(g, successors=search.with_free_variables(g)),
        "x a b y c d",
        "x a b y k c d R",
    ),
    (
        lambda g: search.topological_sort(
            g, successors=search.into_bodies, include=search.within(g)
        ),
        "x a b c d",
        "x a b k c d R",
    ),
    (search.deep_linked, "d c a x b", "R d c a x k b"),
    (search.deep_scoped, "d c a x e y p b", "R d c a x k S e y p b"),
    (
        lambda g: search.deep_filtered(g, hide=lambda node: node.name in "aS"),
        "d b x c e p y",
        "R d b x c k e p y",
    ),
    (search.breadth_first_ops, "d b c a", "R d b c a k"),
]


@pytest.mark.parametrize(("run", "order", "literal_order"), EXAMPLES)
def test_worked_examples(g, literal, run, order, literal_order):
    assert names(run(g)) == order
    assert names(run(literal)) == literal_order


def test_first_op_is_the_nearest(g):
    assert search.first_op(g, where=lambda node: node.name in "ac") is g["c"]
    assert search.first_op(g["b"], g["c"], where=lambda node: node.name == "d") is None


def test_a_scoped_search_jumps_to_the_outputs_of_its_scope(g):
    assert names(search.deep_scoped(g["a"])) == "a d c e y p b x"
    assert names(search.deep_linked(g["a"])) == "a x"


def test_right_first_flips_one_node(g):
    g["d"].attrs["right_first"] = True
    assert names(search.topological_sort(g)) == "x a c b d"


def test_roots_may_be_values_clusters_or_none(g):
    assert search.topological_sort(None) == []
    assert names(search.topological_sort(g["b"].output)) == "x a b"
    assert names(search.topological_sort(g.clusters["G"])) == "p y e"
    with pytest.raises(gw.GraphWidgetError, match="Unpack it"):
        search.topological_sort([g["a"]])
    with pytest.raises(gw.GraphWidgetError, match="FOLLOW"):
        search.deep_linked(g, include=lambda node: True)


def test_a_cycle_is_named_or_skipped():
    g = gw.from_dot("digraph { u -> v; v -> u }")
    with pytest.raises(gw.GraphWidgetError, match="u -> v -> u"):
        search.topological_sort(g["u"])
    assert names(search.topological_sort(g["u"], skip_cycles=True)) == "v u"
    assert names(search.deep_linked(g["u"])) == "u v"


def test_a_long_cycle_is_named_briefly():
    g = gw.from_dot(f"digraph {{ {' -> '.join(map(str, range(500)))} -> 0 }}")
    with pytest.raises(gw.GraphWidgetError, match=r"^.{,200}$"):
        search.topological_sort(g["0"])


def test_recursion_is_no_cycle():
    g = Graph()
    with g.body("f") as body:
        again = g.op("again", g.input("n"), bodies=[body])
        g.output(g.op("one", again), g.op("two", again))
    g.output(g.op("call", g.input("x"), bodies=[body]))
    order = search.topological_sort(g, successors=search.into_bodies)
    assert names(order) == "n again one two x call"
    inside = search.topological_sort(g["again"], successors=search.into_bodies)
    assert names(inside) == "n again one two"
    assert search.bodies_used(body) == [body, body]
    assert search.bodies_used(g) == [g, body]


def test_bodies_used_are_found_through_other_bodies():
    g = Graph()
    with g.body("outer") as outer:
        with g.body("inner") as inner:
            g.output(g.input("q"))
        g.output(g.op("loop", bodies=[inner]))
    with g.body("other") as other:
        g.output(g.input("r"))
    g.op("if", bodies=[outer, other])
    assert search.bodies_used(g) == [g, outer, other, inner]
    assert search.bodies_used(g, skip=lambda body: body is outer) == [g, other]
    assert search.bodies_used(outer) == [outer, inner]


@given(dags())
def test_every_search_finds_the_same_nodes_and_the_sort_follows_the_data(operands):
    g = wired(operands)
    order = search.topological_sort(g)
    assert sorted(node.id for node in order) == [node.id for node in g.nodes]
    assert all(order.index(v.producer) < order.index(node) for node in order for v in node.inputs)
    assert set(search.deep_linked(g)) == set(search.deep_scoped(g)) == set(order)
    assert set(search.breadth_first_ops(g)) == set(order) - {g["x"]}


def test_no_search_recurses():
    g = wired([[]] + [[i, i] for i in range(5_000)])
    for run in (search.topological_sort, search.deep_linked, search.deep_scoped):
        assert len(run(g)) == len(g)


def test_a_result_can_be_marked(g):
    g["d"].marked = True
    g.mark(search.deep_linked(g["b"]))
    assert names(node for node in g if node.marked) == "x a b"
    with pytest.raises(gw.GraphWidgetError, match="nope"):
        g.mark(["d", "nope"])
    assert names(node for node in g if node.marked) == "x a b"


def test_a_result_can_be_a_graph_of_its_own(g):
    part = g.subgraph(["b", "e"])
    assert [(n.id, n.name, n.kind) for n in part] == [
        (g[name].id, name, "op" if name in "be" else "input") for name in "xyabpe"
    ]
    assert names(part["b"].inputs) == "a x"
    assert part["a"].inputs == ()
    assert names(part.outputs) == "b e"
    assert part["e"].cluster.path == "G"
    assert part["b"].output.tensor is g["b"].output.tensor
    assert names(g["a"].output.consumers) == "b c"
