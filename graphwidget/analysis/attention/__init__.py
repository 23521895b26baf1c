"""The weights that a fused attention op never wrote down, worked out from its operands."""

from graphwidget.analysis.attention.maps import (
    AttentionMaps,
    attention_maps,
    attention_weights,
    is_fused_attention,
)

__all__ = ["AttentionMaps", "attention_maps", "attention_weights", "is_fused_attention"]
