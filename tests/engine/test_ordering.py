from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from saltern.engine.chunks import read_chunk
from saltern.engine.compiler import order_graph
from saltern.engine.graph import Graph
from saltern.engine.low import REQUISITES
from saltern.engine.problems import Problems

PLAIN = [kind for kind in REQUISITES if kind != "prereq"]
ORDERS = st.one_of(st.integers(-5, 20), st.sampled_from(["first", "last"]))


def chunk(name, **arguments):
    return {"state": "test", "fun": "nop", "name": name, "__id__": name, **arguments}


def sort(chunks):
    graph, problems = Graph(map(read_chunk, chunks)), Problems()
    graph.link(problems)
    sequence = order_graph(graph, problems)
    return [node.chunk.id for node in sequence if not node.is_prereq_check], problems


@st.composite
def acyclic(draw):
    """Shuffled chunks whose requisites only ever point at a lower number."""
    chunks = []
    for number in range(draw(st.integers(1, 9))):
        low = chunk(f"s{number}", order=draw(ORDERS))
        for target in draw(st.sets(st.integers(0, number - 1), max_size=3)) if number else ():
            low.setdefault(draw(st.sampled_from(PLAIN)), []).append({"test": f"s{target}"})
        chunks.append(low)
    return draw(st.permutations(chunks))


@given(acyclic())
def test_every_state_runs_once_and_after_its_requisites(chunks):
    order, problems = sort(chunks)
    assert not problems
    assert sorted(order) == sorted(low["__id__"] for low in chunks)
    for low in chunks:
        for target in (each["test"] for kind in PLAIN for each in low.get(kind, ())):
            assert order.index(target) < order.index(low["__id__"])


@given(st.lists(st.integers(0, 50), min_size=1, max_size=20), st.randoms())
def test_without_requisites_order_then_name_decides(orders, random):
    chunks = [chunk(f"s{n:02}", order=order) for n, order in enumerate(orders)]
    wanted = [low["__id__"] for low in sorted(chunks, key=lambda low: low["order"])]
    random.shuffle(chunks)
    assert sort(chunks)[0] == wanted


@given(acyclic(), st.integers(1, 6))
def test_a_cycle_is_reported_with_exactly_its_members(chunks, length):
    ring = [f"ring{n}" for n in range(length)]
    for name, following in pairwise([*ring, ring[0]]):
        chunks.append(chunk(name, require=["s0", following]))
    chunks.append(chunk("downstream", require=["ring0"]))
    _, (problem,) = sort(chunks)
    assert [line.split()[0] for line in problem.text.splitlines()[1:]] == [*ring, ring[0]]


@given(st.permutations(range(5)))
def test_a_chain_of_prereqs_runs_in_its_order_however_it_is_declared(numbers):
    chunks = [chunk(f"s{n}", prereq=[f"s{n + 1}"] if n < 4 else []) for n in numbers]
    assert sort(chunks) == ([f"s{n}" for n in range(5)], [])


def test_a_long_chain_needs_no_recursion():
    chunks = [chunk(f"s{n}", require=[f"s{n + 1}"]) for n in range(5000)] + [chunk("s5000")]
    assert sort(chunks)[0] == [f"s{n}" for n in range(5000, -1, -1)]


def test_a_long_cycle_is_abridged():
    _, (problem,) = sort([chunk(f"s{n}", require=[f"s{(n + 1) % 3000}"]) for n in range(3000)])
    assert "2960 more" in problem.text


def test_a_glob_that_fits_its_own_state_means_the_others():
    assert sort([chunk("a1", require=["a*"]), chunk("a2")]) == (["a2", "a1"], [])
