"""Healthy code that resembles a fault."""

import copy

import graphwidget as gw
from tests.analysis.diagnose.helpers import (
    LABELS,
    F,
    Net,
    X,
    Y,
    classified,
    mlp,
    net,
    nn,
    randn,
    recorded,
    torch,
    traced,
    trained,
)
from tests.libraries import need

checkpoint = need("torch.utils.checkpoint").checkpoint

HEALTHY = {}
SGD = torch.optim.SGD


def healthy(build):
    HEALTHY[build.__name__] = build


def in_net(name, forward):
    HEALTHY[name] = lambda: classified(net(forward))


def with_loss(name, loss, out=4):
    HEALTHY[name] = lambda: traced(lambda m: loss(m(X)), mlp(out=out))


def without_gradients(function, *args):
    with torch.no_grad():
        return function(*args)


# Frozen backbones


def probing(m, x):
    return m.head(without_gradients(m.a, x))


@healthy
def frozen_backbone():
    model = net(probing)
    model.a.requires_grad_(False)
    return trained(model, SGD(model.parameters(), 0.1))


@healthy
def backbone_outside_the_optimizer():
    model = net(probing)
    return trained(model, SGD(model.head.parameters(), 0.1))


@healthy
def backbone_in_eval_mode():
    model = net(probing)
    model.a.eval()
    return classified(model)


@healthy
def lora_at_its_start():
    model = net(lambda m, x: m.head((h := m.a(x)) + m.up(m.b(h))), up=nn.Linear(16, 16, False))
    nn.init.zeros_(model.up.weight)
    model.a.requires_grad_(False)
    return trained(model, torch.optim.AdamW(model.parameters()))


# Gradients that take another way


class Sign(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.sign())
    backward = staticmethod(lambda ctx, grad: grad)


in_net("straight_through", lambda m, x: m.head((h := m.a(x)) + (h.round() - h).detach()))
in_net("custom_straight_through", lambda m, x: m.head(Sign.apply(m.a(x))))
in_net("hard_gumbel", lambda m, x: m.head(F.gumbel_softmax(m.a(x), hard=True)))
in_net("checkpoint", lambda m, x: m.head(checkpoint(m.b, m.a(x), use_reentrant=True)))
in_net("new_checkpoint", lambda m, x: m.head(checkpoint(m.a, x, use_reentrant=False)))
in_net("only_its_shape", lambda m, x: m.head(m.a(x) + torch.zeros_like(m.b(m.a(x)))))
in_net("top_experts", lambda m, x: m.head(m.a(x)) * m.b(m.a(x)).softmax(1).topk(1).values)


@healthy
def a_logged_number():
    def loss(m):
        h = m.a(X)
        assert m.b(h).mean().item() < 9
        return F.cross_entropy(m.head(h), LABELS) * torch.tensor(0.5)

    return traced(loss, net(None))


@healthy
def codebook_by_moving_average():
    def forward(m, x):
        h = m.a(x)
        chosen = m.codes(torch.cdist(h, m.codes.weight).argmin(1))
        m.codes.weight.data.mul_(0.99)
        return m.head(h + (chosen - h).detach())

    return classified(net(forward, codes=nn.Embedding(5, 16)))


# Targets and teachers


def with_target(name, loss, teacher=None):
    def build():
        student = mlp()
        other = teacher() if teacher else copy.deepcopy(student)
        return traced(lambda: loss(student(X), without_gradients(other, X)))

    HEALTHY[name] = build


with_target("q_learning", lambda q, t: F.smooth_l1_loss(q[:, 0], Y + 0.9 * t.max(1).values))
with_target("q_by_hand", lambda q, t: (q[:, 0] - (Y + t.amax(1))).square().mean())
with_target("byol", lambda q, t: -(F.normalize(q) * F.normalize(t)).sum(1).mean())
with_target("moco", lambda q, t: F.cross_entropy(q @ t.T, torch.arange(32)))
with_target("teacher", lambda s, t: -(t.softmax(1) * s.log_softmax(1)).sum(), lambda: mlp(2))
with_target("pseudo_labels", lambda s, t: F.cross_entropy(s, t.argmax(1)), lambda: mlp(2))
with_target(
    "advantages", lambda s, t: -(s.log_softmax(1)[:, 0] * (Y - t[:, 0])).mean(), lambda: mlp(2)
)


def adversaries():
    model = nn.ModuleDict({"maker": mlp(out=8), "critic": mlp(out=1)})

    def critic_loss():
        fake = model.maker(torch.randn(32, 8)).detach()
        return (1 - model.critic(X)).relu().mean() + (1 + model.critic(fake)).relu().mean()

    return model, critic_loss


def adversarial_step():
    model, critic_loss = adversaries()
    optimizers = [SGD(part.parameters(), 0.1) for part in (model.critic, model.maker)]
    losses = [critic_loss, lambda: -model.critic(model.maker(torch.randn(32, 8))).mean()]

    def step(turns=(0, 1)):
        for turn in turns:
            optimizers[turn].zero_grad(set_to_none=False)
            losses[turn]().backward()
            optimizers[turn].step()

    return step, model


HEALTHY["critic_alone"] = lambda: traced(adversaries()[1])
HEALTHY["two_optimizers"] = lambda: recorded(*adversarial_step(), times=3)


