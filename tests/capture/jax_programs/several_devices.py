"""Checks of sharded values, on four host devices."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import graphwidget as gw

jax.config.update("jax_num_cpu_devices", 4)
mesh = Mesh(np.array(jax.devices()), ("data",))
rows = NamedSharding(mesh, P("data"))
data = np.arange(24, dtype="float32").reshape(8, 3) / 10
x = jax.device_put(data, rows)

# Capture compiles nothing beyond the function's own op, so it can start no collective.
jnp.tanh(x)
gw.trace(jnp.tanh, x)
compiled = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, *_, **__: compiled.append(event) if "backend_compile" in event else None
)
wide = jax.device_put(np.tile(data, 2), rows)
for max_bytes in (0, 1 << 20):
    [result] = gw.trace(jnp.tanh, wide, max_bytes=max_bytes).outputs
    np.testing.assert_allclose(result.stats.mean, np.tanh(data).mean(), rtol=1e-5)
np.testing.assert_allclose(result.data, np.tanh(np.tile(data, 2)), rtol=1e-5)
assert len(compiled) == 1, compiled
assert result.device == "cpu:0-3"
assert result.placement == "P('data') on mesh (data=4), shards of [2, 6]"

g = gw.trace(lambda x: jnp.sin(x).sum(), x, backward=True)
assert g.outputs[0].placement == "replicated on 4 devices"
np.testing.assert_allclose(g.inputs[0].grad, np.cos(data), atol=1e-6)

g = gw.trace(jax.jit(lambda x: jnp.sin(x), in_shardings=rows), data)
assert (g.inputs[0].placement, g.outputs[0].device) == (None, "cpu:0-3")

g = gw.trace(lambda x: jax.device_put(x, jax.devices()[2]) * 2, jnp.asarray(data))
assert (g.inputs[0].device, g.outputs[0].device) == ("cpu:0", "cpu:2")

if hasattr(jax, "shard_map"):
    shard_map = jax.shard_map
else:
    from jax.experimental.shard_map import shard_map

summed = shard_map(
    lambda x: jax.lax.psum(jnp.sin(x), "data"), mesh=mesh, in_specs=P("data"), out_specs=P()
)
per_device = jax.pmap(lambda x: jax.lax.psum(jnp.sin(x), "i"), axis_name="i")
for f, argument, copies in ((summed, x, 1), (jax.jit(summed), x, 1), (per_device, data[:4], 4)):
    g = gw.trace(f, argument, backward=jnp.sum)
    np.testing.assert_allclose(g.outputs[0].data, f(argument), atol=1e-6)
    np.testing.assert_allclose(g.inputs[0].grad, copies * np.cos(argument), atol=1e-5)
    [sin] = g.find(op="sin")
    assert sin.cluster.owner.op in ("shard_map", "xla_pmap")
    assert sin.output.data is None

explicit = jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType.Explicit,))
with (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(explicit):
    g = gw.trace(lambda x: jnp.sin(x).sum(), jax.device_put(data, P("data")), backward=True)
assert "data" in g.find(op="sin")[0].output.placement
np.testing.assert_allclose(g.inputs[0].grad, np.cos(data), atol=1e-6)
