"""Hypothesis strategies for DOT text that uses the whole grammar."""

from hypothesis import strategies as st

NAMES = [
    *("a", "b", "c", "d", '"a"', "_x1", "é", "節", "1", "-2", ".5", "3.", '"node"', '"a:b"'),
    *('"two words"', r'"q\"q"', r'"s\\"', r'"n\n"', '"con"+"cat"', '"bro\\\nken"', '"// #/*"'),
]
VALUES = [*NAMES, '""', "<<b>x</b>>", '<"&amp;>', '"l\nm"', '"<y>"']
GAPS = [" ", " ", " ", "\n", "\t", " /* c * / */ ", " // c }\n", "\n# 1 {\n"]


@st.composite
def dot_texts(draw):
    directed = draw(st.booleans())
    strict = draw(st.booleans())

    def pick(*options):
        return draw(st.sampled_from(options))

    def repeat(make, least, most):
        return [token for _ in range(draw(st.integers(least, most))) for token in make()]

    def keyword(word):
        return pick(word, word.upper(), word.title())

    def attr():
        return [pick("p", "q", '"r s"'), "=", pick(*VALUES)]

    def attr_lists(least):
        return repeat(
            lambda: ["[", *repeat(lambda: [*attr(), pick("", ",", ";")], 0, 2), "]"], least, 2
        )

    def nodes():
        def node():
            return [pick(*NAMES), *pick([], [], [":", "p"], [":", '"o p"', ":", "ne"])]

        return node() + repeat(lambda: [",", *node()], 0, 1)

    def subgraph(depth):
        name = pick("", "s", "t", "cluster_", "Cluster")
        name += str(depth) if name else ""
        return [*([keyword("subgraph"), name] if name or pick(0, 1) else []), *block(depth + 1)]

    def end(depth):
        return subgraph(depth) if depth < 3 and pick(0, 0, 1) else nodes()

    def statement(depth):
        kind = pick("edge", "edge", "single", "single", "default", "assignment")
        if kind == "default":
            found = [keyword(pick("graph", "node", "edge")), *attr_lists(1)]
        elif kind == "assignment":
            found = attr()
        else:
            found = end(depth)
            if kind == "edge":
                found += repeat(lambda: ["->" if directed else "--", *end(depth)], 1, 2)
            found += attr_lists(0)
            if kind == "edge" and not strict and pick(0, 0, 1):
                found += ["[", "key", "=", pick("1", "2"), "]"]
        return [*found, pick("", ";")]

    def block(depth):
        return ["{", *repeat(lambda: statement(depth), 0, 6 - 2 * min(depth, 2)), "}"]

    header = [keyword("strict") * strict, keyword("digraph" if directed else "graph")]
    tokens = [*header, pick("", "G", '"my graph"'), *block(0)]
    random = draw(st.randoms(use_true_random=True))
    return "".join(token + random.choice(GAPS) for token in tokens if token)