@healthy
def one_turn_of_two_optimizers():
    step, model = adversarial_step()
    return recorded(lambda: step([1]), model)


# Loops


@healthy
def accumulation():
    model = mlp()
    optimizer = SGD(model.parameters(), 0.1)

    def step():
        for part in (slice(16), slice(16, None)):
            F.cross_entropy(model(X[part]), LABELS[part]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()
        optimizer.zero_grad()

    return recorded(step, model, times=3)


@healthy
def cleared_through_data():
    model = mlp()

    def clear():
        for weight in model.parameters():
            if weight.grad is not None:
                weight.grad.data.zero_()

    return trained(model, SGD(model.parameters(), 0.1), 3, clear=clear)


@healthy
def one_layer_by_hand():
    model = mlp()
    optimizer = SGD(model[0].parameters(), 0.1)

    def step():
        model.zero_grad()
        model(X).square().mean().backward()
        optimizer.step()
        with torch.no_grad():
            for weight in model[2].parameters():
                weight -= 0.1 * weight.grad

    return recorded(step, model, times=2)


@healthy
def closure():
    model = mlp()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)

    def loss():
        optimizer.zero_grad()
        (value := F.cross_entropy(model(X), LABELS)).backward()
        return value

    return recorded(lambda: optimizer.step(loss), model, times=2)


def scaled(scale):
    model = mlp(5)
    optimizer, scaler = SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu", scale)

    def step():
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = F.cross_entropy(model(X), LABELS)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    return recorded(step, model, times=2)


HEALTHY["loss_scaling"] = lambda: scaled(2.0**16)
HEALTHY["loss_scaling_that_overflows"] = lambda: scaled(2.0**30)


@healthy
def large_steps_in_bfloat16():
    model = nn.Sequential(mlp(), nn.LayerNorm(4)).bfloat16()
    return trained(model, torch.optim.AdamW(model.parameters(), 1e-3), x=X.bfloat16())


@healthy
def warm_up_in_bfloat16():
    model = mlp().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    torch.optim.lr_scheduler.LinearLR(optimizer, 1e-3)
    return trained(model, optimizer, x=X.bfloat16())


# Losses


def distances(y):
    squares = y.square().sum(1, keepdim=True)
    return (squares + (2 * y).square().sum(1) - 4 * y @ y.T).mean()


with_loss("ranking", lambda y: (1 - (y - y.T) * (Y[:, None] - Y).sign()).relu().mean(), out=1)
with_loss("all_pairs", lambda y: (y - y.squeeze(1)).abs().mean(), out=1)
with_loss("two_scores", lambda y: (1 - y[:, 0].unsqueeze(1) + y[:, 1]).relu().mean())
with_loss("nearest", lambda y: (y - Y).abs().min(1).values.mean(), out=1)
with_loss("distances", distances)
with_loss("met_margin", lambda y: (y[:, 0] - y[:, 1] - 9).relu().mean() + y.square().mean())
with_loss("log_softmax_twice", lambda y: F.cross_entropy(y.log_softmax(1), LABELS))
with_loss("log_of_softmax", lambda y: F.nll_loss((y.softmax(1) + 1e-8).log(), LABELS))
with_loss("focal", lambda y: F.nll_loss((1 - y.softmax(1)) ** 2 * y.log_softmax(1), LABELS))
with_loss("soft_targets", lambda y: F.cross_entropy(y, randn(32, 4).softmax(1)))
with_loss("bce", lambda y: F.binary_cross_entropy(y.sigmoid(), F.one_hot(LABELS).float()))
with_loss("ignored_class", lambda y: F.cross_entropy(y, LABELS * 85 // 255 * 255, ignore_index=255))
with_loss("index_from_the_end", lambda y: y[torch.tensor([-32, 31])].sum())


@healthy
def sure_and_right():
    model = nn.Sequential(nn.Linear(8, 1), nn.Sigmoid())
    model[0].weight.data *= 500
    truth = model(X).detach().round()
    return traced(lambda: F.binary_cross_entropy(model(X), truth))


# Depth and modes


@healthy
def deep_and_well_initialized():
    return classified(mlp(30, width=64, std=(2 / 64) ** 0.5))


HEALTHY["twelve_plain_layers"] = lambda: classified(mlp(11))


@healthy
def residual_with_layer_scale():
    def forward(m, x):
        h = m.a(x)
        for block in m.blocks:
            h = h + 1e-6 * block(h).sigmoid()
        return m.head(h)

    return classified(net(forward, blocks=nn.ModuleList(nn.Linear(16, 16) for _ in range(12))))


@healthy
def a_long_recurrence():
    def forward(m, x):
        h = None
        for _ in range(60):
            h = m.cell(x, h)
        return m.head(h)

    return classified(net(forward, cell=nn.GRUCell(8, 16)))


@healthy
def dropout_switched_on_for_sampling():
    model = nn.Sequential(mlp(), nn.Dropout()).eval()
    model[1].train()
    return gw.trace(model, X)


@healthy
def modes_passed_on():
    norm = nn.BatchNorm1d(8, track_running_stats=False)
    return gw.trace(Net(lambda m, x: F.dropout(m.norm(x), 0.5, m.training), norm=norm).eval(), X)
