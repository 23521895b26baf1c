from tests.capture.contract import RecorderContract
from tests.libraries import need

torch = need("torch")


class MLP(torch.nn.Module):
    def __init__(self, *weights):
        super().__init__()
        self.fc1, self.fc2 = torch.nn.Linear(3, 4), torch.nn.Linear(4, 2)
        for layer, w, b in ((self.fc1, *weights[:2]), (self.fc2, *weights[2:])):
            layer.load_state_dict({"weight": torch.tensor(w.T), "bias": torch.tensor(b)})

    def forward(self, x):
        return self.fc2(torch.tanh(self.fc1(x)))


class TestPyTorch(RecorderContract):
    ops = torch
    array = staticmethod(torch.tensor)
    mlp = MLP

    def gradients(self, fn, *data):
        inputs = [torch.tensor(array, requires_grad=True) for array in data]
        return [grad.numpy() for grad in torch.autograd.grad(fn(*inputs), inputs)]

    def noise(self):
        return torch.randn(5, 3)

    def seed(self, number):
        torch.manual_seed(number)

    def to_numpy(self, array):
        return array.detach().cpu().numpy().copy()

    def state(self, model):
        weights = [(p.tolist(), p.grad, p.requires_grad) for p in model.parameters()]
        modules = [
            (m.training, len(m._forward_hooks), len(m._forward_pre_hooks), sorted(vars(m)))
            for m in model.modules()
        ]
        return weights, modules, torch.get_rng_state().tolist()
