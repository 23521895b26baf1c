from tests.capture import test_pytorch_contract as on_cpu
from tests.libraries import need

torch = need("torch")


class TestPretendGpu(on_cpu.TestPyTorch):
    is_timed = False
    device = "gpu"

    def array(self, data):
        return torch.tensor(data).to("gpu")

    def noise(self):
        return super().noise().to("gpu")

    def mlp(self, *weights):
        return on_cpu.MLP(*weights).to("gpu")
