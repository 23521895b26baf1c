"""One test for each thing that the recorder assumes of PyTorch's insides."""

import math
import threading
import weakref
from types import SimpleNamespace

import pytest

from graphwidget.capture.core.frames import stack
from graphwidget.capture.core.patching import Patcher
from tests.capture.pytorch.helpers import installed, mlp, nn, randn, torch
from tests.libraries import need

compat = need("graphwidget.capture.frameworks.torch.compat")
tensors = need("graphwidget.tensors.torch.compat")
checkpoint = need("torch.utils.checkpoint").checkpoint


class Spy(torch.overrides.TorchFunctionMode):
    """Notes what `ask(name)` answers at each call."""

    def __init__(self, ask=str):
        super().__init__()
        self.ask, self.answers = ask, []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.answers.append(self.ask(func.__name__))
        return func(*args, **(kwargs or {}))


class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad * 2)


def test_unobserved_hides_ops_from_modes_and_transforms():
    def f(x):
        assert tensors.are_transforms_active()
        assert tensors.is_wrapped(x)
        with tensors.unobserved():
            assert tensors.unwrapped(x).sum().item() == 6
        return x

    torch.vmap(f)(torch.ones(2, 3))
    assert not tensors.are_transforms_active()
    with Spy() as spy, tensors.unobserved():
        torch.ones(1)
    assert spy.answers == []


def test_views_share_a_base_a_version_and_a_storage():
    x = torch.ones(4)
    storage = x.untyped_storage()
    alone, restore = compat.storage_use_count(storage), compat.version_restorer(x)
    view = x[:2].add_(1)
    assert (compat.base_of(view) is x, compat.base_of(x)) == (True, None)
    assert (alone, compat.storage_use_count(storage)) in ((2, 3), (math.inf, math.inf))
    assert tensors.version_of(x) == 1
    restore()
    assert tensors.version_of(x) == 0


def test_tensors_without_ordinary_memory_are_told_apart():
    plain = torch.ones(2)
    fake = torch._subclasses.FakeTensorMode().from_tensor(plain)
    for test in (tensors.is_fake, tensors.dispatches_in_python):
        assert (test(fake), test(plain)) == (True, False)
    assert tensors.is_zero_stand_in(torch._efficientzerotensor(2))
    assert not tensors.is_zero_stand_in(plain)
    assert "_local_tensor" in need("torch.distributed._tensor").DTensor.__slots__


def test_an_uncoalesced_tensor_gives_its_values():
    sparse = torch.sparse_coo_tensor([[0, 0]], [1.0, 2.0], (3,), check_invariants=True)
    assert (tensors.stored_values(sparse).tolist(), tensors.stored_count(sparse)) == ([1, 2], 2)


def test_swapping_moves_the_contents(monkeypatch):
    a, b, partners = torch.ones(1), torch.zeros(2), []
    before = compat.contents_id(a)

    def getweakrefs(tensor):
        partners.append(compat.swapped_with(tensor))
        return weakref.getweakrefs(tensor)

    monkeypatch.setattr(torch.utils, "weakref", SimpleNamespace(getweakrefs=getweakrefs))
    torch.utils.swap_tensors(a, b)
    assert (partners[0] is b, partners[1], compat.contents_id(b)) == (True, None, before)
    compat.swap_contents(a, b)
    assert a.tolist() == [1]


def test_largest_magnitudes():
    found = compat.largest_magnitudes([torch.tensor([1.0, -3]), torch.tensor([math.inf])])
    assert found.tolist() == [3, math.inf]


def test_a_modules_tables():
    norm = nn.BatchNorm1d(2)
    assert list(compat.own_parameters(norm)) == ["weight", "bias"]
    assert compat.own_buffers(norm)["running_mean"] is norm.running_mean
    assert compat.own_modules(nn.Sequential(norm)) == {"0": norm}
    assert (compat.is_built(norm), compat.is_built(object.__new__(nn.Linear))) == (True, False)
    lazy = nn.LazyLinear(2)
    assert compat.is_lazy(lazy)
    lazy(randn(1, 2))
    assert not compat.is_lazy(lazy)


def test_tables_of_hooks():
    old, new = nn.Linear(1, 1), nn.Linear(1, 1)
    old.register_backward_hook(print)
    new.register_full_backward_hook(print)
    new.register_full_backward_pre_hook(repr)
    new.bias.register_hook(str)
    new.bias.register_post_accumulate_grad_hook(id)
    assert [*map(compat.has_old_backward_hooks, (old, new, None))] == [True, False, False]
    tables = (
        compat.backward_hooks(new),
        compat.backward_pre_hooks(new),
        compat.backward_hooks(new.bias),
        compat.accumulation_hooks(new.bias),
    )
    assert [[*table.values()] for table in tables] == [[print], [repr], [str], [id]]
    assert new(randn(1, 1)).grad_fn.name() == compat.MODULE_HOOKS_NODE


def test_global_hooks_hear_keywords_and_exceptions_and_leave_nothing():
    layer, heard = nn.Linear(1, 1), []
    before = installed(layer)
    with Patcher() as patcher, pytest.raises(TypeError):
        register = nn.modules.module.register_module_forward_pre_hook
        patcher.enter(register(lambda *_: heard.append(compat.call_keywords()())))
        compat.hook_all_returns(patcher, lambda _, __, result: heard.append(result))
        layer(input="text")
    assert heard == [{"input": "text"}, None]
    assert installed(layer) == before


def test_schemas_name_arguments_and_writes():
    for func in (torch.cumsum, torch.ops.aten.cumsum, torch.ops.aten.cumsum.default):
        names = [[a.name for a in s.arguments] for s in compat.schemas_of(func, "cumsum")]
        assert ["self", "dim", "dtype"] in names
    assert compat.declared_arguments(torch.ops.aten.relu_)[0].alias_info.is_write
    assert compat.declared_arguments(torch.relu_) == []


def test_the_stack_of_function_modes_can_be_set():
    with Spy() as outer, Spy() as inner:
        assert (compat.function_modes(), compat.active_function_mode()) == ([outer, inner], inner)
        compat.set_function_modes([outer])
        torch.ones(1)
        compat.set_function_modes([outer, inner])
    assert (outer.answers, inner.answers) == (["ones"], [])


def test_the_compiler_can_be_held_off():
    graphs, layer = [], nn.Tanh()
    compiled = torch.compile(layer, backend=lambda graph, _: graphs.append(graph) or graph)
    assert compat.uncompiled(compiled) is layer
    with Patcher() as patcher:
        compat.disable_compilation(patcher)
        compiled(randn(2))
    assert graphs == []
    hook = compat.never_compiled(torch.compiler.is_compiling)
    assert torch.compile(lambda x: x + hook(), backend="eager")(torch.zeros(1)).item() == 0


def test_autograd_nodes_are_numbered_and_know_their_function():
    number = compat.next_node_number()
    result = Double.apply(randn(1, grad=True))
    node = result.grad_fn
    assert (compat.node_number(node), compat.function_behind(node)) == (number, Double)


def test_a_hook_finds_its_backward_pass():
    x, heard = randn(1, grad=True), []

    def hook(_):
        for frames in (stack(), compat.stack_of_thread(threading.get_ident())):
            [[root]] = compat.roots_of_backward_calls(frames)
            heard.append(root is loss and compat.is_in_backward())
        compat.after_backward_pass(lambda: heard.append(x.grad.item()))

    x.register_hook(hook)
    loss = (x * 3).sum()
    with Spy():
        loss.backward()
    assert (heard, compat.is_in_backward()) == ([True, True, 3], False)


def test_the_first_run_of_a_reentrant_checkpoint_is_found():
    found = []

    def block(x):
        found.append(compat.reentrant_checkpoints())
        return x * 2

    y = checkpoint(block, randn(1, grad=True), use_reentrant=True)
    assert (found, y.grad_fn.run_function) == ([[y.grad_fn]], block)


def test_a_checkpoints_placeholder_is_told_from_the_users_tensor(monkeypatch):
    class Listener(Spy):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.empty:
                self.answers.append(compat.makes_placeholder("empty"))
            return func(*args, **(kwargs or {}))

    monkeypatch.setattr(compat, "RECORDED_OP", "__torch_function__")
    with Listener() as listener:
        torch.empty(1)
        checkpoint(torch.sin, torch.ones(1, requires_grad=True), use_reentrant=False)
    own, *placeholders = listener.answers  # Releases make up to two.
    assert not own and all(placeholders)


def test_a_functional_call_is_found():
    layer, found = nn.Linear(1, 1), []
    layer.register_forward_hook(lambda *_: found.append(compat.is_in_functional_call()))
    layer(randn(1))
    torch.func.functional_call(layer, dict(layer.named_parameters()), randn(1))
    assert found == [False, True]


def test_attention_layers_ask_before_taking_their_fast_path(monkeypatch):
    found, x = [], randn(1, 2, 4)
    ask = lambda _: found.append(compat.is_checking_fast_path())  # noqa: E731
    monkeypatch.setattr(torch.overrides, "has_torch_function", ask)
    ask(())
    with torch.no_grad():
        nn.MultiheadAttention(4, 2, batch_first=True).eval()(x, x, x)
    assert found == [False, True]


def test_a_steps_hook_finds_the_step():
    optimizer, found = torch.optim.SGD(mlp().parameters()), []
    optimizer.register_step_pre_hook(lambda *_: found.append(compat.optimizer_step_frame()))
    optimizer.step()
    assert found[0].f_locals["self"] is optimizer


def test_accelerate_is_found_at_work():
    hooks, layer = pytest.importorskip("accelerate.hooks"), nn.Linear(1, 1)
    hook = hooks.AlignDevicesHook("cpu", offload=True)
    assert compat.accelerate_hook(hooks.add_hook_to_module(layer, hook)) is hook
    with Spy(lambda op: (op, compat.is_moving_weights())) as spy:
        layer(torch.ones(1))
    assert {("to", True), ("linear", False)} <= set(spy.answers)
